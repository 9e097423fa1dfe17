"""The segmentation methods, by name."""

from importlib import import_module

import polars as pl

from regulars.customers.segmentation import Segmentation
from regulars.errors import require_choice
from regulars.reference.money_text import Money
from regulars.store.settings import SegmentSettings

CLUSTERINGS = ("kmeans", "density", "genetic", "ensemble", "fuzzy", "fuzzy-plain")
# Each module has a function `segment`. They are imported on use, since clustering loads Numba.
METHODS = {"lifecycle": "lifecycle", "quartile": "quartile"} | dict.fromkeys(CLUSTERINGS, "clustering.fit")
NO_SEGMENTS = "There are no segments: no named customer has a purchase that stands."


def segment_customers(
    customers: pl.DataFrame, settings: SegmentSettings, currency: str | None = None
) -> Segmentation:
    """Segment `customers` by the method in `settings`, replacing any earlier segmentation's columns.

    The `currency` is for the segments' descriptions.
    """
    require_choice("way of segmenting", settings.method, METHODS)
    customers = customers.drop("segment", "confidence", r"^membership_\d+$", strict=False)
    if customers.is_empty():
        nobody = customers.with_columns(segment=pl.lit(None, pl.String))
        return Segmentation([], nobody, [NO_SEGMENTS])
    module = import_module(f"{__package__}.{METHODS[settings.method]}")
    segmentation: Segmentation = module.segment(customers, settings, Money(currency))
    return segmentation
