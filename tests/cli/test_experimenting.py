import json
from datetime import datetime, timedelta, timezone

import polars as pl
import pytest
from support import PLAIN_LISTS, copied_shop, orders

from regulars import Shop
from regulars.store.database.manifest import Manifest
from regulars.store.database.storefront.experiments import Experiments


@copied_shop
def shop(shop):
    """Far from UTC, so that a time on the wrong clock shows."""
    shop.import_(orders(*((f"c{n}", f"o{n}", n, f"p{n % 3}", 1, 10.0) for n in range(40))))
    (shop.path / "regulars.toml").write_text(
        'timezone = "Asia/Tokyo"\n[recommend]\nmethod = "best-sellers"\n[forecasts]\nenabled = false\n'
        '[customers]\nmerge = { old = "c1" }\n'
    )
    shop.build()


def order_at(shop, *lines):
    """From tuples of (customer, time, price)."""
    rows = ((who, f"new{n}", 0, "p0", 1, price) for n, (who, _, price) in enumerate(lines))
    shop.import_(orders(*rows, ordered_at=[at for _, at, _ in lines]))


def test_a_storefront_experiment_from_start_to_stop(run, shop):
    assert json.loads(run("experiments", "--format", "json")[1]) == []
    code, out, _ = run("experiments", "start", "spring", "--arm", "best-sellers", "--arm", "hold-out=0.1")
    assert (code, out[:51]) == (0, "spring is running: best-sellers 90%, hold-out 10%. ")
    store, now = Experiments(Manifest(shop.path / "regulars.db")), shop.settings().clock()
    store.expose("spring", [("old", "best-sellers", now), ("c2", "hold-out", now)])
    click = {"event": "click", "product_id": "p0"}
    shop.post_events([{"id": "1", "customer_id": "old", **click}, {"id": "2", **click}])
    shop.post_orders(
        [{"order_id": "z", "customer_id": "c1", "lines": [{"product_id": "p1", "unit_price": 5}]}]
    )
    during = shop.settings().clock()
    assert "spring: stopped" in run("experiments", "stop", "spring")[1]
    order_at(shop, ("c1", during, 25.0), ("c2", during + timedelta(minutes=5), 99.0))

    _, out, notes = run("experiments", "show", "spring", "--format", "json")
    assert [(row["arm"], row["clicks"], row["revenue_per_customer"]) for row in json.loads(out)] == [
        ("best-sellers", 1, 30),
        ("hold-out", 0, 0),
    ]
    assert "too few to compare" in notes
    [listed] = json.loads(run("experiments", "--format", "json")[1])
    assert (listed["kind"], listed["state"], listed["customers"]) == ("storefront", "stopped", 2)
    assert "best-sellers" in run("experiments", "--format", "csv")[1]


def test_an_audience_hold_out_is_read_out(run, shop, tmp_path):
    shop.set_audience("all_of_them", "monetary > 0", holdout=0.3)
    mailing = shop.export_audience("all_of_them", tmp_path / "mail.csv", products=0)
    assert "no orders since this began" in run("experiments", "show", "All of them")[1]

    now, (early, late) = shop.settings().clock(), mailing.table["customer_id"][:2]
    order_at(shop, (early, now - timedelta(hours=1), 7.0), (late, now + timedelta(seconds=1), 20.0))
    table = shop.experiment("all_of_them").table
    total = (pl.col("revenue_per_customer") * pl.col("customers")).round(6)
    assert table.select("arm", "customers", "buyers", "orders", "revenue", total).rows() == [
        ("hold-out", len(mailing.held_out), 0, 0, 0, 0),
        ("mailed", mailing.table.height, 1, 1, 20, 20),
    ]
    shop.start_experiment("all_of_them", ["best-sellers", "trending"])
    assert shop.experiments().select("experiment", "kind").rows() == [
        ("all_of_them", "storefront"),
        ("all_of_them (audience)", "audience"),
    ]


def test_mistakes_say_what_to_do(run, shop):
    for command, message in {
        "start a --arm auto --arm hold-out=ten": "like hold-out=0.1",
        "start a --arm auto --arm auto=0.5": "twice",
        "start a/b --arm auto --arm hold-out": "letters, digits",
        "show nothing": "no experiment 'nothing'",
        "stop nothing": "no storefront experiment",
        "--shop elsewhere": "no shop",
    }.items():
        code, _, error = run("experiments", *command.split())
        assert (code, message in error) == (2, True), command


@pytest.mark.parametrize("hours", [-11, 0, 13])
def test_orders_that_state_their_offset_need_no_timezone(tmp_path, hours):
    shop = Shop(tmp_path / "plain", settings=PLAIN_LISTS)
    now, minute = datetime.now(timezone(timedelta(hours=hours))), timedelta(minutes=1)
    lines = [(who, who, 0, "p", 1, price) for who, price in (("a", 100), ("b", 1))]
    shop.import_(
        orders(*lines, ordered_at=[f"{at:%Y-%m-%d %H:%M:%S %z}" for at in (now - minute, now + minute)])
    )
    shop.post_orders(
        {
            "order_id": who,
            "customer_id": who,
            "ordered_at": at,
            "lines": [{"product_id": "p", "unit_price": price}],
        }
        for who, at, price in (("c", now - 2 * minute, 100), ("d", now + 2 * minute, 3))
    )
    shop.start_experiment("spring", ["trending", "hold-out"])
    joined = [(who, "trending", shop.settings().clock()) for who in "abcd"]
    Experiments(shop._folder.manifest).expose("spring", joined)
    assert shop.experiment("spring").table.select("buyers", "revenue_per_customer").row(0) == (2, 1)
