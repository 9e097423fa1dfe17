"""The table of portraits in a build. It is stored in ranges of ids, and read by mapping it into memory."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import polars as pl

from regulars.customers.lifecycle import active_days
from regulars.customers.profiles import completed, profile_maker
from regulars.customers.rfmq import rfmq_sample
from regulars.customers.segmentation import Segment, Segmentation
from regulars.customers.segments import segment_customers
from regulars.engine.running import each_shard
from regulars.history.history import History, Shard
from regulars.store.files import Files
from regulars.store.settings import SegmentSettings
from regulars.store.sorted_runs import SortedRuns, write_run

if TYPE_CHECKING:
    from regulars.customers.forecasts import Forecasts


def write_customers(
    history: History, forecasts: "Forecasts | None", settings: SegmentSettings, files: Files
) -> dict[str, Any]:
    """Gives what `open_customers` needs beside the files."""
    profiles_of = profile_maker(history, forecasts)

    def write_profiles(shard: Shard) -> list[str]:
        profiles = profiles_of(shard).sort("customer_id")
        files.write_table(f"ids-{shard.number}", profiles.select("customer_id"))
        return write_run(files, "profiles", shard.number, profiles)

    pieces = SortedRuns.of(files, "profiles", history.map(write_profiles, "Drawing portraits"))
    each_shard(
        lambda at: files.write_mapped_table(f"portraits-{at}", pieces.range(at)), len(pieces), "Sorting"
    )
    pieces.remove()

    ranges = [files.mapped_table(f"portraits-{at}") for at in range(len(pieces))]
    segmentation = segment_customers(completed(pl.concat(ranges)), settings)
    customers, start = segmentation.customers, 0
    added = customers.select(name for name in customers.columns if name not in ranges[0])
    for at, stored in enumerate(ranges):
        files.write_mapped_table(f"segments-{at}", added.slice(start, stored.height))
        start += stored.height
    if segmentation.trials is not None:
        files.write_table("trials", segmentation.trials)
    return {
        "customers": customers.height,
        "columns": customers.columns,
        "segments": [asdict(segment) for segment in segmentation.segments],
        "segment_notes": segmentation.notes,
        "has_trials": segmentation.trials is not None,
        "active_days": active_days(rfmq_sample(customers)),
    }


def open_customers(files: Files, details: dict[str, Any]) -> Segmentation:
    ranges = (
        files.mapped_table(f"portraits-{at}").hstack(files.mapped_table(f"segments-{at}"))
        for at in range(details["history"]["shards"])
    )
    return Segmentation(
        [Segment(**segment) for segment in details["segments"]],
        pl.concat(ranges).select(details["columns"]),
        details["segment_notes"],
        files.table("trials") if details["has_trials"] else None,
    )


def customers_of_shard(files: Files, shard: int) -> pl.Series:
    return files.table(f"ids-{shard}")["customer_id"]
