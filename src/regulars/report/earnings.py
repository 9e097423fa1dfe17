"""What campaigns, exported audiences and the widget have earned over their hold-outs, each and together."""

from collections.abc import Iterator
from dataclasses import astuple

import polars as pl

from regulars.audiences.names import shown_name
from regulars.audiences.policy import Contacts
from regulars.campaigns.definitions import all_campaigns
from regulars.campaigns.results import Results, extra_revenue
from regulars.evaluate.experiments.listing import held_out_audiences, storefront_readouts
from regulars.metrics.sequential import Estimate
from regulars.pipeline.snapshot import Snapshot
from regulars.store.database.storefront.experiments import HOLD_OUT

_ESTIMATE = ("extra_revenue", "low", "high")
_SCHEMA = pl.Schema(
    {
        **dict.fromkeys(("kind", "key", "name"), pl.String()),
        **dict.fromkeys(("reached", "held_out"), pl.Int64()),
        **dict.fromkeys(("revenue", *_ESTIMATE), pl.Float64()),
    }
)
Row = tuple[object, ...]


def earnings(snapshot: Snapshot) -> pl.DataFrame:
    """The last row is the `total` of the estimates. Its range is the sum of theirs, which errs on the wide side.

    One customer may be reached in several ways, so the other figures have no total.
    """
    table = pl.DataFrame([*_of_mailings(snapshot), *_of_experiments(snapshot)], _SCHEMA, orient="row")
    sums = (pl.when(pl.col(name).count() > 0).then(pl.sum(name)) for name in _ESTIMATE)
    total = table.select(*sums, kind=pl.lit("total"))
    return pl.concat([table, total], how="diagonal").with_columns(pl.col(pl.Float64).round(2))


def _of_mailings(snapshot: Snapshot) -> Iterator[Row]:
    """They share their hold-outs, so an audience's own readout also holds what later mailings earned."""
    results = Results(Contacts(snapshot))
    found = [
        ("campaign", key, campaign.name, results.of(key))
        for key, campaign in all_campaigns(snapshot.folder.manifest).items()
    ]
    found += [
        ("audience", key, shown_name(audience, ""), results.of_audience(audience))
        for key, audience in held_out_audiences(snapshot).items()
    ]
    for *names, result in found:
        if result.mailed:
            yield *names, result.mailed, result.held_out, result.revenue, *astuple(result.extra_revenue)


def _of_experiments(snapshot: Snapshot) -> Iterator[Row]:
    for readout in storefront_readouts(snapshot):
        control, *others = arms = readout.table.to_dicts()
        if not (held := next((arm for arm in arms if arm["arm"] == HOLD_OUT), None)):
            continue
        # Each difference is from the control. Where that is not the hold-out, the hold-out's is turned round.
        pairs = [(arm, arm, 1) for arm in others] if held is control else [(control, held, -1)]
        for reached, compared, sign in pairs:
            measured, buyers = (
                Estimate(*(compared[f"{figure}_difference{end}"] for end in ("", "_low", "_high"))).times(
                    sign * reached["customers"]
                )
                for figure in ("revenue", "conversion")
            )
            extra = extra_revenue(measured, buyers, reached["revenue"], reached["buyers"])
            extra = Estimate() if readout.is_uneven else extra
            name = f"{readout.name}, {reached['arm']}" if pairs[1:] else readout.name
            figures = reached["customers"], held["customers"], reached["revenue"], *astuple(extra)
            yield readout.kind, readout.name, name, *figures
