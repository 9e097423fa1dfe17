"""How an id or an email is spelt when it is stored."""

import re
from collections.abc import Mapping
from typing import TypeVar

import polars as pl

# Nothing about such an id needs mending, and none is a word for a blank.
PLAIN_ID = "^[A-Za-z#_-]*[0-9][0-9A-Za-z_-]*$"
Value = TypeVar("Value")


def clean_id(text: pl.Expr) -> pl.Expr:
    """Undo what spreadsheets do to ids: `="007"`, `'007` and `17850.0`. Emails ignore case."""
    text = text.str.replace(r'^(?:="(.*)"|\'(\+?[0-9]+)|([0-9]+)(?:\.0+|,00?))$', "$1$2$3")
    return pl.when(text.str.contains(r"^[^@\s]+@[^@\s]+\.")).then(text.str.to_lowercase()).otherwise(text)


def id_spellings(typed: str) -> tuple[str, ...]:
    """What an id that a user typed may have been stored as, likeliest first."""
    text = typed.strip()
    return (text, text.lower()) if "@" in text else (text, text.removesuffix(".0"))


def stored_id(typed: str) -> str:
    """What an import would make of an id."""
    if re.fullmatch(PLAIN_ID, typed):
        return typed
    return str(pl.select(clean_id(pl.lit(typed.strip()).str.normalize("NFC"))).item())


def product_spellings(typed: str) -> tuple[str, ...]:
    return (typed, *id_spellings(typed), typed.upper())


def find_product(typed: str, by_id: Mapping[str, Value]) -> Value | None:
    """The entry under the likeliest spelling of a typed product id."""
    if typed in by_id:
        return by_id[typed]
    return next((by_id[id] for id in product_spellings(typed) if id in by_id), None)


def without_zeros(code: pl.Expr) -> pl.Expr:
    """An id of digits as Excel saves it."""
    return code.str.replace("^0+([0-9]+)$", "$1")
