"""Which currency a code or a sign stands for."""

import re
from functools import cache

import polars as pl

from regulars.errors import QuestionError, RegularsError
from regulars.ingest.readers.table import ROW, Table
from regulars.messages import Option

SIGNS = {
    "€": "EUR",
    "£": "GBP",
    "₹": "INR",
    "₩": "KRW",
    "₽": "RUB",
    "₺": "TRY",
    "₪": "ILS",
    "₫": "VND",
    "฿": "THB",
    "₱": "PHP",
    "₴": "UAH",
    "元": "CNY",
    "円": "JPY",
    "zł": "PLN",
    "Kč": "CZK",
    "Ft": "HUF",
    "US$": "USD",
    "AU$": "AUD",
    "A$": "AUD",
    "CA$": "CAD",
    "C$": "CAD",
    "NZ$": "NZD",
    "HK$": "HKD",
    "S$": "SGD",
    "R$": "BRL",
    "MX$": "MXN",
    "NT$": "TWD",
    "CN¥": "CNY",
    "JP¥": "JPY",
    "RMB": "CNY",
    "Fr": "CHF",
    "lei": "RON",
    "Rp": "IDR",
    "RM": "MYR",
    "Euro": "EUR",
}
SHARED_SIGNS = {
    "$": ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN", "TWD", "ARS", "CLP", "COP"),
    "¥": ("JPY", "CNY"),
    "kr": ("SEK", "NOK", "DKK", "ISK"),
    "Rs": ("INR", "PKR", "LKR", "NPR"),
}
_WORDS = "|".join(sign for sign in [*SIGNS, *SHARED_SIGNS] if sign.isalpha())
CURRENCY_MARK = rf"(?:[A-Z]{{1,2}} ?)?\p{{Sc}}|[A-Z]{{3}}|EURO|eur|usd|gbp|chf|(?:{_WORDS})\.?"

# The ECB has rates for these, but the ISO list of current currencies has dropped them.
_REPLACED_BY_THE_EURO = {"BGN", "HRK", "LTL", "LVL", "EEK", "SKK"}


@cache
def _codes() -> set[str]:
    import pycountry

    return {currency.alpha_3 for currency in pycountry.currencies} | _REPLACED_BY_THE_EURO


def currency_code(text: str) -> str:
    """The ISO code of a currency that the user named."""
    code = SIGNS.get(text) or SIGNS.get(text.title(), text.upper())
    if code not in _codes():
        raise RegularsError(f"{text!r} is not a currency. Give its three-letter code, such as EUR.")
    return code


def read_currencies(
    table: Table, marks: dict[str, pl.Series], *, given: str | None, shop: str | None
) -> pl.Series:
    """Each row's ISO code, from the first column of `marks` that has a code or a sign. Null is the shop's own."""
    first = pl.select(pl.coalesce(marks.values())).to_series()
    written = first.drop_nulls().unique().cast(pl.String).sort().to_list()
    several = table.whole.settle(
        "several currencies", pl.DataFrame({"v": written}, {"v": pl.String}), _several
    )
    codes: dict[str, str | None] = {}
    for mark in written:
        sign = mark.replace(" ", "").rstrip(".")
        try:
            if sign not in SHARED_SIGNS:
                codes[mark] = currency_code(sign)
            elif given or shop in SHARED_SIGNS[sign] or (shop is None and not several):
                codes[mark] = given or shop
            else:
                raise QuestionError(
                    f"several currencies use the sign {sign!r}. Name it with ",
                    Option("currency", SHARED_SIGNS[sign][0]),
                    ".",
                )
        except RegularsError as error:
            at = (first == mark).arg_true()[0]
            header = next(header for header, column in marks.items() if column[at] == mark)
            raise type(error)(
                f"{table.name}, row {table.cells[ROW][at]}, column {header!r}: ", error.message
            ) from None
    return first.replace_strict(codes, default=None, return_dtype=pl.String).cast(first.dtype)


def _several(marks: pl.DataFrame) -> bool:
    return marks["v"].n_unique() > 1


def currency_in_header(headers: str) -> str | None:
    """The currency that headers such as "Price (EUR)" name, if they name just one."""
    marks = re.findall(r"[(\[](?:in )?([A-Z]{3}|[€£])[)\]]", headers)
    codes = {SIGNS.get(mark, mark) for mark in marks}
    return codes.pop() if len(codes) == 1 and codes <= _codes() else None
