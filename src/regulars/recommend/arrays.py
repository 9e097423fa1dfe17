"""The array types that recommenders share."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Products = NDArray[np.int32]  # product numbers, and other small integers
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]


class CsrRows(NamedTuple):
    """A sparse matrix in CSR form that kernels can take. Row r has the entries `starts[r]:starts[r + 1]`."""

    starts: Ints
    product: Products
    value: Floats

    @classmethod
    def empty(cls, rows: int) -> "CsrRows":
        return cls(np.zeros(rows + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))

    @classmethod
    def listing(cls, rows: Sequence[Sequence[int]]) -> "CsrRows":
        products = np.array([product for row in rows for product in row], np.int32)
        return cls(np.array([0, *accumulate(map(len, rows))]), products, np.ones(len(products), np.float32))

    @classmethod
    def of(cls, rows: int, row: Ints, product: NDArray[np.integer], value: NDArray[np.number]) -> "CsrRows":
        """A matrix of `rows` rows, from coordinates and values that are sorted by row."""
        return cls(row.searchsorted(np.arange(rows + 1)), product.astype(np.int32), value.astype(np.float32))

    @classmethod
    def of_matrix(cls, matrix: Any) -> "CsrRows":
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data)

    @classmethod
    def stacked(cls, parts: Sequence["CsrRows"]) -> "CsrRows":
        """The rows of each part, below those of the one before."""
        starts = np.concatenate([[0], *(np.diff(part.starts) for part in parts)]).cumsum()
        return cls(
            starts, np.concatenate([p.product for p in parts]), np.concatenate([p.value for p in parts])
        )

    def joined(self, other: "CsrRows") -> "CsrRows":
        """Each row's own entries, and then those of the same row of `other`."""
        if not len(self.product):
            return other
        order = np.concatenate([self.entry_rows(), other.entry_rows()]).argsort(kind="stable")
        product = np.concatenate([self.product, other.product])
        value = np.concatenate([self.value, other.value])
        return CsrRows(self.starts + other.starts, product[order], value[order])

    def lengths(self) -> Ints:
        """Of each row. `np.diff` takes several times as long over a few."""
        return self.starts[1:] - self.starts[:-1]

    def entry_rows(self) -> Ints:
        """The row of each entry, (entries,)."""
        return np.repeat(np.arange(len(self.starts) - 1), self.lengths())

    def take(self, rows: Ints) -> "CsrRows":
        starts, entries = expand(self.starts[rows], self.starts[rows + 1])
        return CsrRows(starts, self.product[entries], self.value[entries])


def expand(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Concatenated ranges: the offset of each, (ranges + 1,), and all the integers in them."""
    lengths = stops - starts
    offsets = np.concatenate([[0], lengths.cumsum()])
    return offsets, np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)
