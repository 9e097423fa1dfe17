"""Sends campaigns to the tests' stand-ins on loopback.

python benchmarks/delivering.py failures [MAILER]   a failure or a kill at every request, and a kill at every record
python benchmarks/delivering.py size                the time to stage 100,000 members, and to write their file
"""

import argparse
import shutil
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from unittest.mock import patch

import polars as pl

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from stand_ins.delivery_trials import MAILERS, Killed, connected, plant, run_trial

from regulars.campaigns.delivery import MEMBERS, send, stage
from regulars.store.database.marketing.deliveries import Deliveries
from regulars.store.folder import ShopFolder

# The tests' other faults are milder forms of these. A kill before a request is one after a request or a record.
TROUBLES = ("done, but unanswered", "outage", "killed after")


@contextmanager
def new_folder():
    folder = ShopFolder(Path(tempfile.mkdtemp()) / "shop", {})
    folder.create()
    try:
        yield folder
    finally:
        shutil.rmtree(folder.path.parent)


def trial(kind, trouble=None, at=0, *, retries=True):
    """Gives the number of requests."""
    with new_folder() as folder, connected(kind, folder) as mailer:
        folder.manifest.stay_open()
        if trouble:
            plant(mailer, trouble, at)
        run_trial(folder, mailer, retries=retries)
        return len(mailer.requests)


def killed_at_record(kind, at):
    """Kills the sender before it records its n-th step. False if it records fewer."""
    steps, update = count(), Deliveries._update

    def record(store, assignments, numbers):
        if (numbers := list(numbers)) and next(steps) == at:
            raise Killed
        update(store, assignments, numbers)

    with patch.object(Deliveries, "_update", record):
        trial(kind)
    return next(steps) > at


def failures(name):
    for kind in (kind for kind in MAILERS if name in (None, kind.kind)):
        requests, trials = trial(kind), 0
        for at in range(requests):
            for number, trouble in enumerate(TROUBLES):
                # In every other trial, the campaigns move on before what failed is tried again.
                trial(kind, trouble, at, retries=bool((at + number) % 2))
                trials += 1
        records = next(at for at in count() if not killed_at_record(kind, at))
        print(
            f"{kind.kind}: {requests} requests, {records} records, {trials + records} trials, all right",
            flush=True,
        )


def size(people):
    number = pl.int_range(people)
    products = [
        pl.struct(
            product_id=(id := ((number * step) % 2_000).cast(pl.String)),
            name="A product of some kind " + id,
            url="https://shop.example/products/a-product-" + id,
            image_url="https://cdn.shop.example/files/a-product-" + id + ".jpg",
            price=pl.lit(19.9),
        )
        for step in (7, 11, 13)
    ]
    first = pl.select(
        customer_id=number.cast(pl.String),
        email=pl.format("customer{}@example.com", number),
        first_name=pl.lit("Ann"),
        segment=pl.lit("at risk"),
        value=number / 7,
        risk=0.4,
        next_order=pl.date(2027, 1, 1),
        currency=pl.lit("EUR"),
        products=pl.concat_list(products),
        run=1,
    ).cast(MEMBERS)
    with new_folder() as folder:
        for title, members in {
            "new": first,
            "unchanged": first,
            "all chosen again": first.with_columns(run=2),
        }.items():
            start = time.perf_counter()
            stage(folder, "back", "file", members)
            staged = time.perf_counter()
            send(folder)
            print(f"{title}: staged in {staged - start:.1f} s, sent in {time.perf_counter() - staged:.1f} s")
        print(f"the database: {folder.manifest.path.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["failures", "size"])
    parser.add_argument("mailer", nargs="?", choices=[kind.kind for kind in MAILERS])
    parser.add_argument("--members", type=int, default=100_000)
    arguments = parser.parse_args()
    failures(arguments.mailer) if arguments.what == "failures" else size(arguments.members)
