"""Where the time of a large shop goes, and what that would come to for 120 million customers.

python benchmarks/sizing.py ORDERS.csv
"""

import sys
import time
from collections import Counter

from common import show, temporary_shop

from regulars import Shop
from regulars.engine.running import Engine

CUSTOMERS = 120_000_000


class Metered(Engine):
    """Runs work here, and counts the processor seconds of what a cluster would send to its workers."""

    def __init__(self):
        self.spent, self.is_working = Counter(), False

    def run(self, work, count):
        if self.is_working:  # work that has reached a worker stays there
            yield from map(work, range(count))
            return
        for number in range(count):
            start = time.process_time()
            self.is_working = True
            result, self.is_working = work(number), False
            self.spent["all workers" if count > 1 else "one worker"] += time.process_time() - start
            yield result


def gigabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e9


with temporary_shop() as shop:
    engine = Metered()
    shop = Shop(shop.path, engine=engine)
    jobs = {
        "import": lambda: shop.import_(sys.argv[1]),
        "build": shop.build,
        "all lists": lambda: sum(part.height for part in shop.recommend_all()),
    }
    rows = []
    for name, job in jobs.items():
        engine.spent.clear()
        start = time.process_time()
        job()
        spent = {place: float(engine.spent[place]) for place in ("all workers", "one worker")}
        rows.append({"step": name, **spent, "driver": time.process_time() - start - sum(spent.values())})
    status = shop.status()
    show(
        f"Processor seconds for {status['customers']:,} customers in {status['shards']} shards",
        rows,
        decimals=1,
    )
    times = CUSTOMERS / status["customers"]
    scaled = [
        {key: value if key == "step" else value * times / 3600 for key, value in row.items()} for row in rows
    ]
    show(
        f"An estimate for {CUSTOMERS:,}, in processor hours, as if every part grew in proportion",
        scaled,
        decimals=2,
    )
    sizes = {name: gigabytes(shop.path / name) for name in ("imports", "builds")}
    show(
        "GB on disk",
        [{"folder": name, "measured": size, "estimate": size * times} for name, size in sizes.items()],
    )
