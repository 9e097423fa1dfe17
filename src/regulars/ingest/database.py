"""Reads the result of a query. The address may hold a password, so it is never stored or printed."""

import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from regulars.errors import RegularsError

_SERVERS = ("postgresql", "postgres", "mysql")


def is_database(source: str | os.PathLike[str]) -> bool:
    text = os.fspath(source)
    return "://" in text or Path(text).suffix.lower() in (".db", ".sqlite", ".sqlite3")


def read_query(address: str, query: str | None) -> tuple[str, pl.DataFrame]:
    """A name that is safe to show, and the rows."""
    scheme, is_url, rest = address.partition("://")
    if is_url and scheme not in ("sqlite", *_SERVERS):
        raise RegularsError("Give a file, or an address that begins postgresql://, mysql:// or sqlite://.")
    if not query:
        raise RegularsError("Say what to read from the database: --query 'SELECT * FROM order_lines'.")
    if scheme in _SERVERS and is_url:
        return f"the {scheme} query", _from_server(address, query)
    if not is_url and ("password=" in address or re.search(":.*@", address)):
        raise RegularsError("Write a server's address as postgresql://USER:PASSWORD@HOST/DATABASE.")
    path = Path(rest if is_url else address)
    # SQLAlchemy writes a relative path with three slashes; other tools mean an absolute one by that.
    if is_url and not path.exists():
        path = Path(rest.removeprefix("/"))
    return path.name, _from_sqlite(path, query)


def _from_sqlite(path: Path, query: str) -> pl.DataFrame:
    if not path.is_file():
        raise RegularsError(f"There is no file {path}.")
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            return pl.read_database(query, database, infer_schema_length=None)
    except (sqlite3.Error, pl.exceptions.PolarsError, TypeError) as error:
        raise RegularsError(f"The query failed on {path.name}: {error}.") from None


def _from_server(address: str, query: str) -> pl.DataFrame:
    try:
        import connectorx
    except ImportError:
        raise RegularsError('PostgreSQL and MySQL need the `sql` extra: pip install ".[sql]".') from None
    try:
        return pl.DataFrame(connectorx.read_sql(address, query.strip().rstrip(";"), return_type="arrow"))
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # the driver reports an unsupported column type as a Rust panic
        reason = _without_password(str(error), address)
    # Raised outside the handler, so that no traceback leads to the driver's own message.
    raise RegularsError(f"The query failed: {reason}")


def _without_password(message: str, address: str) -> str:
    secrets = [address, *re.findall(r"://[^:]*:(.+)@", address), *re.findall(r"password=([^&]+)", address)]
    for secret in secrets:
        message = message.replace(secret, "***").replace(unquote(secret), "***")
    return message
