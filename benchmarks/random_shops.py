"""Puts small random shops through the whole product. Each call must answer, or refuse in words.

python benchmarks/random_shops.py [COUNT] [FIRST_SEED]

The shops differ in size, age, rebuying, sizes, returns, exchanges, guests, gaps, stock and currencies.
"""

import logging
import sys
import traceback
from collections import Counter
from datetime import datetime, timedelta
from functools import partial

import numpy as np
import polars as pl
from common import temporary_shop

from regulars import RegularsError
from regulars.customers.methods import METHODS
from regulars.recommend.methods import NAMES

PLACES = (("DE", "EUR"), ("FR", "EUR"), ("GB", "GBP"), ("US", "USD"))


def catalogue(draw):
    sizes = ("S", "M", "L")[: draw.choice([1, 3, 3])]
    categories, sold_out = draw.choice([0, 1, 5]), draw.choice([0, 0.1, 0.6])
    return pl.DataFrame(
        {
            "product_id": f"p{number}-{size}",
            "parent_id": f"p{number}",
            "product_name": f"Thing {number} - {size}",
            "category": f"Kind {number % categories}" if categories else None,
            "price": 5.0 + number * 7 % 90,
            "available": bool(draw.random() >= sold_out),
        }
        for number in range(draw.choice([1, 3, 12, 60]))
        for size in sizes
    )


def order_lines(draw, products):
    days, again = draw.choice([2, 20, 100, 400, 900]), draw.choice([0, 0.1, 0.25, 0.7])
    returned, guests, free = draw.choice([0, 0.1, 0.5]), draw.choice([0, 0.2, 0.9]), draw.choice([0, 0.2])
    wait, places, has_times = draw.choice([3, 30, 90]), draw.choice([1, 4]), draw.random() < 0.7
    start, gap = datetime(2025, 1, 1), draw.choice([0, 0, 0.3]) * days
    ids, prices, rows = products["product_id"].to_list(), products["price"].to_list(), []
    liking = 1 / np.arange(2, len(ids) + 2)
    for customer in range(draw.choice([3, 25, 120, 500, 1200])):
        day, (country, currency), chosen = draw.random() * days, PLACES[draw.integers(places)], []
        who = None if draw.random() < guests else f"c{customer}@example.com"
        while day < days:
            kept = [at for at in chosen if draw.random() < 0.5]
            chosen = {*kept, *draw.choice(len(ids), draw.integers(1, 4), p=liking / liking.sum())}
            back, number = draw.random() < returned, len(rows)
            for at in sorted(chosen):
                price = prices[at] * (draw.random() >= free)
                later = draw.choice([0.01, 0.3, 9])
                steps = [(at, 1, 0), (at, -1, later), (min(at + 1, len(ids) - 1), 1, later)]
                for which, sign, delay in steps[: 1 + back * draw.integers(1, 3)]:
                    when = day + delay + gap * (day > days / 2)
                    moment = start + timedelta(when if has_times else int(when))
                    rows.append((str(number), moment, who, ids[which], sign, price, country, currency))
            day += draw.exponential(wait) if draw.random() < again else days
    columns = (
        "order_id",
        "ordered_at",
        "email",
        "product_id",
        "quantity",
        "unit_price",
        "country",
        "currency",
    )
    return pl.DataFrame(rows, columns, orient="row", infer_schema_length=None)


def calls(shop, draw, products):
    product = products["product_id"][-1]
    yield from (shop.report, shop.evaluate, shop.due, shop.rules, shop.bundles, shop.forecast, shop.movement)
    yield from (shop.cohorts, shop.audiences, shop.tags, shop.variants, shop.compare_segments)
    yield from (partial(shop.value, by) for by in ("cohort", "country", "first_product"))
    yield from (partial(shop.sales, by) for by in ("week", "category", "variant"))
    yield from (partial(shop.segments, method) for method in METHODS)
    yield from (partial(check_lists, shop, all=True, goal=goal) for goal in ("any", "new", "again"))
    yield from (partial(check_lists, shop, all=True, method=name) for name in draw.choice(NAMES, 3).tolist())
    yield partial(shop.recommend, product=product, buyers=True)
    yield partial(shop.recommend, basket=[product], viewed=[products["product_id"][0]], per_category=1)
    yield partial(shop.set_merchandising, "first", "pin", products=[product])
    yield partial(check_lists, shop, all=True, placement="home")
    yield shop.evaluate_merchandising
    yield partial(shop.set_campaign, "launch", offer=product)
    for name in ("win_back", "second_order", "replenishment", "launch"):
        yield partial(shop.preview_campaign, name)
        yield partial(shop.set_campaign, name, on=True)
        yield partial(shop.run_campaign, name, yes=True)
    yield partial(shop.export_audience, "best_customers", None, look_alikes=5)
    yield from (shop.campaigns, shop.earnings)
    for customer in shop.customers()["customer_id"].head(1):
        yield from (partial(call, customer) for call in (shop.customer, shop.customer_data, shop.forget))
    yield shop.report


def check_lists(shop, **options):
    lists = shop.recommend(**options)
    assert lists.select("customer_id", "parent_id").is_unique().all()
    assert lists["score"].is_finite().all() and (lists["rank"] <= 10).all()


def try_shop(seed):
    draw, outcomes = np.random.default_rng(seed), Counter()
    products = catalogue(draw)
    with temporary_shop() as shop:
        shop.import_(order_lines(draw, products), products)
        try:
            shop.status()
        except RegularsError:  # such as a shop whose every order came back
            return Counter(refused=1)
        for call in calls(shop, draw, products):
            try:
                call()
                outcomes["answered"] += 1
            except RegularsError:
                outcomes["refused"] += 1
            except Exception:
                outcomes["failed"] += 1
                print(f"Seed {seed}:", traceback.format_exc(), flush=True)
    return outcomes


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    count, first = (*map(int, sys.argv[1:]), *(100, 0)[len(sys.argv) - 1 :])
    outcomes = sum(map(try_shop, range(first, first + count)), Counter())
    print(dict(outcomes))
    sys.exit(bool(outcomes["failed"]))
