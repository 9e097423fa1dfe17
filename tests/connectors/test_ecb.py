"""A loopback stand-in serves the ECB's own file. The packaged table is cut short, so that the file is newer."""

import io
import threading
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from zipfile import ZipFile

import currency_converter
import pytest
from importing import imported
from support import NO_MODELS, revenue

from regulars import Shop
from regulars.errors import RegularsError, StorageError
from regulars.messages import CommandLine
from regulars.reference.rate_tables import RateTable, ecb_table, packaged_table

CURRENT = Path(currency_converter.CURRENCY_FILE).read_bytes()
HEADER, *DAYS = ZipFile(io.BytesIO(CURRENT)).read("eurofxref-hist.csv").decode().splitlines()
LAST_DAY = date.fromisoformat(DAYS[0][:10])
ORDERS = "Order,Date,Customer,Price,Currency\n1,2023-12-01,A,100,EUR\n2,2024-06-03,B,1000,USD\n"
# The ECB's dollar of 29 December 2023, and of 3 June 2024.
BEFORE, AFTER = (pytest.approx(100 + 1000 / dollars, abs=0.001) for dollars in (1.105, 1.0842))


def zipped(*lines):
    with ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("eurofxref-hist.csv", "\n".join(lines))
    return content.getvalue()


def until(day):
    return zipped(HEADER, *(line for line in DAYS if line[:10] <= day))


@pytest.fixture
def shop_settings():
    return NO_MODELS | {"currency": "EUR"}


@pytest.fixture
def ecb(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append((self.path, {name.lower() for name in self.headers}))
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(server.content)

        def log_message(self, *_):
            pass

    (tmp_path / "packaged.zip").write_bytes(until("2023-12-31"))
    monkeypatch.setattr(currency_converter, "CURRENCY_FILE", tmp_path / "packaged.zip")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.content, server.requests = 200, CURRENT, []
        server.url = f"http://127.0.0.1:{server.server_port}/eurofxref-hist.zip"
        monkeypatch.setattr("regulars.connectors.ecb.ECB_URL", server.url)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        packaged_table.cache_clear(), ecb_table.cache_clear()
        yield server
        packaged_table.cache_clear(), ecb_table.cache_clear()
        server.shutdown()


def test_the_table_gives_what_the_converter_package_gives():
    peer = currency_converter.CurrencyConverter(
        fallback_on_missing_rate=True,
        fallback_on_missing_rate_method="last_known",
        fallback_on_wrong_date=True,
    )
    table = RateTable.parse(CURRENT)
    assert {"EUR", *table.rates} == peer.currencies
    for day in (date(1998, 1, 1) + timedelta(days) for days in range(0, 11_000, 53)):
        for code in peer.currencies:
            assert table.rate(code, "GBP", day) == peer.convert(1, code, "GBP", date=day)


def test_stored_orders_and_later_imports_follow_the_fetched_table(shop, ecb):
    account = imported(shop, ORDERS)
    assert "`regulars rates update`" in CommandLine().render(account)
    assert (revenue(shop), ecb.requests) == (BEFORE, [])
    Shop(shop.path).update_rates()
    assert ecb.requests == [
        ("/eurofxref-hist.zip", {"host", "accept", "accept-encoding", "connection", "user-agent"})
    ]
    assert revenue(shop) == AFTER
    again = imported(shop, ORDERS)
    assert again.orders_unchanged == 2 and "table ends" not in str(again)


def test_rates_that_were_given_stay(shop, ecb):
    imported(shop, ORDERS, rates={"USD": 0.5})
    imported(shop, "Order,Date,Customer,Price,Currency\n3,2024-07-03,C,10,USD\n", "b.csv", rates={"USD": 0.7})
    shop.update_rates()
    assert revenue(shop) == 607


@pytest.mark.parametrize(
    ("status", "content", "message"),
    [
        (503, CURRENT, "answered 503"),
        (200, b"<html>Sign in</html>", "not a whole zip"),
        (200, CURRENT[:-500], "not a whole zip"),
        (200, zipped("Date,USD", "2023-12-01,1.1", "2024-06-03,0"), "USD is not a number above zero"),
        (200, zipped("Date,USD", "2023-12-01,1.1", "2024-06-03,one"), "days and rates"),
        (200, zipped("Date,USD", "2023-12-01,1.1", "2999-06-03,1.1"), "still to come"),
        (200, zipped("Date,USD", "2024-06-03,1.1"), "does not reach back"),
        (200, zipped("Date,USD"), "no rates"),
    ],
    ids=range(8),
)
def test_a_bad_answer_changes_nothing(shop, ecb, status, content, message):
    ecb.content = good = until("2024-03-01")
    shop.update_rates()
    ecb.status, ecb.content = status, content
    with pytest.raises(RegularsError, match=message):
        shop.update_rates()
    assert (shop.path / "ecb-rates.zip").read_bytes() == good


def test_an_older_table_is_not_taken_and_a_damaged_one_is_replaced(shop, ecb):
    shop.update_rates()
    ecb.content = until("2024-03-01")
    shop.update_rates()
    assert shop.rates()["day"].max() == LAST_DAY
    (shop.path / "ecb-rates.zip").write_bytes(CURRENT[:1000])
    with pytest.raises(StorageError, match="update_rates"):
        shop.rates()
    shop.update_rates()
    assert shop.rates()["day"].max() == date(2024, 3, 1)


def test_the_commands(run, shop, ecb):
    imported(shop, ORDERS, rates={"AED": 0.25})
    _, out, notes = run("rates", "--format", "csv")
    assert "ends on 2023-12-29" in notes and "AED,0.25,EUR,,yours" in out and "USD,0.90497" in out
    assert run("rates", "update", "--url", ecb.url)[0] == 0
    assert f"ends on {LAST_DAY}" in run("rates")[2]
    ecb.shutdown(), ecb.server_close()
    code, _, notes = run("rates", "update")
    assert code == 2 and "could not be fetched" in notes
