"""Reads the result of a query. The address may hold a password, so it is never stored or printed."""

import os
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.readers.frames import column_table, frame_table
from regulars.ingest.readers.table import Table
from regulars.messages import Option

_SERVERS = ("postgresql", "postgres", "mysql")
_SQLITE = b"SQLite format 3\x00"


def is_database(source: str) -> bool:
    if Path(source).is_file():
        with suppress(OSError), Path(source).open("rb") as file:
            return file.read(len(_SQLITE)) == _SQLITE
    return bool(re.search("://|password=|:[^/\\\\]*@", source)) and not Path(source).exists()


def read_query(address: str, query: str | None) -> Table:
    scheme, is_url, rest = address.partition("://")
    scheme = scheme.partition("+")[0]  # SQLAlchemy's addresses also name a driver
    if scheme not in ("sqlite", *_SERVERS) and not Path(address).is_file():
        raise RegularsError(
            "Give a file, or an address such as postgresql://USER:PASSWORD@HOST/DATABASE, mysql://... or sqlite://..."
        )
    if not query:
        raise RegularsError(
            "Say what to read from the database with ", Option("query", "SELECT * FROM order_lines"), "."
        )
    if scheme in _SERVERS and is_url:
        if re.match("[^@]*[/?#].*@", rest) and "password=" not in rest:
            raise RegularsError("In the address, write a password's / as %2F, ? as %3F and # as %23.")
        return frame_table(f"the {scheme} query", _from_server(f"{scheme}://{rest}", query))
    path = Path(rest if is_url else address)
    # SQLAlchemy writes a relative path with three slashes; other tools mean an absolute one by that.
    if is_url and not path.exists():
        path = Path(rest.removeprefix("/"))
    return _from_sqlite(path, query)


def _from_sqlite(path: Path, query: str) -> Table:
    if not path.is_file():
        raise RegularsError(f"There is no file {path}.")
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            cursor = database.execute(query)
            titles, rows = [column[0] for column in cursor.description or ()], cursor.fetchall()
    except sqlite3.Error as error:
        raise RegularsError(f"The query failed on {path.name}: {error}.") from None
    return column_table(path.name, titles, [_column([row[at] for row in rows]) for at in range(len(titles))])


def _column(values: list[object]) -> pl.Series:
    """SQLite lets one column mix text and numbers."""
    types = set(map(type, values))
    if str in types or bytes in types:
        return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
    return pl.Series(values, dtype=pl.Float64 if float in types else pl.Int64)


def _from_server(address: str, query: str) -> object:
    try:
        import connectorx
    except ImportError:
        raise RegularsError('PostgreSQL and MySQL need the `sql` extra: pip install ".[sql]".') from None
    try:
        # This connects once. Reading would try a wrong password again and again, for half a minute.
        connectorx.partition_sql(address, "SELECT 1 AS n", "n", 1)
        with _stderr_discarded():
            return _read(
                partial(connectorx.read_sql, address, return_type="arrow"), query.strip().rstrip(";")
            )
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # the driver reports an unsupported column type as a Rust panic
        reason = _without_password(str(error), address)
    # Raised outside the handler, so that no traceback leads to the driver's own message.
    raise RegularsError(f"The query failed: {reason}")


def _read(run: Callable[[str], Any], query: str) -> object:
    """The driver cannot read MySQL's zero dates, so a query that meets one is run again with its dates as text."""
    try:
        return run(query)
    except BaseException as error:
        if "Couldn't convert the value `Date" not in str(error):
            raise
    try:
        columns = pl.DataFrame(run(f"SELECT * FROM ({query}\n) AS q LIMIT 0")).schema
    except RuntimeError:  # as where two columns have one name
        raise RegularsError(
            "a date is zero, such as 0000-00-00. Select that column as CAST(name AS CHAR), or leave it out."
        ) from None
    quoted = {
        f"`{name.replace('`', '``')}`": dtype in (pl.Date, pl.Datetime) for name, dtype in columns.items()
    }
    selected = (f"CAST({name} AS CHAR) AS {name}" if is_date else name for name, is_date in quoted.items())
    return run(f"SELECT {', '.join(selected)} FROM ({query}\n) AS q")


@contextmanager
def _stderr_discarded() -> Iterator[None]:
    """Rust prints a panic's backtrace there, beside the exception that it raises."""
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def _without_password(message: str, address: str) -> str:
    secrets = [address, *re.findall(r"://[^:]*:(.+)@", address), *re.findall(r"password=([^&]+)", address)]
    for secret in secrets:
        message = message.replace(secret, "***").replace(unquote(secret), "***")
    return message
