"""A file that is read in chunks gives what it gives when it is read whole."""

import gzip
import io
import logging
import zipfile
from collections import Counter
from datetime import date, timedelta

import polars as pl
import pytest
from importing import HEADER, batches, contents, imported, lines, refusal, saved

from regulars import Shop
from regulars.demo import generate_shop
from regulars.ingest.readers import chunks, limits, splitting
from regulars.ingest.steps import blocks, opening


@pytest.fixture
def both(tmp_path, monkeypatch):
    """A shop that reads the files of these tests whole, and one that reads them in chunks."""
    monkeypatch.setattr(opening, "FEWEST_ROWS", 10)
    monkeypatch.setattr(splitting, "BLOCK_BYTES", 300)
    monkeypatch.setattr(chunks, "HEAD_ROWS", 8)
    return Shop(tmp_path / "whole"), Shop(tmp_path / "chunked", settings={"lines_per_shard": 7})


def rows(row, count=40):
    return "".join(f"{row(n)}\n" for n in range(count))


def usual(n):
    return f"{n // 3},{date(2024, 1, 1) + timedelta(n // 3)},C{n // 3 % 5},P{n % 7},1,{n + 1}.50"


def alike(both, *sources, **options):
    whole, chunked = both
    account = whole.import_(*sources, **options)
    assert chunked.import_(*sources, **options) == account
    assert (chunked.path / "scratch").is_dir() and not any((chunked.path / "scratch").iterdir())
    assert not (whole.path / "scratch").exists()
    assert contents(chunked) == contents(whole)
    return account


FILES = {
    "attributes on first rows; only the last row rules one out": f"{HEADER.strip()},Coupon,Tier,Zone\n"
    + rows(
        lambda n: (
            f"{usual(n)},{f'X{n}' * (n % 6 == 3)},{'Gold' * (n % 3 == 0)},{'Elm St 5' if n == 39 else 'A'}"
        )
    ),
    "postage that only the orders show to be a charge": HEADER
    + rows(lambda n: f"{n // 2},2024-01-05,C1,{'Porto' if n % 2 else 'Tasse'},1,5"),
    "only the last row shows that the day is first": HEADER
    + rows(lambda n: f"{n},{13 if n == 39 else 1}/02/2024,C{n},Mug,1,5"),
    "only the last row shows the decimal mark": HEADER.replace(",", ";")
    + rows(lambda n: f"{n};2024-01-05;C{n};Mug;1;{'7,5' if n == 39 else '1.250'}"),
    "only the last row shows the date order, and rows have no number": "Date,Customer,Product,Price\n"
    + rows(lambda n: f"0{n % 3 + 1}/{13 if n == 39 else 4}/24,C{n % 2},P{n},5"),
    "only the last row shows that discounts are in percent": f"{HEADER.strip()},Discount\n"
    + rows(lambda n: f"{n},2024-01-05,C1,Mug,1,5,{'10%' if n == 39 else 20}"),
    "only the last row has a currency sign": HEADER
    + rows(lambda n: f"{n},2024-01-05,C1,Mug,1,{'€' * (n == 39)}5"),
    "a currency on each order's first row": "Order,Date,Customer,Product,Price,Currency\n"
    + rows(lambda n: f"{min(n, 9)},2024-01-05,C1,P{n},12,{'USD' if n < 9 else 'EUR' * (n == 9)}"),
    "line ends in quotation marks, and inch marks": "Report\n\n"
    + HEADER
    + rows(lambda n: f"{n},2024-01-05,C1," + ('12" pan' if n == 17 else '"Two\n""lines"""') + f",1,{n % 9}")
    + "\nTotal,,,,40,200\n",
    "rows that continue an order": HEADER
    + rows(lambda n: f",,,P{n},1,5" if n % 23 else f"{n},2024-01-05,C{n},P,1,5"),
    "worded headers, and several items in a cell": "Order ref no,Sold on,Member no,Items,Total\n"
    + rows(lambda n: f'{n},2024-01-05,C{n % 5},"2x Mug, large, {n % 3 + 1}x P{n}",{n + 10}.50'),
    "numbered columns": "Order,Date,Customer,Item 1,Qty 1,Price 1,Item 2,Qty 2,Price 2\n"
    + rows(lambda n: f"{n},2024-01-05,C1,Mug,2,5,{'Tea,1,4' if n % 3 else ',,'}"),
    "guests without order numbers": "Date,Customer,Product,Qty,Price\n"
    + rows(lambda n: f"2024-01-0{n % 4 + 1},{'' if n % 2 else n % 6},P{n},1,5"),
    "an email's id and a name's code come later": "Order,Date,Customer ID,Email,SKU,Product name,Price\n"
    + rows(lambda n: f"{n},2024-01-05,{n if n > 36 else 0},{n % 5}@b.example,{'M' if n == 39 else ''},Mug,5"),
    "a charge by its usual name": "Order,Date,Customer,SKU,Product name,Price\n"
    + rows(lambda n: f"{n},2024-01-05,C1,X,{'Mug' if n < 15 else 'Postage'},5"),
    "one order shows that prices hold the tax": "Order,Date,Customer,Product,Price,Order total,Order tax\n"
    + rows(lambda n: f"{n},2024-01-05,C1,Mug,12,{12 if n == 39 else 19},2"),
    "the currency of most": "Order,Date,Customer,Product,Price,Currency,Country\n"
    + rows(lambda n: f"{n},2024-01-05,C1,Mug,12,{'USD' if n < 19 else 'EUR'},Nowhere {n}"),
}


@pytest.mark.parametrize("name", FILES)
def test_what_is_decided_from_the_whole_file(both, name):
    assert alike(both, saved(both[0], FILES[name]), rates={"USD": 0.9}).orders_added


@pytest.mark.parametrize(
    "text",
    [
        HEADER + rows(lambda n: f"{n},{ {3: '13/02', 35: '02/13'}.get(n, '01/02') }/2024,C1,Mug,1,5"),
        HEADER + rows(lambda n: f"{n},2024-01-05,C1,Mug,{'many' if n > 30 else 1},5"),
        HEADER + rows(lambda n: f"{n},2024-01-05,C1,{'Mug, red' if n == 33 else 'Mug'},1,5"),
        "Order,Date,Customer,Product,Total\n" + rows(lambda n: f"{n // 2},2024-01-05,C1,P{n},{n // 2}.50"),
    ],
    ids=["day and month", "not a number", "too many cells", "repeated total"],
)
def test_refusals_are_the_same(both, text):
    assert refusal(both[1], text) == refusal(both[0], text)


def test_the_shops_currency_is_that_of_most_lines(both):
    text = FILES["a currency on each order's first row"]
    assert imported(both[1], text).currency == "EUR"


def test_each_chunk_is_read_once(both, monkeypatch):
    starts, read = [], chunks.TextChunk.read
    monkeypatch.setattr(chunks.TextChunk, "read", lambda chunk: starts.append(chunk.start) or read(chunk))
    imported(both[1], FILES["only the last row shows that the day is first"])
    assert sorted(Counter(starts).values()) == [1, 1, 1, 2]  # the first is also read for the header


@pytest.mark.parametrize("late", [0, 38], ids=["at once", "after the last chunk"])
def test_texts_that_are_too_many_to_keep_go_into_the_blocks(both, monkeypatch, late):
    keepers, limit, write = [], blocks.KeptTexts.limit, blocks.KeptTexts.write

    def write_with_a_limit(texts, scratch, rows, *slots):
        if "order_id" in rows and str(late) in rows["order_id"]:
            monkeypatch.setattr(blocks, "MOST_KEPT_TEXTS", 0)
        return write(texts, scratch, rows, *slots)

    def limit_and_look(texts):
        limit(texts)
        files = (both[1].path / "scratch").glob("*/*")
        keepers.append((texts._keeper is not None, any(b"codes of" in file.read_bytes() for file in files)))

    monkeypatch.setattr(blocks.KeptTexts, "write", write_with_a_limit)
    monkeypatch.setattr(blocks.KeptTexts, "limit", limit_and_look)
    alike(both, saved(both[0], HEADER + rows(lambda n: f"{n},2024-01-05,C{n % 9},P{n},1,5")))
    assert keepers[0][0] and keepers[-1] == (False, False) and (False, True) not in keepers


def test_packed_text_whose_encoding_shows_late(both):
    text = HEADER + rows(usual) + "99,2024-03-01,C1,Größere Kühlbox für Getränke,1,5\n"
    alike(both, saved(both[0], gzip.compress(text.encode("cp1252")), "orders.csv.gz"))
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("orders.csv", text.encode("utf-16"))
    assert alike(both, saved(both[0], packed.getvalue(), "orders.zip")).orders_unchanged == 15


def test_parquet_parts_in_any_order_with_lists(tmp_path):
    made_up = generate_shop(250, seed=3, events=False)
    shuffled = made_up.orders.sample(fraction=1, shuffle=True, seed=1)
    (folder := tmp_path / "parts").mkdir()
    for number, part in enumerate(shuffled.iter_slices(shuffled.height // 2 + 1)):
        part.write_parquet(folder / f"part-{number}.parquet")
    made_up.products.write_csv(folder / "catalogue.csv")
    both = Shop(tmp_path / "whole"), Shop(tmp_path / "chunked", settings={"lines_per_shard": 300})
    people = ("customers", shuffled.select("customer_id", "email", tier=pl.lit("gold")).head(9))
    returns = ("returns", shuffled.select("order_id").head(9))
    assert alike(both, folder, people, returns).refunded


def test_a_cumulative_export(both):
    alike(both, saved(both[0], HEADER + rows(usual, 30)))
    text = (HEADER + rows(usual)).replace("P0,1,1.50", "P0,2,1.50").replace("\n1,", "\nWEB-71,")
    lacking = "".join(row for row in text.splitlines(keepends=True) if not row.startswith("4,"))
    account = alike(both, saved(both[0], lacking), repeats="replace", missing="remove")
    counts = account.orders_added, account.orders_replaced, account.orders_unchanged, account.orders_removed
    assert counts == (4, 2, 7, 1)


def test_a_day_of_lines_without_number_customer_or_time_goes_on(both):
    def export(first):
        return "Date,Product,Price\n" + rows(lambda n: f"2024-01-0{n % 4 + 1},P{first + n},5")

    added = [alike(both, saved(both[0], export(first))).orders_added for first in (0, 40, 0)]
    assert added == [40, 40, 0]


def test_a_forgotten_customer_goes_and_stays_out(both):
    text = f"{HEADER.strip()},Email\n" + rows(lambda n: f"{usual(n)},{n // 3 % 5}@b.example")
    alike(both, saved(both[0], text))
    for shop in both:
        shop.forget("C1")
    alike(both, saved(both[0], text.replace("C1", "C9")))
    assert set(lines(both[1], "customer_id")) == {"C0", "C2", "C3", "C4"}
    assert "1@b.example" not in batches(both[1]).table("contacts")["email"]


def test_joined_tables_are_read_whole(both, caplog):
    caplog.set_level(logging.INFO, "regulars")
    orders = saved(both[0], "Order,Date,Customer\n" + rows(lambda n: f"{n},2024-01-05,C{n}"), "orders.csv")
    items = saved(both[0], "Order,Product,Price\n" + rows(lambda n: f"{n},Mug,5"), "items.csv")
    assert alike(both, orders, items).orders_added == 40
    assert "joined from several tables" in caplog.text


def test_the_limit_is_on_packing_and_not_on_size(both, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 500)
    assert imported(both[1], HEADER + rows(usual)).orders_added == 14
    assert "times its size" in refusal(both[1], gzip.compress(HEADER.encode() + b"\n" * 10**6))


def test_a_preview_reads_only_the_first_rows(both, monkeypatch):
    monkeypatch.setattr(chunks, "BLOCK_BYTES", 300)
    found = both[1].preview(saved(both[1], HEADER + rows(usual) + "1,never,C1,Mug,1,5\n"))
    assert found.problem is None
    assert found.tables[0].rows == pytest.approx(41, abs=1)


def test_another_header_in_the_last_row_of_a_chunk(both):
    swapped = "Order,Date,Product,Customer,Qty,Price\n" + rows(lambda n: f"9{n},2024-03-01,Mug,C7,1,5", 25)
    alike(both, saved(both[0], HEADER + rows(usual, 8) + swapped))
    assert "Mug" not in lines(both[1], "customer_id")
