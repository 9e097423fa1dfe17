"""How an id or an email is spelt when it is stored."""

import re

import polars as pl

# Nothing about such an id needs mending, and none is a word for a blank.
PLAIN_ID = "^[A-Za-z#_-]*[0-9][0-9A-Za-z_-]*$"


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
