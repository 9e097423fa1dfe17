"""`year`: five campaigns at once on a generated shop. `speed SHOP`: one run for 150,000 customers."""

import logging
import shutil
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from common import seconds, show, temporary_shop

from regulars import Shop
from regulars.audiences import policy
from regulars.campaigns.definitions import READY_MADE, find_campaign
from regulars.campaigns.delivery import send
from regulars.campaigns.results import Results, compare, credit
from regulars.campaigns.running import prepare_run
from regulars.demo import generate_shop
from regulars.evaluate.experiments.orders import orders_since

START = datetime(2024, 10, 15, 10)
LIFTED, LIFT = "win_back", 0.08  # the chance that its mail brings an order
CUSTOMER, AT = pl.col("customer_id"), pl.col("ordered_at")


def simulate(shop, customers, rng):
    """Orders and noes come in weekly, and the campaigns run on that day and two days later."""
    made_up = generate_shop(customers, days=900, events=False)
    orders = made_up.orders.with_columns(pl.col(pl.Categorical).cast(pl.String))
    shop.import_(orders.filter(AT < START), made_up.products)
    policy.utc_now = lambda: START
    shop.set_campaign("launch", offer=shop.recommend(n=20)["product_id"][-2:])
    for name, share in zip(READY_MADE, (0.2, 0.1, 0.1, 0.3, 0.2), strict=True):
        shop.set_campaign(name, holdout=share, on=True)
    runs, noes, planted, waits = [], [], [], 0
    for week in range(52):
        monday, extra = START + timedelta(weeks=week), []
        declined = shop.customers(where="NOT accepts_marketing").select("customer_id")
        for day in (monday + timedelta(days=days) for days in (0, 2)):
            policy.utc_now = lambda day=day: day
            for run in shop.run_campaigns():
                assert not run.problem, run
                waits += bool(run.waiting)
                run = shop.run_campaign(run.campaign, yes=True) if run.waiting else run
                if run.number:
                    runs.append({"run": run.number, "day": day})
                    noes.append(declined.with_columns(run=pl.lit(run.number, pl.Int64)))
                if run.number and run.campaign == "Win back":
                    mailed = shop.fetch_export(run.number, None).table["customer_id"]
                    at = day + timedelta(days=1, microseconds=1)
                    extra += [(id, at) for id in mailed.filter(rng.random(len(mailed)) < LIFT)]
        planted += extra
        print(f"Week {week + 1}", end="\r", file=sys.stderr)
        new = orders.filter(AT.is_between(monday, monday + timedelta(weeks=1), closed="left"))
        bought = pl.DataFrame(
            extra, {"customer_id": pl.String, "ordered_at": orders["ordered_at"].dtype}, orient="row"
        )
        line = orders.filter(pl.col("quantity") == 1).head(1)
        line = line.select(pl.col("^(product_.*|quantity|unit_price|currency)$"))
        bought = bought.join(line, how="cross").with_columns(order_id=pl.format("X{}-{}", week, CUSTOMER))
        declining = shop.customers()["customer_id"].sample(5, seed=week)
        answers = declining.to_frame().with_columns(accepts_marketing=pl.lit("no"))
        shop.import_(pl.concat([new, bought], how="diagonal_relaxed"), answers)
    policy.utc_now = lambda: START + timedelta(weeks=52)
    return pl.DataFrame(runs), pl.concat(noes), pl.DataFrame(planted, ["person", "at"], orient="row"), waits


def breaches(shop, runs, noes):
    """Counted from what was delivered."""
    sent = pl.concat(shop.campaign(name).deliveries for name in READY_MADE).filter(
        action="join", state="sent"
    )
    sent = sent.join(runs, on="run").sort("day")
    controls = {id for run in runs["run"] for id in shop.fetch_export(run, None).held_out}
    return {
        "runs": runs.height,
        "mails": sent.height,
        "controls": len(controls),
        "mails to controls": sent["customer_id"].is_in(controls).sum(),
        "broken gaps": sent.filter(pl.col("day").diff().over("customer_id") < timedelta(days=7)).height,
        "mails after a no": sent.join(noes, on=["customer_id", "run"]).height,
    }


def year(customers=4000, draws=40):
    rng = np.random.default_rng(0)
    with temporary_shop(
        recommend={"method": "trending"}, forecasts={"enabled": False}, timezone="UTC"
    ) as shop:
        runs, noes, planted, waits = simulate(shop, customers, rng)
        show("A year of five campaigns", [{**breaches(shop, runs, noes), "waits for a yes": waits}])
        print("", *shop.campaigns()["result"], sep="\n")
        contacts = policy.Contacts(shop._snapshots.current())
        recipients = Results(contacts).recipients.join(
            contacts.mailings.select("export", "name"), on="export"
        )
        orders = orders_since(contacts.snapshot, START).drop_nulls("customer_id")
        orders = credit(orders.with_columns(contacts.persons(orders["customer_id"])), recipients)
        orders = orders.join(contacts.mailings.select("export", "name"), on="export")
        planted = planted.with_columns(contacts.persons(planted["person"]), pl.col("at").dt.truncate("1s"))
    lifted = orders.filter(name=LIFTED).with_columns(pl.col("at").dt.truncate("1s"))
    unaided = lifted.join(planted, on=["person", "at"], how="anti")
    print(
        f"\nPlanted in {LIFTED}: {lifted['person'].n_unique() - unaided['person'].n_unique()} extra buyers."
    )
    show("With the sides drawn again, and a look every four weeks", [redraw(recipients, orders, draws, rng)])


def redraw(recipients, orders, draws, rng):
    """New sides on the year's record have no effect on its orders. Then an effect is planted in them."""
    people = recipients.unique("person", keep="first", maintain_order=True).select("person", "chance")
    false = covered = 0
    for _ in range(draws):
        sides = people.with_columns(held_out=rng.random(people.height) < people["chance"].to_numpy())
        drawn = recipients.drop("held_out", "chance").join(sides, on="person", maintain_order="left")
        for name in READY_MADE:
            own, bought = drawn.filter(name=name), orders.filter(name=name).with_columns(margin=None)
            looks = (pl.col("at") < START + timedelta(weeks=weeks) for weeks in range(4, 53, 4))
            false += any(compare(own.filter(until), bought.filter(until)).decided for until in looks)
            mailed = own.filter(~pl.col("held_out")).select(pl.col("person").unique(maintain_order=True))
            extra = mailed.filter(rng.random(mailed.height) < LIFT).with_columns(revenue=50.0)
            found = compare(own, pl.concat([bought, extra], how="diagonal")).extra_buyers
            covered += found.low <= extra.join(bought, on="person", how="anti").height <= found.high
    trials = draws * len(READY_MADE)
    return {
        "trials": trials,
        "false verdicts": false / trials,
        "planted lift within the interval": covered / trials,
    }


def speed(path):
    """The shop is made on the first call. The run is timed on a copy, with nothing loaded yet."""
    if not Path(path).exists():
        made_up = generate_shop(150_000, days=240, events=False, variants=True)
        Shop(path).import_(made_up.orders, made_up.products)
        Shop(path).change_settings({"site": "https://shop.example"})
        Shop(path).set_campaign("everyone", audience="", on=True)
        return
    with tempfile.TemporaryDirectory() as folder:
        shop, runs = Shop(shutil.copytree(path, Path(folder) / "shop")), []
        found = find_campaign(shop._folder.manifest, "everyone")
        prepared = seconds(lambda: runs.append(prepare_run(shop._snapshots.current(), *found, {}, yes=True)))
        times = {"prepared": prepared, "file written": seconds(lambda: send(shop._folder))}
        show("Seconds for one run, with three products each", [{"mailed": runs[0].mailed, **times}], 1)


if __name__ == "__main__":
    logging.getLogger("regulars").setLevel(logging.WARNING)
    speed(sys.argv[2]) if sys.argv[1:2] == ["speed"] else year(*map(int, sys.argv[2:]))
