"""Columns of text: ids, countries, yes and no, and words from a known list."""

import re
from collections.abc import Callable, Mapping

import polars as pl

from regulars.identity.ids import PLAIN_ID, clean_id
from regulars.ingest.parsers.numbers import BLANKS
from regulars.ingest.readers.table import Column, ColumnLocation
from regulars.reference.countries import find_country
from regulars.reference.statuses import SOLD, status_of
from regulars.reference.words import fold, folded_list

NO_IDS = ["", *BLANKS, "undefined", "(not set)"]  # as scripts and Google Analytics write a missing id
GUESTS = [
    *("guest", "guest user", "guest customer", "guest checkout", "(guest)", "anonymous", "unknown"),
    *("not logged in", "walk-in", "walk-in customer", "no customer", "gast", "invité", "invitado", "游客"),
]
_PLAIN_EMAIL = "^[a-z0-9][a-z0-9._+-]*@[a-z0-9.-]+$"
_PLAIN_WORDS = "^[!-~]+(?: [!-~]+)*$"
_FORMATTED_NUMBER = "^([1-9][0-9]{0,2}([,\u00a0\u202f][0-9]{3})+|[0-9０-９]+)$"
_WITH_EXPONENT = r"^[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+$"
_SPREADSHEET_ERRORS = ("#ref!", "#value!", "#name?", "#div/0!", "#num!", "#null!")
_WORDS_FOR_NULL = ["NULL", "\\N", "nan", "NaN"]
_NOT_IN_EXCEL = "Export the file again, and import it without saving it in Excel"
_YES = folded_list(
    "yes, y, true, t, 1, 1.0, x, ja, oui, si, wahr, vrai, verdadero, 是, subscribed, opted in, opt in, accepted, "
    "in stock, available, active, published, publish, enabled, on backorder, backorder, preorder"
)
_NO = folded_list(
    "no, n, false, f, 0, 0.0, nein, non, falsch, faux, falso, 否, unsubscribed, not subscribed, opted out, "
    "opt out, declined, never subscribed, pending, suppressed, redacted, out of stock, sold out, unavailable, "
    "not available, inactive, discontinued, archived, draft, disabled"
)
_EVERYWHERE = folded_list("all, any, world, worldwide, everywhere, *")
_EU = "AT BE BG CY CZ DE DK EE ES FI FR GR HR HU IE IT LT LU LV MT NL PL PT RO SE SI SK"


def read_ids(
    column: Column, *, of_people: bool = False, is_spare: bool = False
) -> tuple[pl.Series, pl.DataFrame | None]:
    """The ids, and examples of the long numbers among them, for `check_rounded_ids`.

    Where the column `is_spare`, since the rows have another id, one that Excel has rounded is left blank.
    """
    text = pl.col("v")
    is_plain = text.str.contains(PLAIN_ID) & (text.str.len_bytes() < 17)
    if "@" in str(column.values.first(ignore_nulls=True)):
        is_plain = text.str.contains(_PLAIN_EMAIL)
    if column.derive(is_plain).all():
        return column.expand(column.values), None
    has_exponent = column.derive(text.str.contains(_WITH_EXPONENT))
    if not is_spare:
        column.refuse(
            has_exponent,
            f"is an id that Excel has rounded, so different ids may now look alike. {_NOT_IN_EXCEL}",
        )
    is_long, examples = column.derive(text.str.contains("^[0-9]{17,}$")) | has_exponent, None
    if is_long.any():
        # Excel keeps 15 digits of a number and writes zeros for the rest.
        rounded = column.derive(pl.when(text.str.contains("^[0-9]{15}0+$")).then(text))
        found = column.examples(pl.DataFrame({"long": is_long, "rounded": rounded})).filter("long")
        examples = found.filter((pl.int_range(pl.len()) < 3) | pl.col("rounded").is_null())
    blanks = [*NO_IDS, *_SPREADSHEET_ERRORS, *(GUESTS if of_people else ())]
    digits = text.str.normalize("NFKC").str.replace_all("[, ]", "")
    spelled = text.str.normalize("NFC").str.replace_all("[\u00a0\u202f]", " ")
    ids = column.derive(
        clean_id(pl.when(text.str.contains(_FORMATTED_NUMBER)).then(digits).otherwise(spelled))
    )
    # A masked name, such as j***n, may be several people's.
    is_blank = ids.str.to_lowercase().is_in(blanks) | (ids.str.contains("*", literal=True) & of_people)
    return column.expand(ids.set(is_blank | has_exponent, None)), examples


def check_rounded_ids(location: ColumnLocation, long_numbers: pl.DataFrame) -> list[str]:
    """Refuses ids that have all lost their last digits. Gives a note on those that were left blank."""
    if not long_numbers["rounded"].has_nulls() and long_numbers["rounded"].n_unique() > 2:
        location.refuse(
            long_numbers, f"has lost its last digits in Excel, like all the others. {_NOT_IN_EXCEL}"
        )
    blanked = long_numbers.filter(pl.col("text").str.contains(_WITH_EXPONENT))["text"].head(1)
    return [f"Left out of {location.column!r}: what Excel has rounded, such as {text}." for text in blanked]


def read_words(column: Column) -> pl.Series:
    text = pl.col("v")
    if not column.derive(text.str.contains(_PLAIN_WORDS)).all():
        text = text.str.normalize("NFC").str.replace_all(r"\s+", " ")
    return column.expand(column.derive(pl.when(~text.is_in(_WORDS_FOR_NULL)).then(text)))


def translate(column: Column, meaning: Callable[[str], object], dtype: pl.DataType) -> pl.Series:
    """The meaning of each distinct value."""
    return pl.Series([None if text is None else meaning(text) for text in column.values], dtype=dtype)


def read_countries(column: Column) -> tuple[pl.Series, pl.DataFrame]:
    """The countries' codes, and the values that are no country."""
    codes = translate(column, find_country, pl.String())
    return column.expand(codes), column.values.filter(codes.is_null()).drop_nulls().to_frame()


def read_country_lists(column: Column) -> pl.Series:
    codes = translate(column, _country_list, pl.String())
    column.refuse(codes.is_null() & column.values.is_not_null(), "is not a list of countries, such as DE;FR")
    return column.expand(codes)


def _country_list(text: str) -> str | None:
    if fold(text) in _EVERYWHERE:
        return "*"
    names = [text] if find_country(text) else [name for name in re.split("[;,|/]", text) if name.strip()]
    codes = [_EU.replace(" ", ";") if fold(name) == "eu" else find_country(name.strip()) for name in names]
    return None if None in codes else ";".join(sorted(map(str, codes)))


def read_statuses(column: Column, overrides: Mapping[str, int]) -> tuple[pl.Series, pl.DataFrame]:
    """The statuses, and the values that count as sold."""
    special = {fold(word): status for word, status in overrides.items()}
    statuses = translate(column, lambda text: special.get(fold(text), status_of(text)), pl.UInt8())
    return column.expand(statuses), column.values.filter(statuses == SOLD).to_frame()


def read_flags(column: Column) -> pl.Series:
    meanings = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
    flags = translate(column, lambda text: meanings.get(fold(text)), pl.Boolean())
    blank = column.derive(pl.col("v").str.to_lowercase().is_in([*BLANKS, "unknown"]))
    column.refuse(flags.is_null() & ~blank, "is neither yes nor no")
    return column.expand(flags)
