"""Seconds for each of the dashboard's pages in a new server, on a copy of an analysed shop.

    python benchmarks/pages.py SHOP... [--pause 5]

A browser logs in `--pause` seconds after the server has started, and opens each page in turn. "First" is the
server's first answer, which may only show progress. "Whole" is until the page itself came. "Again" is a second visit.
A page that starts a job is timed until it shows that job.
The copy is given a rule, an experiment, and an export with a hold-out.
"""

import argparse
import shutil
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import httpx
from common import show
from serving import running_server

from regulars import Shop
from regulars.web.dashboard.pages import ROUTES

# These follow a form, or are not for the owner.
NOT_WALKED = ("/login", "/job", "/export", "/campaign/preview", "/data/columns", "/data/backup")


def prepared_pages(shop):
    """Every route that shows a page, and the slower choices on some."""
    status, who = shop.status(), shop.search_customers(by="frequency", n=1)[0].row(0, named=True)
    shop.set_merchandising("Rule", "boost", products=shop.recommend(n=3)["product_id"])
    shop.start_experiment("test", ["auto", "hold-out"])
    shop.set_audience("Repeat", "frequency > 1", holdout=0.1)
    shop.export_audience("repeat", None, products=0)
    mailing = shop.experiments().remove(experiment="test")["experiment"][0]
    quarter, country = f"since={status['as_of'].date() - timedelta(89)}", f"country={who['country']}"
    queries = {
        "/sales": ["", f"by=product&{quarter}", f"by=product&{quarter}&{country}", "where=frequency>1"],
        "/value": ["", "by=first_product", country],
        "/customers": ["", "q=12", "where=due(14)"],
        "/customer": [f"id={who['customer_id']}"],
        "/audience": ["audience=win_back"],
        "/campaign": [f"campaign={shop.campaigns()['campaign'][0]}"],
        "/data/connect": ["kind=shopify"],
        "/data/mail-setup": ["kind=klaviyo&campaign=win_back"],
        "/experiment": ["name=test", f"name={mailing}"],
        "/recommendations": ["", f"customer={who['customer_id']}"],
    }
    routes = [route for route in ROUTES if route.method == "GET" and not (route.public or route.is_download)]
    paths = sorted(route.path for route in routes if route.path not in NOT_WALKED)
    return [f"{path}?{query}".rstrip("?") for path in paths for query in queries.get(path, [""])]


def visit(client, page):
    """Seconds until the first answer, and until the page."""
    started = time.perf_counter()
    answer, first = client.get(page), time.perf_counter() - started
    while "refresh" in answer.headers:
        answer = client.get(page)
    answer.raise_for_status()
    return first, time.perf_counter() - started


def timings(shop, pause):
    pages = prepared_pages(shop)
    with (
        running_server(shop.path) as url,
        httpx.Client(
            base_url=url, headers={"Accept": "text/html"}, follow_redirects=True, timeout=600
        ) as client,
    ):
        time.sleep(pause)
        client.get("/login", params={"token": shop.create_key("login").token}, follow_redirects=False)
        for page in pages:
            first, whole = visit(client, page)
            yield {"page": page, "first": first, "whole": whole, "again": visit(client, page)[1]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shops", nargs="+")
    parser.add_argument("--pause", type=float, default=5)
    given = parser.parse_args()
    for path in given.shops:
        with tempfile.TemporaryDirectory() as folder:
            show(path, list(timings(Shop(shutil.copytree(path, Path(folder) / "shop")), given.pause)), 2)
