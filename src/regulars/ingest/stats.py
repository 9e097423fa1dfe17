"""Statistics of a chunk of rows, which add up to those of its file.

Each is a small table. Its rows are the distinct things that were seen, and may have the columns `count`, and `row`
and `text` for the first cell that showed the thing.
"""

from collections.abc import Mapping

import polars as pl

Stats = Mapping[str | tuple[str, str], pl.DataFrame]  # by a name, or by a column's field and header


def merge_stats(earlier: Stats, later: Stats) -> Stats:
    merged = {**earlier, **later}
    for key in earlier.keys() & later.keys():
        both = pl.concat([earlier[key], later[key]], how="diagonal_relaxed")
        groups = both.group_by(pl.exclude("row", "text", "count"), maintain_order=True)
        merged[key] = groups.agg(pl.col("^(row|text)$").first(), pl.col("^count$").sum())
    return merged


def as_strings(frame: pl.DataFrame) -> pl.DataFrame:
    """For what outlasts a chunk: while any categorical column lives, Polars keeps every text that one has had."""
    return frame.cast({pl.Categorical: pl.String})
