"""The stages that write portraits and segments. Both are stored in ranges of ids, and mapped into memory."""

from typing import TYPE_CHECKING

import polars as pl

from regulars.customers.lifecycle import active_days
from regulars.customers.methods import segment_customers
from regulars.customers.portrait_table import finish_portraits, portrait_builder
from regulars.customers.rfmq import fitting_sample
from regulars.customers.segmentation import Segment, Segmentation
from regulars.history.history import History, Shard
from regulars.pipeline.stages import BuildInfo, PortraitStage, SegmentStage
from regulars.store.files import Files
from regulars.store.settings import SegmentSettings
from regulars.store.sorted_runs import SortedRuns, sorted_by_text, write_run

if TYPE_CHECKING:
    from regulars.customers.forecasts.forecaster import Forecaster


def write_portraits(history: History, forecaster: "Forecaster | None", files: Files) -> PortraitStage:
    from regulars.customers.forecasts import notes
    from regulars.customers.forecasts.outlook import Outlook

    portraits_of = portrait_builder(history, forecaster)

    def write_profiles(shard: Shard) -> list[str]:
        profiles = sorted_by_text(portraits_of(shard), "customer_id")
        files.write_table(f"portraits/ids-{shard.number}", profiles.select("customer_id"))
        return write_run(files, "portraits/run", shard.number, profiles)

    runs = SortedRuns.of(files, "portraits/run", history.map(write_profiles, "Drawing portraits"))
    history.engine.each(
        lambda at: files.write_mapped_table(f"portraits/{at}", runs.range(at)), len(runs), "Sorting"
    )
    runs.remove()
    if forecaster is None:
        return PortraitStage(revenue_obstacle="Forecasts are turned off in the shop's settings.")
    model = forecaster.model
    obstacle = notes.revenue_obstacle(model)
    if model and not obstacle:
        files.write_arrays("portraits/outlook", vars(Outlook.of(model)))
    return PortraitStage(
        forecast_notes=notes.on_customers(model.customers if model else None, forecaster.backtest),
        forecast_backtest=forecaster.backtest,
        revenue_notes=notes.on_revenue(model) if model else [],
        revenue_obstacle=obstacle,
    )


def write_segments(
    shards: int, settings: SegmentSettings, currency: str | None, files: Files
) -> SegmentStage:
    ranges = [files.mapped_table(f"portraits/{at}") for at in range(shards)]
    segmentation = segment_customers(finish_portraits(pl.concat(ranges)), settings, currency)
    customers, start = segmentation.customers, 0
    added = customers.select(name for name in customers.columns if name not in ranges[0])
    for at, stored in enumerate(ranges):
        files.write_mapped_table(f"segments/{at}", added.slice(start, stored.height))
        start += stored.height
    if segmentation.trials is not None:
        files.write_table("segments/trials", segmentation.trials)
    return SegmentStage(
        customers=customers.height,
        columns=customers.columns,
        segments=[(segment.name, segment.description, segment.action) for segment in segmentation.segments],
        notes=segmentation.notes,
        has_trials=segmentation.trials is not None,
        active_days=active_days(fitting_sample(customers)),
    )


def open_segmentation(files: Files, info: BuildInfo) -> Segmentation:
    ranges = (
        files.mapped_table(f"portraits/{at}").hstack(files.mapped_table(f"segments/{at}"))
        for at in range(info.history.shards)
    )
    return Segmentation(
        [Segment(*segment) for segment in info.segments.segments],
        pl.concat(ranges).select(info.segments.columns),
        info.segments.notes,
        files.table("segments/trials") if info.segments.has_trials else None,
    )


def customers_of_shard(files: Files, shard: int) -> pl.Series:
    return files.table(f"portraits/ids-{shard}")["customer_id"]
