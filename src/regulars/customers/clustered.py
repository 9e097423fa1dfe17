"""Segments by k-means on RFMQ, named after their centres."""

import numpy as np
import polars as pl

from regulars.cluster.choice import elbow, sweep
from regulars.cluster.lloyd import nearest_centre
from regulars.cluster.scaling import Scaler
from regulars.customers.lifecycle import active_days
from regulars.customers.rfmq import INDICATORS, as_points, sample
from regulars.customers.segmentation import Segment, Segmentation
from regulars.errors import RegularsError
from regulars.store.settings import SegmentSettings

_KS = range(2, 9)
_MOST_CLUSTERS = 50
_CUSTOMERS_FITTED = 20_000
_LESS_AND_MORE = {
    "recency": ("more recent", "less recent"),
    "frequency": ("fewer orders", "more orders"),
    "monetary": ("lower spend", "higher spend"),
    "quantity": ("fewer units", "more units"),
}
_ACTIONS = {
    ("active", True): "Keep them close: early access, and reminders when it is time to reorder.",
    ("active", False): "Grow them: recommend products that go with what they bought.",
    ("slipping", True): "Write to them now, with the products they used to buy.",
    ("slipping", False): "Show them what is new, with a small, dated offer.",
    ("dormant", True): "Make your best win-back offer, and ask why they left.",
    ("dormant", False): "Try one last offer, then mail them less.",
}


def segment(customers: pl.DataFrame, settings: SegmentSettings) -> Segmentation:
    if (settings.k or 0) > _MOST_CLUSTERS:
        raise RegularsError(f"k is at most {_MOST_CLUSTERS}.")
    fitted = sample(customers, _CUSTOMERS_FITTED)
    scaler = Scaler.fit(as_points(fitted), settings.scale)
    trials = sweep(scaler.apply(as_points(fitted)), sorted({*_KS, settings.k or _KS[0]}))
    ks, sses = [trial.k for trial in trials], [trial.clustering.sse for trial in trials]
    at_elbow = elbow(ks, sses)
    k = settings.k or at_elbow
    centres = trials[ks.index(k)].clustering.centres
    typical = scaler.invert(centres)
    best_first = np.lexsort((typical[:, 0], -typical[:, 1], -typical[:, 2]))
    segments = _named(pl.DataFrame(typical[best_first], schema=INDICATORS, orient="row"), fitted)
    labels = nearest_centre(scaler.apply(as_points(customers)), centres[best_first])
    clearest = max(trials, key=lambda trial: trial.silhouette)
    return Segmentation(
        segments,
        customers.with_columns(segment=pl.Series([segment.name for segment in segments]).gather(labels)),
        notes=[
            f"{len(segments)} clusters on {settings.scale}-scaled RFMQ. The elbow is at k = {at_elbow}, "
            f"and the best silhouette ({clearest.silhouette:.3f}) at k = {clearest.k}."
        ],
        trials=pl.DataFrame(
            {"k": ks, "sse": sses, "silhouette": [trial.silhouette for trial in trials]}
        ).with_columns(chosen=pl.col("k") == k),
    )


def _named(centres: pl.DataFrame, customers: pl.DataFrame) -> list[Segment]:
    active, priced = active_days(customers), customers["monetary"].sum() > 0
    # The share of customers below each centre. Equal ones count half, so a shop of equals is in the middle.
    ranks = pl.concat(
        customers.select(
            (centre[name] - pl.col(name)).round(4).sign().mean().alias(name) / 2 + 0.5 for name in INDICATORS
        )
        for centre in centres.iter_rows(named=True)
    )
    names, texts = [], []
    for centre, rank in zip(
        centres.iter_rows(named=True), ranks["monetary" if priced else "frequency"], strict=True
    ):
        tier = "top" if rank >= 0.9 else "high" if rank >= 0.65 else "mid" if rank >= 0.35 else "low"
        recency, frequency, monetary, quantity = (abs(centre[name]) for name in INDICATORS)
        state = "active" if recency <= active else "slipping" if recency <= 2 * active else "dormant"
        spent = f" for {monetary:,.2f}" if priced else ""
        description = (
            f"Typically {frequency:,.1f} orders{spent} and {quantity:,.0f} units, "
            f"the last {recency:,.0f} days ago."
        )
        names.append(f"{state}, {tier} value")
        texts.append((description, _ACTIONS[state, rank >= 0.65]))
    distinct = _told_apart(ranks.with_columns(name=pl.Series(names)).with_row_index(), INDICATORS)
    return [Segment(name, *text) for name, text in zip(distinct.sort("index")["name"], texts, strict=True)]


def _told_apart(clusters: pl.DataFrame, indicators: list[str]) -> pl.DataFrame:
    """Clusters of one name are parted where their ranks are furthest apart, and named after that indicator."""
    name, parts = pl.col("name"), []
    for alike in clusters.partition_by("name"):
        steps = {
            indicator: alike.select(pl.col(indicator).sort().diff().max()).item() for indicator in indicators
        }
        if any(steps.values()):
            widest = max(steps, key=steps.__getitem__)
            rank, (less, more) = pl.col(widest), _LESS_AND_MORE[widest]
            above = rank >= rank.sort().get(rank.sort().diff().arg_max())
            alike = alike.with_columns(
                name + pl.when(above).then(pl.lit(f", {more}")).otherwise(pl.lit(f", {less}"))
            )
            alike = _told_apart(alike, [other for other in indicators if other != widest])
        elif alike.height > 1:
            alike = alike.with_columns(name + " " + pl.int_range(1, pl.len() + 1).cast(pl.String))
        parts.append(alike)
    return pl.concat(parts)
