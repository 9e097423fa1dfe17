"""Compares lists with what was really bought."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.metrics.bootstrap import bootstrap_interval
from regulars.metrics.ranking import ranking_metrics
from regulars.recommend.arrays import Ints
from regulars.recommend.eligibility import Eligibility
from regulars.recommend.interface import Training
from regulars.recommend.lists import ListPipeline, Lists
from regulars.recommend.methods import method_named
from regulars.sorting import is_among
from regulars.store.files import Arrays

UNSEEN = -1  # a product that training does not know stays in the truth, and can never be hit


def fit_methods(methods: Sequence[str], training: Training) -> dict[str, Arrays]:
    classes = {name: method_named(name) for name in methods}  # a wrong name fails before any fitting
    return {name: training.fit(method) for name, method in classes.items()}


def pipelines_of(states: dict[str, Arrays], training: Training) -> dict[str, ListPipeline]:
    eligibility = Eligibility(training.stats, training.settings.restrictions)
    return {
        name: ListPipeline(method_named(name)(state, training.stats), eligibility)
        for name, state in states.items()
    }


@dataclass
class Hits:
    """One method's hits, as a (cases, n) matrix for each shard."""

    n: int
    hits: list[NDArray[np.bool_]] = field(default_factory=list)
    truth_sizes: list[Ints] = field(default_factory=list)
    keys: list[Ints] = field(default_factory=list)
    recommended: set[int] = field(default_factory=set)

    def add(self, lists: Lists, truth_rows: Ints, truth_products: Ints, keys: Ints) -> None:
        """Records the hits of `lists`. The truth is pairs of a row and a product; `keys` identify the rows."""
        hits = np.zeros((len(keys), self.n), bool)
        hits[lists.row, lists.rank - 1] = is_among(
            lists.row * 2**32 + lists.product, truth_rows * 2**32 + truth_products
        )
        self.hits.append(hits)
        self.truth_sizes.append(np.bincount(truth_rows, minlength=len(keys)))
        self.keys.append(keys)
        self.recommended.update(np.unique(lists.product).tolist())

    def merge(self, other: "Hits") -> None:
        self.hits += other.hits
        self.truth_sizes += other.truth_sizes
        self.keys += other.keys
        self.recommended |= other.recommended

    def measures(self, k: int) -> pl.DataFrame:
        """A table of the ranking measures at `k`, with a row for each case, sorted by `key`."""
        measures = ranking_metrics(np.concatenate(self.hits), np.concatenate(self.truth_sizes), k)
        table = pl.DataFrame({"key": np.concatenate(self.keys), **measures})
        return table.sort(table.columns)


def with_intervals(measures: pl.DataFrame) -> dict[str, float]:
    values = measures.to_numpy()
    lows, highs = map(np.atleast_1d, bootstrap_interval(values))
    columns = zip(measures.columns, values.mean(axis=0), lows, highs, strict=True)
    return {
        label: float(figure)
        for name, *figures in columns
        for label, figure in zip((name, f"{name}_low", f"{name}_high"), figures, strict=True)
    }
