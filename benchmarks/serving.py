"""The storefront API under wrk, on the same cores: random customers' lists, on a copy of the shop.

python benchmarks/serving.py SHOP [--seconds 15] [--connections 32] [--trails | --rebuild]

"Scored" lists are each worked out, as at a customer's first request: the server's `list_megabytes` is 0.
"Kept" lists have been asked for before. Each load takes a second, in turns, since a shared machine's speed drifts.
With --trails, lists with a trail and five merchandising rules take turns with plain ones. All are scored.
"""

import argparse
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from urllib.parse import quote

import httpx
import tomlkit
from common import show

from regulars import Shop

KEY = "a-key-for-this-benchmark-only"
REGULARS = [sys.executable, "-m", "regulars"]
SCRIPT = """
local requests = {}
init = function()
  for path in io.lines("%s") do requests[#requests + 1] = wrk.format("GET", path) end
end
local at = 0
request = function() at = at %% #requests + 1; return requests[at] end
done = function(summary, latency)
  local e = summary.errors
  print(string.format("RESULT %%f %%f %%f %%d", summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3, e.connect + e.read + e.write + e.status + e.timeout))
end
"""


@contextmanager
def running_server(shop):
    command, environment = (
        [*REGULARS, "serve", "--shop", shop, "--port", "0"],
        {**os.environ, "REGULARS_SECRET_KEY": KEY},
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            url = re.search(r"http://[\d.:]+", server.stdout.readline())[0]
            httpx.get(f"{url}/health", timeout=120)
            yield url
        finally:
            server.terminate()


def start_load(url, paths, folder, seconds, connections):
    (folder / "paths").write_text("\n".join(paths))
    (folder / "load.lua").write_text(SCRIPT % (folder / "paths"))
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "-s", folder / "load.lua"]
    command = ["wrk", *options, "-H", f"Authorization: Bearer {KEY}", url]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def result(load):
    """Requests a second; the median and the 99th percentile, in milliseconds; and how many failed."""
    return tuple(map(float, re.search("RESULT (.*)", load.communicate()[0])[1].split()))


def show_turns(turns):
    """Each turn has a result by name. Shares are of the first in the same turn."""
    rows = []
    for name in turns[0]:
        rate, middle, p99, failed = zip(*(turn[name] for turn in turns), strict=True)
        shares = [100 * turn[name][0] / next(iter(turn.values()))[0] for turn in turns]
        row = {"load": name, "a second": median(rate), "% of the first": median(shares)}
        row |= {"lowest %": min(shares), "highest %": max(shares)}
        rows.append(row | {"median, ms": median(middle), "p99, ms": median(p99), "failed": sum(failed)})
    show(f"Medians of {len(turns)} turns", rows, 1)


def copy_of(path, folder, *, keeps_lists):
    shop = Shop(shutil.copytree(path, folder))
    if not keeps_lists:
        settings = tomlkit.parse((folder / "regulars.toml").read_text())
        settings.setdefault("serve", {})["list_megabytes"] = 0
        (folder / "regulars.toml").write_text(tomlkit.dumps(settings))
    return shop


def post_for_a_tenth(shop):
    """An order and a view each."""
    ids = shop.customers()["customer_id"].sample(fraction=0.1, seed=1)
    codes, draw = shop.products()["product_id"].to_list(), random.Random(0)
    for some in (ids[at : at + 1000] for at in range(0, len(ids), 1000)):
        lines = ([{"product_id": code, "unit_price": 5} for code in draw.sample(codes, 3)] for _ in some)
        shop.post_orders({"order_id": f"new-{id}", "customer_id": id, "lines": next(lines)} for id in some)
        shop.post_events(
            {"id": id, "event": "view", "customer_id": id, "product_id": draw.choice(codes)} for id in some
        )


def build_in_use(url):
    metrics = httpx.get(f"{url}/metrics", headers={"Authorization": f"Bearer {KEY}"}).text
    return re.search("^regulars_build_timestamp_seconds (.*)", metrics, re.MULTILINE)[1]


def compare_with_health(given, paths, folder):
    """The first turn after the postings also works out those customers' histories."""
    shops = [copy_of(given.shop, folder / f"{kept}", keeps_lists=kept) for kept in (False, True)]
    with running_server(shops[0].path) as scoring, running_server(shops[1].path) as keeping:
        loads = {"/health": (scoring, ["/health"]), "Scored": (scoring, paths), "Kept": (keeping, paths)}
        for has_postings in (False, True):
            if has_postings:
                print("A tenth of the customers have now posted an order and a view.")
                for shop in shops:
                    post_for_a_tenth(shop)
            result(start_load(keeping, paths, folder, 2, given.connections))
            show_turns(in_turns(loads, given, folder))


def compare_trails(given, plain, folder):
    """The rules are for the placement `product`, so that they leave the plain lists alone."""
    shop, draw = copy_of(given.shop, folder / "shop", keeps_lists=False), random.Random(0)
    codes = shop.products().sort("orders", descending=True)["product_id"].to_list()
    for at, action in enumerate(["pin", "boost", "boost", "bury", "hide"]):
        chosen = codes[20:22] if action == "pin" else codes[at::20]
        shop.set_merchandising(f"Rule {at}", action, products=chosen, placements=["product"])
    weights = [1 / rank for rank in range(10, len(codes) + 10)]
    trails = [
        f"placement=product&viewed={quote(','.join(draw.choices(codes, weights, k=10)))}" for _ in plain
    ]
    with running_server(shop.path) as url:
        loads = {
            "Personal lists": (url, plain),
            "A visitor's trail and five rules": (url, [f"/v1/recommendations?{trail}" for trail in trails]),
            "A customer's trail and five rules": (url, list(map("&".join, zip(plain, trails, strict=True)))),
        }
        show_turns(in_turns(loads, given, folder))


def through_a_rebuild(given, paths, folder):
    shop = copy_of(given.shop, folder / "shop", keeps_lists=False)
    with running_server(shop.path) as url:
        turn = {"/health": result(start_load(url, ["/health"], folder, given.seconds, given.connections))}
        before, running = build_in_use(url), start_load(url, paths, folder, 3600, given.connections)
        subprocess.run(["nice", *REGULARS, "build", "--shop", shop.path], check=True, capture_output=True)
        while build_in_use(url) == before:
            time.sleep(0.2)
        time.sleep(1)
        running.send_signal(2)  # wrk then reports
        show_turns([turn | {"Scored, from the start of a rebuild until it is in use": result(running)}])


def in_turns(loads, given, folder):
    return [
        {name: result(start_load(*load, folder, 1, given.connections)) for name, load in loads.items()}
        for _ in range(given.seconds)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shop")
    parser.add_argument("--seconds", type=int, default=15)
    parser.add_argument("--connections", type=int, default=32)
    parser.add_argument("--trails", action="store_const", dest="compare", const=compare_trails)
    parser.add_argument("--rebuild", action="store_const", dest="compare", const=through_a_rebuild)
    given = parser.parse_args()
    customers = Shop(given.shop).customers()["customer_id"].shuffle(seed=0).head(5_000)
    paths = [f"/v1/recommendations?customer={quote(id)}" for id in customers]
    with tempfile.TemporaryDirectory() as folder:
        (given.compare or compare_with_health)(given, paths, Path(folder))


if __name__ == "__main__":
    main()
