"""Segments by k-means on RFMQ, named after their centres."""

from collections import Counter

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
    active = active_days(customers)
    value = "monetary" if customers["monetary"].sum() else "frequency"
    seen: Counter[str] = Counter()
    segments = []
    for centre in centres.iter_rows(named=True):
        # Equal customers count half, so that a shop of equals is in the middle.
        rank = customers.select((pl.col(value) - centre[value]).round(4).sign().mean()).item() / -2 + 0.5
        tier = "top" if rank >= 0.9 else "high" if rank >= 0.65 else "mid" if rank >= 0.35 else "low"
        state = (
            "active"
            if centre["recency"] <= active
            else "slipping"
            if centre["recency"] <= 2 * active
            else "dormant"
        )
        name = f"{state}, {tier} value"
        seen[name] += 1
        description = (
            "Typically {frequency:,.1f} orders for {monetary:,.2f} and {quantity:,.0f} units, "
            "the last {recency:,.0f} days ago."
        ).format(**{indicator: abs(figure) for indicator, figure in centre.items()})
        numbered = name if seen[name] == 1 else f"{name} {seen[name]}"
        segments.append(Segment(numbered, description, _ACTIONS[state, rank >= 0.65]))
    return segments
