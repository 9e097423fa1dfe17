"""Dates as people write them. The order of day and month is decided from all of a column's values."""

import re
from collections.abc import Iterator
from datetime import datetime

import polars as pl

from regulars.ingest.options import DATE_ORDERS
from regulars.ingest.parsers.numbers import BLANKS
from regulars.ingest.readers.table import Column, ColumnLocation, Table
from regulars.messages import Message, Option
from regulars.schema import TIME

# How the months begin in English, German, French, Spanish, Italian, Dutch and Portuguese, without accents.
_MONTHS = (
    *("jan|ene|gen", "feb|fev", "mar|mrz|mrt|maa|maer", "apr|avr|abr", "may|mai|mag|mei", "jun|juin|giu"),
    *("jul|juil|lug", "aug|aou|ago", "sep|set", "oct|okt|ott|out", "nov", "dec|dez|dic"),
)
_CLOCK = (
    r"(?P<early>上午|下午)?\s*(?P<hour>[0-9]{1,2})[:h](?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}(?:[.,][0-9]+)?))?"
    r"\s*(?P<half>[ap]\.? ?m\b\.?)?\s*(?P<utc>z\b|utc|gmt)?\s*"
    r"(?:(?P<east>[-+])(?P<hours>[0-9]{1,2}):?(?P<minutes>[0-9]{2})?\b)?"
)
_THREE_NUMBERS = r"^[^0-9]*(?P<a>[0-9]{1,4})[^0-9]+(?P<b>[0-9]{1,2})[^0-9]+(?P<c>[0-9]{1,4})[^0-9]*$"
_TWO_NUMBERS = r"^[^0-9]*(?P<x>[0-9]{1,4})[^0-9]+(?P<y>[0-9]{1,4})[^0-9]*$"
_ISO_FORMATS = (
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%S",
    "%Y-%m-%d %H:%M:%S%.6f",  # Polars reads a fixed width several times faster
    "%Y-%m-%dT%H:%M:%S%.6f",
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%d",
    "%Y-%m-%d %H:%M",
)
# How programs write a blank. PHP makes -0001-11-30 of MySQL's zero date.
_NO_DATE = (
    r"^(0+[-/.]0+[-/.]0+\b|[0-9]{4}-00-00|-0*1-11-30|0001-01-01|1899-12-3|1900-01-0[01]|1970-01-01|0+$)"
)
_EPOCH = r"^[0-9]{9,10}([0-9]{3})*(\.[0-9]+)?$"
_PLAIN_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9:.]+)?")  # without an offset
_NO_OFFSETS = pl.DataFrame(schema={"day": pl.Date, "minutes": pl.Int64})
_EXCEL_DAYS_BEFORE_1970 = 25_569
_SECOND = 1_000_000
# Before 1971, a time may be one of those blanks.
_SURELY_A_DATE = datetime(1971, 1, 1)


def scan_dates(
    table: Table, header: str, *, chosen: str | None, timezone: str | None
) -> tuple[dict[str, pl.Series], pl.DataFrame]:
    """Times on the shop's clock under each date order that is still possible, and examples for deciding on one.

    A time with an offset keeps the clock time that was written, unless the shop has set its time zone.
    """
    cells = table.cells[header]
    if isinstance(cells.dtype, pl.Datetime):
        if timezone and cells.dtype.time_zone:
            cells = cells.dt.convert_time_zone(timezone)
        clock = pl.lit(cells.dt.replace_time_zone(None).cast(TIME))
        # A driver gives a zero date as one of the year 0 or 1.
        known = pl.select(pl.when(clock >= datetime(1900, 1, 1)).then(clock)).to_series()
        return {"ymd": known}, _iso_examples(cells.clear())
    # The usual case of a large file, at a fraction of the cost.
    if cells.dtype == pl.String and (spelling := next(_iso_formats_of(cells), None)):
        plain = cells.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
        if plain.null_count() == cells.null_count() and plain.is_between(_SURELY_A_DATE, datetime.max).all():
            return {"ymd": plain}, _iso_examples(plain)
    column, text = table.column_by_runs(header), pl.col("v")
    filled = column.derive(~text.str.to_lowercase().is_in(BLANKS) & ~text.str.contains(_NO_DATE))
    blank = ~filled.fill_null(False)

    def is_invalid(times: pl.Series) -> pl.Series:
        return ~blank & ~times.dt.year().is_between(1900, 9999).fill_null(False)

    if (times := _iso(column, filled)) is not None:
        column.refuse(is_invalid(times), "is not a date")
        return {"ymd": column.expand(times.set(blank, None))}, _iso_examples(times)
    parts = _parts(column).select(pl.when(~blank).then(pl.all()).name.keep())  # a blank shows no order
    orders = [chosen] if chosen else _possible_orders(parts.filter(pl.col("a") <= 31))
    readings = {order: _times_from_parts(parts, order, timezone).set(blank, None) for order in orders}
    invalid = {order: is_invalid(times) for order, times in readings.items()}
    ruled_out = invalid[orders[0]] | (parts["a"] <= 31).fill_null(False)
    flags = [invalid.get(order, ruled_out).alias(f"invalid {order}") for order in DATE_ORDERS]
    return column.expand_valid(readings, invalid), column.examples(
        parts.select("a", "b", "c", "dotted", *flags)
    )


def utc_offsets(cells: pl.Series, times: pl.Series) -> pl.DataFrame:
    """Each `day` of the `times` read from the cells, and by how many `minutes` its clock was ahead of UTC."""

    def offsets(some: pl.Series) -> pl.Series:
        if isinstance(some.dtype, pl.Datetime) and some.dtype.time_zone:
            return (some.dt.base_utc_offset() + some.dt.dst_offset()).dt.total_minutes()
        text = some.cast(pl.String).str.to_lowercase()
        parts = text.str.extract_groups(_CLOCK).struct.unnest()
        return parts.select(_minutes_ahead(is_epoch=pl.lit(text.str.contains(_EPOCH)))).to_series()

    first = cells.drop_nulls().head(1)
    if all(_PLAIN_ISO.fullmatch(str(cell)) for cell in first) or not offsets(first).count():  # the usual case
        return _NO_OFFSETS
    days = times.dt.date()
    firsts = days.arg_unique()
    return pl.DataFrame({"day": days[firsts], "minutes": offsets(cells[firsts])}).drop_nulls()


def decide_date_order(
    location: ColumnLocation, examples: pl.DataFrame, chosen: str | None, remembered: str | None
) -> str | None:
    """None if the order changes no date. Refuses a column with a value that is then no date."""
    order = _order(location, chosen, remembered, examples)
    reading = f" when read as {order}" if order else ""
    location.refuse(examples.filter(f"invalid {order or 'dmy'}"), f"is not a date{reading}")
    return order


def _iso_examples(times: pl.Series) -> pl.DataFrame:
    """Examples of dates that begin with their year. Their days matter if other chunks have ambiguous dates."""
    days = times.cast(pl.Date).unique().dt.day().unique().drop_nulls().cast(pl.Int64).to_frame("c")
    valid = {f"invalid {order}": False for order in DATE_ORDERS}
    return days.with_columns(a=2000, b=1, dotted=False, row=0, text=pl.lit(""), **valid)


def _possible_orders(ambiguous: pl.DataFrame) -> list[str]:
    """The orders that may still hold for a file that has these dates a/b/c."""
    if (ambiguous["b"] > 12).any():
        return ["mdy"]
    if ambiguous.height and (ambiguous["c"] <= 31).all():
        return list(DATE_ORDERS)
    return ["dmy"] if ambiguous.is_empty() or (ambiguous["a"] > 12).any() else ["dmy", "mdy"]


def with_clock(days: pl.Series, clock: Column) -> pl.Series:
    """Dates with the times that another column holds."""
    parts = clock.derive(pl.col("v").str.to_lowercase().str.extract_groups(_CLOCK)).struct.unnest()
    offsets = clock.expand(parts.select(_since_midnight()).to_series()).fill_null(0)
    day = pl.lit(days)
    return pl.select(
        pl.when(day == day.dt.truncate("1d")).then(day + offsets.cast(pl.Duration("us"))).otherwise(day)
    ).to_series()


def _since_midnight() -> pl.Expr:
    """Microseconds, from the groups of _CLOCK: zero without a time, and null for an impossible one."""
    hour, minute = pl.col("hour").cast(pl.Int64), pl.col("minute").cast(pl.Int64)
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64)
    half = pl.coalesce("half", "early")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * half.str.contains("p|下"))
    seconds = (hour * 3600 + minute * 60 + second.fill_null(0)).fill_null(0)
    return pl.when(((hour < 25) & (minute < 60)).fill_null(True)).then(
        (seconds * _SECOND).round().cast(pl.Int64)
    )


def _minutes_ahead(is_epoch: pl.Expr) -> pl.Expr:
    """Of UTC, from the groups of _CLOCK. Null for a time that does not say."""
    ahead = pl.col("hours").cast(pl.Int64) * 60 + pl.col("minutes").cast(pl.Int64).fill_null(0)
    ahead = pl.when(pl.col("east") == "-").then(-ahead).otherwise(ahead)
    return ahead.fill_null(pl.when(pl.col("utc").is_not_null() | is_epoch).then(0))


def _iso(column: Column, filled: pl.Series) -> pl.Series | None:
    """The times, if all are in one ISO format. That is the usual case, and much faster."""
    if column.values.str.contains("^[0-9]{4}-").all():
        for spelling in _iso_formats_of(column.values):
            times = column.values.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
            if not (filled & times.is_null()).any():
                return times
    return None


def _iso_formats_of(texts: pl.Series) -> Iterator[str]:
    """The ISO formats that the first text has."""
    first = texts.drop_nulls().head(1)
    if all(re.match("[0-9]{4}-", text) for text in first):
        alike = (f for f in _ISO_FORMATS if all(text.count(":") == f.count(":") for text in first))
        yield from (f for f in alike if not first.str.to_datetime(f, strict=False).has_nulls())


def _times_from_parts(parts: pl.DataFrame, order: str, timezone: str | None) -> pl.Series:
    a, b, c, x, y = (pl.col(name) for name in "abcxy")
    named, year_first = pl.col("month").is_not_null() & a.is_null(), (a > 31) | (order == "ymd")
    month_first = order == "mdy"
    year = pl.when(named).then(pl.when(x > 31).then(x).otherwise(y)).when(year_first).then(a).otherwise(c)
    year = pl.when(year < 70).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    month = pl.when(named).then("month").when(year_first).then(b).otherwise(a if month_first else b)
    numbered_day = pl.when(year_first).then(c).otherwise(b if month_first else a)
    day = pl.when(named).then(pl.when(x > 31).then(y).otherwise(x)).otherwise(numbered_day)
    date = pl.format("{}-{}-{}", year, month, day).str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)

    written = date.dt.epoch("us") + _since_midnight()

    number = pl.col("number")
    serial = pl.when(number.is_between(20_000, 80_000)).then(
        ((number - _EXCEL_DAYS_BEFORE_1970) * 86_400).round() * _SECOND
    )
    epoch = pl.coalesce(
        pl.when((number / unit).is_between(3e8, 5e9)).then(number * (_SECOND / unit))
        for unit in (1, 1e3, 1e6, 1e9)
    )
    times = pl.coalesce(written, serial.cast(pl.Int64), epoch.cast(pl.Int64))
    if timezone:
        ahead = _minutes_ahead(is_epoch=written.is_null() & epoch.is_not_null())
        utc = (times - ahead * 60 * _SECOND).cast(pl.Datetime("us", "UTC"))
        times = pl.coalesce(
            utc.dt.convert_time_zone(timezone).dt.replace_time_zone(None).dt.epoch("us"), times
        )
    return parts.select(times.cast(TIME)).to_series()


def _parts(column: Column) -> pl.DataFrame:
    text = pl.col("v").str.normalize("NFKD").str.replace_all(r"\p{M}", "").str.to_lowercase()
    two = "([0-9]{2})"
    text = text.str.replace(rf"^((?:19|20)[0-9]{{2}}){two}{two}t?{two}{two}{two}(z?)$", "$1-$2-$3 $4:$5:$6$7")
    text = text.str.replace(rf"^((?:19|20)[0-9]{{2}}){two}{two}($|[ t])", "$1-$2-$3 ")
    dotted_clock = rf"([0-9]{{4}}.*[ t][0-9]{{1,2}}|[0-9]{{4}},? [0-9]{{1,2}})\.{two}\.{two}$"  # 10.15.00
    text = text.str.replace(dotted_clock, "$1:$2:$3")
    text = text.str.replace(r"( [0-9]{1,2}) ?([ap]m)$", "$1:00 $2")
    parts = column.values.to_frame().select(
        text=pl.when(~text.str.contains("[0-9]-?w[0-9]")).then(text)
    )  # weeks
    date = pl.col("text").str.replace(_CLOCK, " ")
    # The last month's name counts, since "mardi" and "martes" come before it.
    word = date.str.extract(rf"^(?:.*[^a-z])?({'|'.join(_MONTHS)})")
    numbers = {start: number for number, starts in enumerate(_MONTHS, 1) for start in starts.split("|")}
    parts = parts.select(
        clock=pl.col("text").str.extract_groups(_CLOCK),
        three=date.str.extract_groups(_THREE_NUMBERS),
        two=date.str.extract_groups(_TWO_NUMBERS),
        month=word.replace_strict(numbers, default=None, return_dtype=pl.Int64),
        dotted=date.str.contains(r"[0-9]\. ?[0-9]+\."),
        number=pl.col("text").str.replace(",", ".").cast(pl.Float64, strict=False),
    )
    return parts.unnest("clock", "three", "two").with_columns(pl.col(*"abcxy").cast(pl.Int64))


def _order(
    location: ColumnLocation, chosen: str | None, remembered: str | None, parts: pl.DataFrame
) -> str | None:
    a, b = pl.col("a"), pl.col("b")
    ambiguous = parts.filter(a <= 31)
    if ambiguous.is_empty() or chosen:
        return None if ambiguous.is_empty() else chosen
    # In 24/01/05 the year may come first. It is the part that varies least.
    year_may_lead = (ambiguous["c"] <= 31).all() and ambiguous["a"].n_unique() < ambiguous["c"].n_unique()
    if year_may_lead and (ambiguous["b"] <= 12).all():
        if remembered:
            return remembered
        location.refuse(
            ambiguous,
            Message("could begin with the year. Say which with ", Option("date_order", "ymd", "dmy", "mdy")),
        )
    day_first, month_first = ambiguous.filter(a > 12), ambiguous.filter(b > 12)
    location.refuse(day_first.filter(b > 12), "is not a date")
    if day_first.height and month_first.height:
        row, example = location.first(day_first)
        location.refuse(month_first, f"has the month first, but {example!r} in row {row} has the day first")
    # Excel set to another country swaps day and month where it can, and leaves the other dates as text.
    converted = parts.filter(a > 31)
    if (
        converted["c"].n_unique() > 1
        and (converted["c"] <= 12).all()
        and day_first.height + month_first.height == ambiguous.height
    ):
        location.refuse(
            ambiguous,
            "was left as text while a spreadsheet converted other dates, probably with day and month swapped. "
            "Export the file again, and import it without saving it in Excel",
        )
    if day_first.height or month_first.height:
        return "dmy" if day_first.height else "mdy"
    if remembered or ambiguous["dotted"].all():  # no country puts the month first between dots
        return remembered or "dmy"
    location.refuse(
        ambiguous.filter(a != b),
        Message("could have the day or the month first. Say which with ", Option("date_order", "dmy", "mdy")),
    )
    return None
