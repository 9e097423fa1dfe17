"""Which currency a code or a sign stands for."""

import re
from functools import cache

import polars as pl

from regulars.errors import QuestionError, RegularsError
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
    "đ": "VND",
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
WITHOUT_DECIMALS = {"VND", "IDR", "JPY", "KRW", "CLP", "ISK", "PYG"}
SHARED_SIGNS = {
    "$": ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN", "TWD", "ARS", "CLP", "COP"),
    "¥": ("JPY", "CNY"),
    "kr": ("SEK", "NOK", "DKK", "ISK"),
    "Rs": ("INR", "PKR", "LKR", "NPR"),
}
_WORDS = "|".join(sign for sign in [*SIGNS, *SHARED_SIGNS] if sign.isalpha())
CURRENCY_SIGN = rf"(?:[A-Z]{{1,2}} ?)?\p{{Sc}}|[A-Z]{{3}}|EURO|eur|usd|gbp|chf|(?:{_WORDS})\.?"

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


def decide_currency_codes(
    table: str, written: pl.DataFrame, *, given: str | None, shop: str | None
) -> dict[str, str | None]:
    """The ISO code for each `currency` that is `written`, first in some `row` and column `text`. None is the shop's."""
    codes: dict[str, str | None] = {}
    for text, row, header in written.sort("currency").select("currency", "row", "text").iter_rows():
        sign = text.replace(" ", "").rstrip(".")
        try:
            if sign not in SHARED_SIGNS:
                codes[text] = currency_code(sign)
            elif given or shop in SHARED_SIGNS[sign] or (shop is None and written.height == 1):
                codes[text] = given or shop
            else:
                raise QuestionError(
                    f"several currencies use the sign {sign!r}. Name it with ",
                    Option("currency", SHARED_SIGNS[sign][0]),
                    ".",
                )
        except RegularsError as error:
            raise type(error)(f"{table}, row {row}, column {header!r}: ", error.message) from None
    return codes


def currency_in_header(headers: str) -> str | None:
    """The currency that headers such as "Price (EUR)" name, if they name just one."""
    signs = re.findall(r"[(\[](?:in )?([A-Z]{3}|[€£])[)\]]", headers)
    codes = {SIGNS.get(sign, sign) for sign in signs}
    return codes.pop() if len(codes) == 1 and codes <= _codes() else None
