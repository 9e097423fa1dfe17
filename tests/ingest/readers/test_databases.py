import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import polars as pl
import pytest
from importing import CLEAN, CLEAN_LINES, counts, imported, lines, saved, table
from support import needs

from regulars.errors import RegularsError

PASSWORD = "zebra/quartz#velvet@7"
TABLES = """
CREATE TABLE orders (order_id integer, ordered_at timestamp, customer_id text);
CREATE TABLE items (order_id integer, sku text, quantity integer, price numeric(9, 2));
INSERT INTO orders VALUES (1, '2024-01-05 10:15', 'C1'), (2, '2024-01-19 14:00', 'C2');
INSERT INTO items VALUES (1, 'Café mug', 2, 7.50), (2, 'Tent', 1, 1249);
"""
QUERY = "SELECT * FROM orders JOIN items ON items.order_id = orders.order_id;"


@pytest.fixture
def sqlite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "store.data")) as database:
        database.executescript(TABLES)
    return tmp_path / "store.data"


@pytest.fixture(scope="session")
def postgres():
    """The address of a server of our own, with a place for the password."""
    found = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    needs(any(found), "PostgreSQL")
    programs = Path(next(filter(None, found))).resolve().parent
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            environment = {**os.environ, "PGPASSWORD": PASSWORD}
            command = [programs / program, *arguments]
            subprocess.run(
                command, user=user, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL
            )

        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        run(
            "initdb",
            "data",
            "--username=shop",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "-EUTF8",
            "--no-sync",
        )
        settings = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        run("pg_ctl", "start", "--pgdata=data", "--log=log", "-o", settings)
        try:
            run("psql", f"postgresql://shop@127.0.0.1:{port}/postgres", "-c", TABLES)
            yield f"postgresql://shop:{{}}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--pgdata=data", "--mode=immediate")


def shows_password(text):
    return any(word in text for word in ("zebra", "quartz", "velvet"))


@pytest.mark.parametrize("prefix", ["", "sqlite://", "sqlite:///"])
def test_sqlite(shop, sqlite, prefix):
    shop.import_(f"{prefix}{sqlite}", saved(shop, "sku,name\nTent,Dome\n"), query=QUERY)
    assert lines(shop) == CLEAN_LINES
    assert table(shop, "products", "product_name") == [("Dome",)]


def test_sqlite_may_mix_types_in_a_column(shop, sqlite):
    shop.import_(sqlite, query="SELECT 7 sku, 1704448800 date, 5 qty UNION SELECT 'A', '2024-01-06', 1.5")
    assert lines(shop, "product_id", "quantity") == [("7", 5), ("A", 1.5)]


@pytest.mark.parametrize(
    ("query", "message"),
    [("SELECT * FROM absent", "no such table"), ("DROP TABLE items", "readonly")],
)
def test_mistakes_in_a_query(shop, sqlite, query, message):
    with pytest.raises(RegularsError, match=message):
        shop.import_(sqlite, query=query)


@pytest.mark.parametrize(
    "zero", ["0000-00-00 00:00:00", "00/00/0000", "00.00.0000 00:00", "2024-00-00", "-0001-11-30 00:00:00"]
)
def test_a_zero_date_is_a_blank(shop, zero):
    account = imported(shop, f"{CLEAN}3,{zero},C3,Mug,1,5\n")
    assert counts(account) == {"sale": 2, "no date": 1}


def test_a_zero_date_in_a_frame_is_a_blank(shop):
    times = pl.Series([1_704_448_800, -62_169_984_000]) * 1_000_000
    frame = pl.DataFrame({"customer_id": ["A", "B"], "price": 5, "ordered_at": times.cast(pl.Datetime("us"))})
    assert counts(shop.import_(frame)) == {"sale": 1, "no date": 1}


def test_mysql_is_asked_again_for_its_dates_as_text(shop, sqlite, monkeypatch, capfd):
    """The stand-in for the driver fails in the words of the real one."""

    def read_sql(address, query, return_type):
        if query.endswith("LIMIT 0"):
            return pl.DataFrame(schema={"day": pl.Date, "sku": pl.String, "price": pl.Int64}).to_arrow()
        if "CAST(`day` AS CHAR)" not in query:
            os.write(2, b"thread panicked")
            raise BaseException("Couldn't convert the value `Date(\"'0000-00-00'\")` to a desired type")
        with closing(sqlite3.connect(sqlite)) as database:
            return pl.read_database(query, database).to_arrow()

    driver = SimpleNamespace(read_sql=read_sql, partition_sql=lambda *_: None)
    monkeypatch.setitem(sys.modules, "connectorx", driver)
    query = "SELECT '2024-01-05' day, 'A' sku, 5 price UNION SELECT '0000-00-00', 'B', 7"
    assert counts(shop.import_("mysql://shop@127.0.0.1/shop", query=query)) == {"sale": 1, "no date": 1}
    assert "panicked" not in capfd.readouterr().err


def test_a_database_needs_a_query(shop, sqlite):
    with pytest.raises(RegularsError) as refused:
        shop.import_(sqlite)
    assert refused.value.option == "query"


def test_postgresql_and_its_password_is_neither_printed_nor_stored(run, shop, postgres):
    code, out, err = run("import", postgres.format(quote(PASSWORD, safe="")), "--query", QUERY)
    assert code == 0
    assert lines(shop) == CLEAN_LINES
    stored = [path.read_bytes().decode("latin-1") for path in shop.path.rglob("*") if path.is_file()]
    assert not any(map(shows_password, [out, err, *stored]))


@pytest.mark.parametrize(
    ("address", "query", "message"),
    [
        (lambda right: right, "SELECT * FROM absent", "does not exist"),
        (lambda right: right, "SELECT point(1, 2) AS place", "The query failed"),
        (lambda right: right.replace("7@", "8@"), QUERY, "password authentication failed"),
        (lambda right: right.replace("%2F", "/").replace("%23", "#"), QUERY, "%2F"),
        (lambda right: right.removeprefix("postgresql://"), QUERY, "postgresql://USER"),
        (lambda right: right.replace("postgresql", "postgre"), None, "postgresql://USER"),
    ],
)
def test_a_failure_is_quick_and_does_not_show_the_password(shop, postgres, capfd, address, query, message):
    started = time.monotonic()
    with pytest.raises(RegularsError, match=message) as refused:
        shop.import_(address(postgres.format(quote(PASSWORD, safe=""))), query=query)
    assert time.monotonic() - started < 10
    assert not shows_password("".join([*traceback.format_exception(refused.value), *capfd.readouterr()]))
