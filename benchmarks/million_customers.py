"""Portraits, audiences and segments of a generated shop. Usage: python benchmarks/million_customers.py [CUSTOMERS]"""

import sys
import threading
import time
from pathlib import Path
from resource import getpagesize
from statistics import median

from common import seconds, show, temporary_shop

from regulars.customers.methods import METHODS
from regulars.demo import generate_shop

CUSTOMERS = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
CONDITIONS = [
    "segment = 'at risk' AND country = 'DE' AND expected_spend_90d > {n}",
    "one_time_buyer AND monetary > {n}",
    "spent({n}) > 100",
    "bought_category('Tent', {n})",
]


def resident_gigabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * getpagesize() / 2**30


def with_memory(job):
    """Seconds, and how far the process grew."""
    before, seen, start = resident_gigabytes(), [], time.perf_counter()
    worker = threading.Thread(target=job)
    worker.start()
    while worker.is_alive():
        seen.append(resident_gigabytes())
        worker.join(0.01)
    return {"seconds": time.perf_counter() - start, "added GB": max(seen, default=before) - before}


with temporary_shop(recommend={"method": "none"}) as shop:
    steps = {"lines": shop.import_(generate_shop(CUSTOMERS, seed=11, events=False).orders).files[0].rows}
    steps["build without a recommender, s"] = seconds(shop.build)
    ids = shop.customers()["customer_id"]
    show(f"{len(ids):,} customers", steps, decimals=1)

    shop.customer(ids[0])
    rows = [
        ("a portrait", median(seconds(lambda id=id: shop.customer(id)) for id in ids.sample(200, seed=0)))
    ]
    for condition in CONDITIONS:  # a new number each time, so that no answer is remembered
        times = [
            seconds(lambda text=text: shop.customers(where=text))
            for text in (condition.format(n=n) for n in range(100, 106))
        ]
        rows.append((condition.format(n="N"), median(times[1:])))
    show(
        "In a warm process",
        [{"question": question, "ms": 1000 * time} for question, time in rows],
        decimals=1,
    )
    show(
        "Segmenting",
        [{"method": m, **with_memory(lambda m=m: shop.segments(m))} for m in list(METHODS)[1:]],
        decimals=2,
    )
