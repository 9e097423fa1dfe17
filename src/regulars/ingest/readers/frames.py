"""Takes a data frame of Polars, pandas or pyarrow as a table."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.readers.limits import check_columns
from regulars.ingest.readers.table import Table, distinct_names, numbered
from regulars.schema import TEXT


def frame_table(name: str, frame: Any) -> Table:
    library = type(frame).__module__.partition(".")[0]
    if library == "pandas" and hasattr(frame, "columns"):
        if any(frame.index.names):
            frame = frame.reset_index(drop=set(frame.index.names) <= set(frame.columns))
        return column_table(name, frame.columns, [_from_pandas(column) for _, column in frame.items()])
    if hasattr(frame, "column_names"):  # pyarrow allows one name twice, as a join in SQL gives it
        return column_table(name, frame.column_names, [pl.Series(column) for column in frame.columns])
    try:
        frame = frame.collect() if isinstance(frame, pl.LazyFrame) else pl.DataFrame(frame)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise RegularsError(f"Give a path or a data frame, not {type(frame).__name__} ({error}).") from None
    return column_table(name, frame.columns, frame.get_columns())


def column_table(name: str, titles: Iterable[object], columns: list[pl.Series]) -> Table:
    check_columns(name, len(columns))
    names = distinct_names(map(str, titles))
    return Table(name, numbered(pl.DataFrame(dict(zip(names, columns, strict=True)))))


def _from_pandas(column: Any) -> pl.Series:
    """Through Python values where needed: that takes mixed types and needs no pyarrow."""
    if column.dtype.kind in "iufbM" and hasattr(column.dtype, "char"):
        return pl.Series(column.to_numpy("datetime64[us]" if column.dtype.kind == "M" else None))
    codes, distinct = column.factorize()
    texts = pl.Series([*map(str, distinct), None], dtype=pl.String)
    return texts.cast(TEXT).gather(codes)  # the code of a missing value is -1
