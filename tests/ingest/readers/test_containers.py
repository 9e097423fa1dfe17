"""Workbooks, archives, folders and data frames; and the limits on them."""

import bz2
import gzip
import io
import lzma
import zipfile
from datetime import datetime
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from importing import CLEAN, CLEAN_LINES, HEADER, ROWS, counts, imported, lines, refusal, saved

from regulars.errors import RegularsError
from regulars.ingest.readers import limits

FRAME = pl.read_csv(CLEAN.encode(), try_parse_dates=True)
SHEET = [FRAME.columns, *FRAME.rows()]


def workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "dd/mm/yy"}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return content.getvalue()


def archive(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, data in files.items():
            packed.writestr(name, data)
    return content.getvalue()


def parquet():
    FRAME.write_parquet(content := io.BytesIO())
    return content.getvalue()


FILES = {
    "export.csv.gz": gzip.compress(CLEAN.encode()),
    "export.csv.bz2": bz2.compress(CLEAN.encode()),
    "export.csv.xz": lzma.compress(CLEAN.encode()),
    "export.zip": archive({"a/export.csv": CLEAN, "README.txt": "Hello", "__MACOSX/._export.csv": b"\0\5"}),
    "export.parquet": parquet(),
    "export.xlsx": workbook(Sheet1=[["Sales"], [], *([None, *row] for row in SHEET)]),
    "old.xls": Path(__file__).with_name("two_orders.xls").read_bytes(),
}


@pytest.mark.parametrize("name", FILES)
def test_the_content_says_what_a_file_is(shop, name):
    imported(shop, FILES[name], "export.csv")
    assert lines(shop) == CLEAN_LINES


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_is_cut_short(shop, name):
    assert name in refusal(shop, FILES[name][: len(FILES[name]) // 2], name)


def test_a_workbook_with_notes_a_summary_and_a_sheet_of_returns(shop):
    summary = [["Customer", "Qty"], ["C1", 2]]
    content = workbook(Notes=[["By Anna"], ["Draft"]], Orders=SHEET, Pivot=summary, Returns=[["Order"], [2]])
    account = imported(shop, content, "export.xlsx")
    assert [file.kind for file in account.files] == ["not used", "orders", "not used", "returns"]
    assert lines(shop) == CLEAN_LINES
    assert account.refunded == 1249


def test_a_sheet_for_each_month_or_only_one(shop):
    content = workbook(January=SHEET, February=[SHEET[0], [3, datetime(2024, 2, 1), "C3", "Peg", 1, 1.234]])
    assert "It has: January, February" in refusal(shop, content, sheet="March")
    imported(shop, content, sheet="February")
    assert lines(shop, "amount") == [1.234]
    imported(shop, content)
    assert lines(shop, "amount") == [15, 1249, 1.234]


def test_number_cells_keep_their_digits_and_their_point(shop):
    imported(shop, workbook(Sheet1=[SHEET[0], [6630000000123, 45296, "00123", 17850.0, 1, 7.5]]), decimal=",")
    assert lines(shop) == [("6630000000123", datetime(2024, 1, 5), "00123", "17850", 1, 7.5)]


def test_an_error_in_a_workbook_names_the_sheet_and_its_row(shop):
    content = workbook(Orders=[[], [], *SHEET, [3, datetime(2024, 2, 1), "C3", "Peg", "many", 1]])
    assert "a.xlsx, sheet 'Orders', row 6, column 'Qty'" in refusal(shop, content, "a.xlsx")


def test_a_folder(shop):
    for month, row in zip(("in/1.csv", "in/later/2.CSV"), ROWS.splitlines(), strict=True):
        saved(shop, HEADER + row, month)
    saved(shop, "lock", "in/~$1.xlsx")
    assert counts(shop.import_(saved(shop, b"\xff\xd8", "in/logo.jpg").parent)) == {"sale": 2}
    assert lines(shop) == CLEAN_LINES


def test_a_missing_file_fails_the_whole_import(shop):
    present = saved(shop, CLEAN)
    with pytest.raises(RegularsError, match=r"There is no file .*exprot.csv\. Did you mean 'export.csv'"):
        shop.import_(present, present.with_name("exprot.csv"))
    assert not shop.path.exists()


FRAMES = {
    "polars": lambda: FRAME,
    "lazy": FRAME.lazy,
    "other types": lambda: FRAME.cast({"Price": pl.Decimal(9, 2), "Qty": pl.Float32, "Order": pl.Float64}),
    "odd names": lambda: FRAME.hstack([pl.Series("*", [[1], [2]]), pl.Series("^x$", [b"\xff", b""])]),
    "pyarrow": FRAME.to_arrow,
    "pandas": FRAME.to_pandas,
    "pandas with an index": lambda: FRAME.to_pandas().set_index("Order"),
    "pandas, nullable": lambda: FRAME.to_pandas().convert_dtypes(),
    "pandas, in seconds": lambda: FRAME.to_pandas().astype({"Date": "datetime64[s]"}),
    "pandas, a name twice": lambda: pd.concat([FRAME.to_pandas(), pd.DataFrame({"Qty": [9, 9]})], axis=1),
    "an open file": lambda: io.StringIO(CLEAN),
}


@pytest.mark.parametrize("name", FRAMES)
def test_data_frames(shop, name):
    shop.import_(FRAMES[name]())
    assert lines(shop) == CLEAN_LINES


@pytest.mark.parametrize(
    "source", [5, None, FRAME.with_columns(Customer=pl.struct("Qty")), FRAME.with_columns(Price=float("inf"))]
)
def test_what_is_no_table_of_orders(shop, source):
    with pytest.raises(RegularsError):
        shop.import_(source)


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        ("a," * 50_000 + "\n" + "1," * 50_000, "2,000 columns"),
        (HEADER + ROWS * 400 + "1," * 50_000, "2,000 columns"),
        (CLEAN.replace("Tent", "x" * 100_001), "100,000 characters"),
        ("x" * 100_001 + "\n1\n", "100,000 characters"),
        (CLEAN.replace("1249.00", "4006381333931"), "1,000,000,000,000"),
        (gzip.compress(gzip.compress(gzip.compress(gzip.compress(CLEAN.encode())))), "more than 3 times"),
    ],
    ids=["header", "late row", "field", "title", "number", "nesting"],
)
def test_limits(shop, content, limit):
    assert limit in refusal(shop, content)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda data: archive({"a.csv": data})])
def test_the_limit_on_size_counts_unpacked_bytes(shop, monkeypatch, pack):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 10_000)
    assert "unpacked" in refusal(shop, pack((HEADER + ROWS * 400).encode()))


def test_a_stray_cell_in_the_far_corner_of_a_sheet(shop):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "Order")
        sheet.write("XFD1048576", "x")
    assert "reaches to XFD1048576" in refusal(shop, content.getvalue())
