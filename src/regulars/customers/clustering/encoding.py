"""Encodes portrait columns of any type as a numeric matrix for clustering."""

import numpy as np
import polars as pl

from regulars.cluster.arrays import Floats
from regulars.cluster.feature_weights import entropy_weights, variation_weights
from regulars.cluster.preprocessing import Scaler
from regulars.customers.rfmq import INTERNAL_COLUMNS
from regulars.errors import RegularsError, did_you_mean
from regulars.store.settings import SegmentSettings

_MAX_CATEGORIES = 8  # of a text column; rarer ones count as one
_MAX_COLUMNS = 30
_PERSONAL = ("customer_id", "email", "customer_name", *INTERNAL_COLUMNS)


class FeatureEncoder:
    """One-hot encodes, imputes, scales and weights the chosen columns. `transform` returns shape (n, d)."""

    def __init__(self, customers: pl.DataFrame, settings: SegmentSettings) -> None:
        if len(settings.columns) > _MAX_COLUMNS:
            raise RegularsError(f"Cluster on at most {_MAX_COLUMNS} columns.")
        encoded = [_encode_column(customers, name) for name in dict.fromkeys(settings.columns)]
        self._expressions = [
            part.alias(f"{at} {n}") for at, parts in enumerate(encoded) for n, part in enumerate(parts)
        ]
        values = self._values(customers)
        self._scaler = Scaler.fit(values, settings.scale)
        self._factors = np.ones(values.shape[1])
        spreads, first = self._scaler.transform(values).std(axis=0), 0
        for parts in encoded:
            if len(parts) > 1 and settings.scale != "minmax":
                # All values of a text column weigh as much as one number, and a rare one no more than a common one.
                flags = slice(first, first + len(parts))
                shares = values[:, flags].std(axis=0)
                self._factors[flags] = shares / np.maximum(spreads[flags], 1e-12) / np.linalg.norm(shares)
            first += len(parts)
        if settings.weights != "equal":
            weights = (entropy_weights if settings.weights == "entropy" else variation_weights)(
                self._scaler.transform(values)
            )
            self._factors *= np.sqrt(weights * len(weights))

    def transform(self, customers: pl.DataFrame) -> Floats:
        return self._scaler.transform(self._values(customers)) * self._factors

    def _values(self, customers: pl.DataFrame) -> Floats:
        return customers.select(self._expressions).to_numpy().astype(np.float64)


def _encode_column(customers: pl.DataFrame, name: str) -> list[pl.Expr]:
    """A column as numeric expressions: text is one-hot encoded, and missing numbers are imputed."""
    usable = [
        known for known, dtype in customers.schema.items() if known not in _PERSONAL and not dtype.is_nested()
    ]
    if name not in usable:
        raise RegularsError(
            f"There is no column {name!r} to cluster on.{did_you_mean(name, usable)} There are: {', '.join(usable)}."
        )
    column, dtype = pl.col(name), customers.schema[name]
    if dtype == pl.String:
        counts = customers[name].drop_nulls().alias("value").value_counts()
        ranked = counts.sort("count", "value", descending=[True, False])
        common = ranked["value"].head(_MAX_CATEGORIES).to_list()
        flags = [*(column.eq_missing(value) for value in common), ~column.is_in(common).fill_null(False)]
        varying = [flag for flag in flags if customers.select(flag.n_unique()).item() > 1]
        return [flag.cast(pl.Float64) for flag in varying or flags[:1]]
    if dtype.is_temporal():
        column = (pl.lit(customers[name].max(), dtype) - column).dt.total_days()
    column = column.cast(pl.Float64)
    filling = column.mean() if dtype == pl.Boolean else column.median()
    return [column.fill_null(customers.select(filling).item() or 0)]
