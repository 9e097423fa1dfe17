"""Reads JSON Lines, or one JSON array of objects."""

import io
import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.readers.limits import check_columns
from regulars.ingest.readers.table import ROW, distinct_names
from regulars.schema import TEXT


def read_records(name: str, text: str) -> pl.DataFrame:
    """Numbers stay text as they were written, so ids keep their digits and a column may mix both."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
    records: dict[int, dict[str, str | None]] = {}
    row = 1
    try:
        is_array = text.lstrip().startswith("[")
        items: Any = decoder.decode(text) if is_array else io.StringIO(text, newline=None)
        for row, item in enumerate(items, 1):
            if is_array or item.strip():
                records[row] = dict(_cells(item if is_array else decoder.decode(item)))
    except (ValueError, AttributeError, RecursionError) as error:
        row += getattr(error, "lineno", 1) - 1 if is_array else 0
        reason = f" ({error.msg})" if isinstance(error, json.JSONDecodeError) else ""
        raise RegularsError(
            f"{name}, row {row}: not a JSON object{reason}. Write one object on each line."
        ) from None
    keys = list(dict.fromkeys(key for record in records.values() for key in record))
    check_columns(name, len(keys))
    columns = [
        pl.Series(title, [record.get(key) for record in records.values()], TEXT)
        for title, key in zip(distinct_names(keys), keys, strict=True)
    ]
    return pl.DataFrame([pl.Series(ROW, list(records), pl.UInt32), *columns])


def _cells(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str | None]]:
    """An object inside the record gives columns such as `customer.id`."""
    for written, value in record.items():
        key = _whole_characters(written)
        if isinstance(value, dict):
            yield from _cells(value, f"{prefix}{key}.")
        elif isinstance(value, list) and all(isinstance(item, str) for item in value):
            yield prefix + key, _whole_characters(";".join(value))
        elif isinstance(value, str):
            yield prefix + key, _whole_characters(value)
        else:
            yield prefix + key, None if value is None else json.dumps(value)


def _whole_characters(text: str) -> str:
    """JavaScript cuts an emoji in half when it shortens a text, and JSON can hold the half."""
    return text if text.isascii() else text.encode(errors="replace").decode()
