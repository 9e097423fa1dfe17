"""Boosted trees: trained by LightGBM, and evaluated by leaf bitmasks.

Lucchese et al. (2015), "QuickScorer: a fast algorithm to rank documents with additive ensembles of
regression trees". Each failed test rules out the leaves on its left; the first leaf left is the answer.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regulars.jit import kernel
from regulars.native import load_lightgbm
from regulars.recommend.arrays import Floats, Ints, Products

_LEAVES = 32
_BLOCK = 128
_ROWS_FOR_BINS = 3_000
# Multiplied by a single set bit, its top five bits are different for each position of that bit.
_DE_BRUIJN = 0x077CB531


Tree = tuple[dict[str, Any], list[int]]  # as LightGBM dumps it, and the columns that it was given


class Forest(NamedTuple):
    starts: Ints  # of each tree's tests
    feature: Products
    threshold: Floats
    survivors: NDArray[np.uint32]  # the leaves that remain possible when the value is above the threshold
    leaves: Floats  # (trees, 32), in de Bruijn order


_PARAMETERS = {
    "objective": "binary",
    "num_leaves": _LEAVES - 1,
    "min_data_in_leaf": 100,
    "lambda_l2": 20,
    "feature_fraction": 0.6,
    "extra_trees": True,  # random thresholds, so that a few cuts' best sellers are not learned by heart
    "max_bin": 63,
    "enable_bundle": False,
    "is_enable_sparse": False,
    "feature_pre_filter": False,
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,  # forests train side by side; OpenMP crawls when the cores are shared
    "verbosity": -1,
}


class Booster:
    """Grows trees, in stages, that correct the log-odds `base`. It uses only some `columns`."""

    def __init__(
        self,
        features: Floats,
        labels: NDArray[Any],
        base: Floats,
        columns: list[int],
        *,
        binned_from: int = 0,
        **changes: Any,
    ) -> None:
        """The rows before `binned_from` have no say in the bins, and so none in trees that leave them out."""
        lightgbm = load_lightgbm()
        self.forest = compile_forest([])
        self._trees: list[Tree] = []
        self._features, self._base, self._columns = features, base, columns
        self._parameters = _PARAMETERS | changes
        used = features.take(columns, axis=1)
        sample = np.random.default_rng(0).permutation(len(used) - binned_from)[:_ROWS_FOR_BINS] + binned_from
        bins = lightgbm.Dataset(used[sample], params=self._parameters)
        self._data = lightgbm.Dataset(used, labels, bins, params=self._parameters).construct()

    def grow(self, count: int, learning_rate: float, weights: Floats, first_row: int = 0) -> None:
        """Adds `count` trees to `forest`. They learn from the rows from `first_row` on."""
        rows, scores = np.arange(first_row, len(weights)), self._base.copy()
        add_predictions(self.forest, self._features, rows, scores)
        data = self._data.subset(rows.tolist()).construct() if first_row else self._data
        data.set_weight(weights[rows]).set_init_score(scores[rows])
        booster = load_lightgbm().train(self._parameters | {"learning_rate": learning_rate}, data, count)
        self._trees += [(tree["tree_structure"], self._columns) for tree in booster.dump_model()["tree_info"]]
        self.forest = compile_forest(self._trees)


def compile_forest(trees: list[Tree]) -> Forest:
    tests: list[tuple[int, float, int]] = []
    starts, leaves = [0], np.zeros((len(trees), _LEAVES), np.float32)

    def visit(tree: int, node: dict[str, Any], first_leaf: int) -> int:
        """Returns the number of the next leaf."""
        if "leaf_value" in node:
            leaves[tree, (_DE_BRUIJN << first_leaf) % 2**32 >> 27] = node["leaf_value"]
            return first_leaf + 1
        middle = visit(tree, node["left_child"], first_leaf)
        on_the_left = (1 << middle) - (1 << first_leaf)
        tests.append((trees[tree][1][node["split_feature"]], node["threshold"], 2**32 - 1 - on_the_left))
        return visit(tree, node["right_child"], middle)

    for tree, (root, _) in enumerate(trees):
        visit(tree, root, 0)
        starts.append(len(tests))
    feature, exact, survivors = np.array(tests).reshape(-1, 3).T
    rounded = exact.astype(np.float32)
    threshold = np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded)
    return Forest(np.array(starts), feature.astype(np.int32), threshold, survivors.astype(np.uint32), leaves)


@kernel
def add_predictions(forest: Forest, features: Floats, rows: Ints, totals: Floats) -> None:
    """Adds the forest's output for some `rows` of `features` to the same rows of `totals`."""
    block = np.zeros((features.shape[1], _BLOCK), np.float32)
    possible, sums = np.empty(_BLOCK, np.uint32), np.empty(_BLOCK, np.float32)
    for first in range(0, len(rows), _BLOCK):
        size = min(_BLOCK, len(rows) - first)
        for at in range(size):
            for column in range(features.shape[1]):
                block[column, at] = features[rows[first + at], column]
            sums[at] = 0
        padded = (size + 31) // 32 * 32  # whole vectors only
        for tree in range(len(forest.leaves)):
            for at in range(padded):
                possible[at] = 0xFFFFFFFF
            for test in range(np.uint64(forest.starts[tree]), np.uint64(forest.starts[tree + 1])):
                tested, threshold = np.uint32(forest.feature[test]), forest.threshold[test]
                survivors = forest.survivors[test]
                for at in range(padded):
                    possible[at] &= survivors if block[tested, at] > threshold else np.uint32(0xFFFFFFFF)
            for at in range(size):
                lowest = np.uint32(possible[at] & np.uint32(-np.int64(possible[at])))
                sums[at] += forest.leaves[tree, np.uint32(np.uint32(lowest * np.uint32(_DE_BRUIJN)) >> 27)]
        for at in range(size):
            totals[rows[first + at]] += sums[at]
