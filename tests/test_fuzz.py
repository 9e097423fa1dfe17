"""Whatever a parser is given, it answers or explains. Set FUZZ_EXAMPLES=5000 for a long, unseeded search."""

import csv
import io
import json
import os
import tomllib
from contextlib import suppress
from datetime import datetime
from functools import reduce
from urllib.parse import urlencode

import polars as pl
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from regulars import RegularsError
from regulars.audiences.periods import period
from regulars.conditions.evaluation import ConditionInputs, matches
from regulars.ingest.parsers.dates import decide_date_order, scan_dates, with_clock
from regulars.ingest.parsers.numbers import decide_decimal_marks, scan_numbers
from regulars.ingest.parsers.urls import read_urls
from regulars.ingest.readers import splitting
from regulars.ingest.readers.chunks import split_file
from regulars.ingest.readers.delimited import read_text
from regulars.ingest.readers.files import SplittableFile
from regulars.ingest.readers.table import ROW, ColumnLocation, Table, numbered
from regulars.store.mentions import Mentions
from regulars.web.api.list_query import ListQuery, parameters
from regulars.web.api.responses import error_response

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 0))
fuzz = settings(
    max_examples=EXAMPLES or 25,
    derandomize=not EXAMPLES,
    database=None,
    deadline=10_000 if EXAMPLES else None,
    suppress_health_check=list(HealthCheck),
)


def jumble(pieces, most=12, between=""):
    """Text that is mostly made of the given pieces, to get past a parser's first check. ␣ is a space."""
    known = st.sampled_from([piece.replace("␣", " ") for piece in pieces.split(" ")])
    piece = st.integers(0, 9).flatmap(lambda draw: known if draw < 9 else st.text(max_size=3))
    return st.lists(piece, max_size=most).map(between.join)


COLUMN = ColumnLocation("file", "v")


def decided(readings, way):
    return readings.get(way, next(iter(readings.values())))


def numbers(table, mark, *, counts_units):
    scanned = scan_numbers(table, "v", counts_units=counts_units)
    marks, _ = decide_decimal_marks({COLUMN: scanned.examples}, mark, None, typed=table.numbers_are_typed)
    return decided(scanned.readings, marks[COLUMN])


def column_of(texts):
    return st.lists(st.none() | texts, min_size=1, max_size=3).map(
        lambda cells: Table("file", numbered(pl.DataFrame({"v": cells}, {"v": pl.String})))
    )


CUSTOMERS = pl.DataFrame(
    {
        "n": [1, 0, None],
        "x": [0.5, None, -3.0],
        "name": ["a", None, "é"],
        "vip": [True, None, False],
        "seen": [datetime(2024, 3, 1), None, datetime(2020, 1, 1)],
        "top": [["a"], [], None],
    }
).with_columns(kind=pl.col("name").cast(pl.Categorical))


def spent(*when):
    period(when, datetime(2024, 3, 1))
    return CUSTOMERS["x"]


VALUES = "n x name vip seen top kind null true 0 1 2.5 99999999999 " + "9" * 45
VALUES += " 'a' '%' '(' '\\' '' '2024-03-01' '2024-13-45' '0000-01-01' '2024' '9999-12-31' '\udcff'"
FORMS = [
    *(f"{{}} {sign} {{}}" for sign in ["+", "-", "*", "/", "%", "=", "<", "and", "or", "like", "not ilike"]),
    *(f"{name}({{}})" for name in ["", "-", "not ", "lower", "length", "abs", "round", "least", "spent"]),
    *(f"{name}({{}}, {{}})" for name in ["", "round", "coalesce", "greatest", "spent"]),
    *(
        "{} in ({}, {})",
        "{} between {} and {}",
        "{} is null",
        "{} is true",
        "case when {} then {} else {} end",
    ),
]
CONDITIONS = st.recursive(
    st.sampled_from(VALUES.split()),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner, inner),
    max_leaves=9,
)


@fuzz
@given(CONDITIONS | jumble(f'{VALUES} ( ) , = * - not in is case when then end round spent " \udcff', 8, " "))
@example("name = '\udcff'")
def test_conditions(expression):
    with suppress(RegularsError):
        found = matches(expression, ConditionInputs(CUSTOMERS, functions={"spent": spent}))
        assert (found.dtype, len(found), found.null_count()) == (pl.Boolean, 3, 0)


@pytest.mark.parametrize(
    ("form", "times"),
    [
        ("({} between false and true)", 19),
        ("{} between false and true", 90),
        ("({} in (vip, n > 0, n > 1))", 19),
        ("case {} when true then vip when false then vip end", 19),
        ("n in (n" + ", 1" * 10_000 + ")", 1),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_condition_that_would_take_for_ever_is_refused(form, times):
    with pytest.raises(RegularsError, match="at most"):
        matches(reduce(lambda inner, _: form.format(inner), range(times), "vip"), ConditionInputs(CUSTOMERS))


def test_long_plain_conditions_are_not():
    chain = " and ".join(["n between 1 and 2 and name in ('a', 'b')"] * 40)
    assert matches(f"{chain} and n in (1{', -2' * 5000})", ConditionInputs(CUSTOMERS)).to_list() == [
        True,
        False,
        False,
    ]


DAYS = " 2024-01-05 2024-02-30 9999-12-31 13/01/2024 1.2.24 5-Mar-2024 20240105 45000"
CLOCKS = (
    "0 1 13 31 99 2024 1700000000 - / . : , T Z + pm mar 下午 e inf ٣ ␣ ␣10:15 ␣23:59:60 +99:99 " + "9" * 30
)


@fuzz
@given(
    column_of(st.builds("{}{}".format, st.sampled_from(DAYS.split(" ")), jumble(CLOCKS, 6))),
    st.sampled_from([None, "dmy", "mdy", "ymd"]),
    st.sampled_from([None, "Pacific/Auckland"]),
)
@example(Table("file", numbered(pl.DataFrame({"v": ["9999-12-31 24:00"]}))), None, None)
def test_dates(table, order, zone):
    with suppress(RegularsError):
        days = pl.Series([datetime(2024, 1, 5)] * table.cells.height)
        assert all(time >= days[0] for time in with_clock(days, table.column("v")))
        readings, examples = scan_dates(table, "v", chosen=order, timezone=zone)
        times = decided(readings, decide_date_order(COLUMN, examples, order, None))
        assert len(times) == table.cells.height
        assert all(time.year >= 1900 for time in times.drop_nulls())


@fuzz
@given(
    column_of(jumble("0 1 12 345 999999999999 . , ' - + ( ) e E € USD % x pcs = \" − ٣ ² inf ␣", 6)),
    st.sampled_from([None, ".", ","]),
)
def test_numbers(table, mark):
    with suppress(RegularsError):
        values = numbers(table, mark, counts_units=True)
        assert len(values) == table.cells.height and values.is_finite().all()


@fuzz
@given(st.integers(-(10**13) + 1, 10**13 - 1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_a_written_amount_is_read_back(cents, marks):
    written = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    table = Table("file", numbered(pl.DataFrame({"v": [written]})))
    assert numbers(table, None, counts_units=False)[0] == cents / 100


TEXTS = jumble('a 1 é , , ; | " " "" \\ \\" \t \n \n \r \r\n \0 \ufeff { [ \' ␣', 30)


@fuzz
@given(
    st.binary(max_size=40) | st.builds(str.encode, TEXTS, st.sampled_from(["utf-8", "utf-16"])),
    st.sampled_from([None, None, "utf-8", "cp1252", "utf-16", "utf-7", "hex", "no\0"]),
)
@example(b"", None)
@example(b"+2AA-", "utf-7")
@example(b"http://" + b"a." * 7000 + b",x\n", None)
def test_delimited_text(data, encoding):
    with suppress(RegularsError):
        assert read_text("file.csv", data, encoding).cells[ROW].is_unique().all()


KEYS = st.sampled_from(["a", "a.a", "", " ", "*", "^a$", ROW, "\ud800"])
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@fuzz
@given(st.lists(st.dictionaries(KEYS, JSON, max_size=3).map(json.dumps) | TEXTS, max_size=3), st.booleans())
@example([r'{"a": "\ud83d", "\ud83d": ["\ud83d"]}'], False)
def test_json_records(records, as_array):
    text = f"[{','.join(records)}]" if as_array else "\n".join(records)
    with suppress(RegularsError):
        assert read_text("file.json", text.encode(), "utf-8").cells[ROW].is_unique().all()


def filled_rows(table):
    rows = ((row, {at: cell for at, cell in enumerate(cells) if cell}) for row, *cells in table.cells.rows())
    return [(row, cells) for row, cells in rows if cells]


@fuzz
@given(
    st.lists(st.lists(jumble('a é , " \n \r\n', 3), min_size=3, max_size=3), max_size=8),
    st.sampled_from(["\n", "\r\n"]),
    st.just("") | TEXTS.filter(lambda text: "\ufeff" not in text),  # Polars drops one that begins a chunk
    st.integers(5, 60),
)
def test_chunks_hold_the_rows_of_the_whole_file(tmp_path, monkeypatch, rows, line_end, rest, block):
    monkeypatch.setattr(splitting, "BLOCK_BYTES", block)
    monkeypatch.setattr("regulars.ingest.readers.chunks.HEAD_ROWS", 1)
    csv.writer(text := io.StringIO(), lineterminator=line_end).writerows([["a", "b", "c"], *rows])
    (path := tmp_path / "file.csv").write_bytes(data := (text.getvalue() + rest).encode())
    with suppress(RegularsError):
        chunks = split_file(SplittableFile("file.csv", path, 0, 0), "utf-8", tmp_path, 2).chunks
        found = [row for chunk in chunks for row in filled_rows(chunk.read())]
        assert found == filled_rows(read_text("file.csv", data, "utf-8"))


@fuzz
@given(column_of(jumble('https:// HTTP: // / \\ a.example , | ; javascript: [{ "src": " \t \n ␣')))
def test_an_address_is_of_the_web_or_of_the_shops_own_site(table):
    for address in read_urls(table.cells["v"])[0].drop_nulls():
        assert address.lower().startswith(("https://", "http://", "/")) and not address.startswith("//")
        assert not set(address) & set("\\ \t\n")


@fuzz
@given(
    st.lists(
        jumble("ann 12345 @b.example . * ( ' \" \\ #", 3).map(str.strip).filter(bool), min_size=1, max_size=2
    ),
    jumble("customer_id email = in ( ) ' '' ‘ ’ ann 12345 @b.example \\ #", between=" "),
    st.sampled_from(
        ["", "customers = 1", "[customers]\nexclude = [{}, 'bob']\nmerge = {{ {} = 'bob' }} # ann"]
    ),
)
def test_mentions(keys, text, toml):
    mentions, key = Mentions(keys, []), json.dumps(keys[0], ensure_ascii=False).replace("\x7f", "\\u007f")
    assert "ann" not in keys or "ann" not in mentions.without(text).split()
    literal = keys[0].replace("'", "''")
    assert mentions.condition_without(f"customer_id = '{literal}' or {text}").startswith(
        "customer_id = '[forgotten]'"
    )
    if "[" in toml:
        edited = tomllib.loads(mentions.settings_without(toml.format(key, key)))
        assert edited["customers"] == {"exclude": ["bob"], "merge": {}}


@fuzz
@given(
    st.lists(
        st.tuples(
            st.sampled_from([*ListQuery.model_fields, "\0"]), jumble("1 0 - , true new é 9999999999", 3)
        )
    ),
    st.binary(max_size=5),
)
def test_the_query_of_the_api(pairs, rest):
    try:
        question = ListQuery.model_validate(parameters(urlencode(pairs).encode() + rest))
    except ValidationError as error:
        assert error_response(error).status_code == 422
    else:
        assert question.n >= 1 and not (question.product and question.basket)


@pytest.mark.parametrize(
    "form",
    [
        "Customer_ID  in('13',{id} ) and bought('12')",
        "{id}==lower(\"customer_id\") OR favourite_product = '12'",
        "CASE customer_id WHEN {id} THEN bought('12') END",
        "{name} = coalesce(customer_name, '') or email = {email}",
        "customer_id = {id} AND (email = {email} OR customer_name = {name} AND",  # does not parse
    ],
)
def test_only_the_person_leaves_a_condition(form):
    typed = form.format(id="'12'", name="'Ann Lee'", email="'O''Lee@b.example'")
    blanked = form.format(**dict.fromkeys(["id", "name", "email"], "'[forgotten]'"))
    assert Mentions(["12", "o'lee@b.example"], ["Ann Lee"]).condition_without(typed) == blanked


def test_a_mention_between_any_curly_quotes_is_blanked():
    assert Mentions(["ann"], []).condition_without("customer_id = ’ann’") == "customer_id = ’[forgotten]’"
