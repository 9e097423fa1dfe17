"""Every feature through the command line, Python and HTTP, on a small, a real and a large shop.

python benchmarks/features.py [small] [retail] [large] [FOLDER] [--only WORD]

A FOLDER is a shop that has been analysed; a copy of it is used. `--only` picks features by a word of their name.
A command is a whole process. A Python or HTTP call is timed twice, in a process that is running: first, and again.
"""

import argparse
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import httpx
from common import ONLINE_RETAIL, seconds, show
from serving import KEY, running_server

from regulars import Shop
from regulars.demo import generate_shop

CUSTOMERS = {"small": 120, "large": 470_000}  # for 1,000 and 5 million lines
SEED = 2027
LISTS = "/v1/recommendations"


def features(shop, folder):
    """Each one's command, Python call and HTTP request. None where there is no such way."""
    who, other = shop.customers()["customer_id"].head(2)
    first, second = shop.recommend(n=2)["product_id"]
    where, out, numbers = "country = 'DE' AND monetary > 100", folder / "out.csv", count()

    def order():
        lines = [{"product_id": first, "unit_price": 5}]
        return {"order_id": f"new-{next(numbers)}", "customer_id": other, "lines": lines}

    def event():
        return {"id": f"e{next(numbers)}", "event": "view", "customer_id": other, "product_id": first}

    shop.start_experiment("test", ["auto", "hold-out"])
    shop.stop_experiment("test")
    shop.set_merchandising("Rule", "boost", products=[second])
    return {
        "status": ("status", shop.status, None),
        "imports": ("imports", shop.imports, None),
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
        "sales with a condition": (
            'sales --by product --where "frequency > 1"',
            lambda: shop.sales("product", where="frequency > 1"),
            None,
        ),
        "value": ("value", shop.value, None),
        "forecast": ("forecast", shop.forecast, None),
        "movement": ("movement", shop.movement, None),
        "variants": ("variants", shop.variants, None),
        "an experiment's readout": ("experiments show test", lambda: shop.experiment("test"), None),
        "attribution": ("attribution", shop.attribution, None),
        "a customer's list": (
            f"recommend --customer {who}",
            lambda: shop.recommend(who),
            f"{LISTS}?customer={who}",
        ),
        "a cart's list": (
            f"recommend --basket {first},{second}",
            lambda: shop.recommend(basket=[first, second]),
            f"{LISTS}?basket={first},{second}",
        ),
        "a visit's list": (
            f"recommend --viewed {first},{second}",
            lambda: shop.recommend(viewed=[first, second]),
            f"{LISTS}?viewed={first},{second}",
        ),
        "similar products": (
            f"recommend --product {first} --similar",
            lambda: shop.recommend(product=first, similar=True),
            f"{LISTS}?product={first}&similar=true",
        ),
        "a customer's due dates": (f"due --customer {who}", lambda: shop.due(who), None),
        "all due dates": (f"due -o {out}", shop.due, None),
        "merchandising": ("merchandising", shop.merchandising, None),
        "saving a rule": (
            "merchandising set Rule --factor 2",
            lambda: shop.set_merchandising("Rule", factor=4),
            None,
        ),
        "campaigns": ("campaigns", shop.campaigns, None),
        "a campaign's preview": (
            "campaigns preview win_back",
            lambda: shop.preview_campaign("win_back"),
            None,
        ),
        "a campaign's results": ("campaigns show win_back", lambda: shop.campaign("win_back"), None),
        "k-means segments": ("segments --method kmeans", lambda: shop.segments("kmeans"), None),
        "rules": ("rules", shop.rules, None),
        "an export": (
            f'audiences export win_back --where "{where}" -o {out}',
            lambda: shop.export_audience("win_back", out, where=where),
            ("/v1/audiences/win_back/exports", lambda: {"where": where}),
        ),
        "a customer's data": (f"customer {who} --format json", lambda: shop.customer_data(who), None),
        "posting an order": (None, lambda: shop.post_orders([order()]), ("/v1/orders", order)),
        "posting an event": (None, lambda: shop.post_events([event()]), ("/v1/events", event)),
        "a list after a posting": (None, lambda: shop.recommend(other), f"{LISTS}?customer={other}"),
        "everyone's lists": (f"recommend --all -o {out}", None, None),
        "a backtest": ("evaluate --method auto", None, None),
        "the report again": ("report", None, None),
        "a backup": (f"backup {folder / 'backup.zip'}", None, None),
        "a refresh": ("refresh", None, None),
        "forget": (f"forget {other}", None, None),
    }


def command(line, shop):
    arguments = [sys.executable, "-m", "regulars", *shlex.split(line), "--shop", shop]
    started = time.perf_counter()
    done = subprocess.run(arguments, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"regulars {line}: {done.stderr}")
    return time.perf_counter() - started


def twice(name, call):
    return {f"{name} {when}, ms": call and 1000 * seconds(call) for when in ("first", "again")}


def request(client, asked):
    return (
        client.get(asked) if isinstance(asked, str) else client.post(asked[0], json=asked[1]())
    ).raise_for_status()


def analysed(name, shop):
    """The seconds that it took, or None for a shop that was analysed before."""
    if name not in ("retail", *CUSTOMERS):
        shutil.copytree(name, shop)
        return None
    orders = ONLINE_RETAIL if name == "retail" else shop.with_name("orders.csv")
    if name in CUSTOMERS:
        generate_shop(CUSTOMERS[name], seed=SEED, events=False).orders.write_csv(orders)
    return command(f"analyze {orders}", shop)


def measure(name, folder, only):
    rows = {
        "analyze": {"command, s": analysed(name, folder / "shop")}
        | twice("Python", None)
        | twice("HTTP", None)
    }
    shop = Shop(folder / "shop")
    ways = {feature: way for feature, way in features(shop, folder).items() if only in feature}
    for feature, (_, call, _) in ways.items():
        rows[feature] = {"command, s": None, **twice("Python", call)}
    with (
        running_server(shop.path) as url,
        httpx.Client(base_url=url, headers={"Authorization": f"Bearer {KEY}"}, timeout=60) as client,
    ):
        client.get("/v1/segments")  # waits for a large shop's second process
        for feature, (_, _, asked) in ways.items():
            rows[feature] |= twice("HTTP", asked and (lambda asked=asked: request(client, asked)))
    lines = shop.imports()["rows"].sum()
    for feature, (line, _, _) in ways.items():
        rows[feature]["command, s"] = line and command(line, shop.path)
    show(
        f"{name}: {lines:,} lines", [{"feature": feature, **row} for feature, row in rows.items()], decimals=2
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shops", nargs="*", default=["small", "retail", "large"])
    parser.add_argument("--only", default="")
    given = parser.parse_args()
    for name in given.shops:
        with tempfile.TemporaryDirectory() as temporary:
            measure(name, Path(temporary), given.only)
