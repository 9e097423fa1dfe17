"""Every feature through the command line, Python and HTTP, on a small, a real and a large shop.

python benchmarks/features.py [small] [retail] [large]

A command is a whole process. A Python or HTTP call is the second of its kind, in a process that is running.
"""

import shlex
import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

import httpx
from common import ONLINE_RETAIL, seconds, show
from serving import KEY, running_server

from regulars import Shop
from regulars.demo import generate_shop

CUSTOMERS = {"small": 120, "large": 470_000}  # for 1,000 and 5 million lines
SEED = 2027


def features(shop, folder):
    """Each one's command, Python call and HTTP request. None where there is no such way."""
    who, other = shop.customers()["customer_id"].head(2)
    first, second = shop.recommend(n=2)["product_id"]
    where, out, numbers = "country = 'DE' AND monetary > 100", folder / "out.csv", count()

    def order():
        return {
            "order_id": f"new-{next(numbers)}",
            "customer_id": other,
            "lines": [{"product_id": first, "unit_price": 5}],
        }

    lists = "/v1/recommendations"
    shop.start_experiment("test", ["auto", "hold-out"])
    shop.stop_experiment("test")
    return {
        "status": ("status", shop.status, None),
        "a portrait": (f"customer {who}", lambda: shop.customer(who), f"/v1/customers/{who}"),
        "segments": ("segments", shop.segments, "/v1/segments"),
        "some customers": (
            f'customers --where "{where}"',
            lambda: shop.customers(where=where),
            f"/v1/customers?where={where}",
        ),
        "audiences": ("audiences", shop.audiences, "/v1/audiences"),
        "tags": ("tags", shop.tags, None),
        "sales": ("sales", shop.sales, None),
        "movement": ("movement", shop.movement, None),
        "an experiment's readout": ("experiments show test", lambda: shop.experiment("test"), None),
        "a customer's list": (
            f"recommend --customer {who}",
            lambda: shop.recommend(who),
            f"{lists}?customer={who}",
        ),
        "a cart's list": (
            f"recommend --basket {first},{second}",
            lambda: shop.recommend(basket=[first, second]),
            f"{lists}?basket={first},{second}",
        ),
        "similar products": (
            f"recommend --product {first} --similar",
            lambda: shop.recommend(product=first, similar=True),
            f"{lists}?product={first}&similar=true",
        ),
        "k-means segments": ("segments --method kmeans", lambda: shop.segments("kmeans"), None),
        "rules": ("rules", shop.rules, None),
        "an export": (
            f'audiences export win_back --where "{where}" -o {out}',
            lambda: shop.export_audience("win_back", out, where=where),
            ("/v1/audiences/win_back/exports", lambda: {"where": where}),
        ),
        "posting an order": (None, lambda: shop.post_orders([order()]), ("/v1/orders", order)),
        "everyone's lists": (f"recommend --all -o {out}", None, None),
        "a backtest": ("evaluate --method auto", None, None),
        "the report again": ("report", None, None),
        "forget": (f"forget {other}", None, None),
    }


def command(line, shop):
    arguments = [sys.executable, "-m", "regulars", *shlex.split(line), "--shop", shop]
    return seconds(lambda: subprocess.run(arguments, check=True, capture_output=True))


def warm_milliseconds(call):
    call()
    return 1000 * seconds(call)


def request(client, asked):
    return (
        client.get(asked) if isinstance(asked, str) else client.post(asked[0], json=asked[1]())
    ).raise_for_status()


def measure(name, folder):
    orders = ONLINE_RETAIL if name == "retail" else folder / "orders.csv"
    if name in CUSTOMERS:
        generate_shop(CUSTOMERS[name], seed=SEED, events=False).orders.write_csv(orders)
    shop = Shop(folder / "shop")
    rows = {
        "analyze": {
            "command, s": command(f"analyze {orders}", shop.path),
            "Python, ms": None,
            "HTTP, ms": None,
        }
    }
    ways = features(shop, folder)
    for feature, (_, call, _) in ways.items():
        rows[feature] = {"command, s": None, "Python, ms": call and warm_milliseconds(call)}
    with (
        running_server(shop.path) as url,
        httpx.Client(base_url=url, headers={"Authorization": f"Bearer {KEY}"}, timeout=60) as client,
    ):
        for feature, (_, _, asked) in ways.items():
            rows[feature]["HTTP, ms"] = asked and warm_milliseconds(
                lambda asked=asked: request(client, asked)
            )
    lines = shop.imports()["rows"].item()
    for feature, (line, _, _) in ways.items():
        rows[feature]["command, s"] = line and command(line, shop.path)
    show(
        f"{name}: {lines:,} lines", [{"feature": feature, **row} for feature, row in rows.items()], decimals=2
    )


for name in sys.argv[1:] or ("small", "retail", "large"):
    with tempfile.TemporaryDirectory() as temporary:
        measure(name, Path(temporary))
