"""The four value groups of Chen et al. (2025), from the quartiles of RFMQ."""

import polars as pl

from regulars.customers.rfmq import INDICATORS, fitting_sample
from regulars.customers.segmentation import Segment, Segmentation, segment_by_rules
from regulars.reference.money_text import Money
from regulars.store.settings import SegmentSettings

_QUARTILES = {"lower_quartile": 0.25, "median": 0.5, "upper_quartile": 0.75}


def cut_points(customers: pl.DataFrame) -> pl.DataFrame:
    """One row for each indicator, with its three quartile cuts."""
    values = fitting_sample(customers).select(pl.col(INDICATORS).cast(pl.Float64))
    cuts = {name: values.quantile(share, "linear").row(0) for name, share in _QUARTILES.items()}
    return pl.DataFrame({"indicator": INDICATORS, **cuts}, schema_overrides=dict.fromkeys(cuts, pl.Float64))


def with_scores(customers: pl.DataFrame) -> pl.DataFrame:
    """Adds `r_score` to `q_score`: 1, plus the cuts that the value is strictly better than."""
    scores = {}
    for name, *cuts in cut_points(customers).fill_null(0).iter_rows():
        better = [pl.col(name) < cut if name == "recency" else pl.col(name) > cut for cut in cuts]
        scores[f"{name[0]}_score"] = 1 + pl.sum_horizontal(better).cast(pl.Int64)
    return customers.with_columns(**scores)


def segment(customers: pl.DataFrame, settings: SegmentSettings, money: Money) -> Segmentation:
    scores = pl.col("r_score", "f_score", "m_score", "q_score")
    potential = (pl.col("r_score") == 4) & pl.all_horizontal(pl.col("f_score", "q_score").is_between(2, 3))
    high_value = Segment(
        "high-value",
        "In the best quarter by recency, orders, spend and units.",
        "Give them early access and personal service.",
    )
    rising = Segment(
        "potential",
        "Among the most recent buyers, with middling orders and units.",
        "Recommend products that go with what they bought.",
    )
    churned = Segment(
        "churned",
        "In the worst quarter by recency, orders, spend and units.",
        "Try one win-back offer, then mail them less.",
    )
    rest = Segment("low-frequency", "Everyone else.", "Give them a reason to order again soon.")
    return segment_by_rules(
        with_scores(customers),
        [
            (high_value, pl.all_horizontal(scores == 4)),
            (rising, potential),
            (rest, pl.any_horizontal(scores > 1) | (pl.col("recency") == pl.min("recency"))),
            (churned, pl.lit(True)),
        ],
    )
