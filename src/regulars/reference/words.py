"""Compares words whatever their case, accents and punctuation."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import TypeVar

Meaning = TypeVar("Meaning")


def words(text: str) -> list[str]:
    plain = unicodedata.normalize("NFKD", text.casefold())
    if not plain.isascii():
        plain = "".join(c for c in plain if not unicodedata.combining(c))
    return re.findall(r"[^\W_]+", plain)


def camel_words(text: str) -> list[str]:
    """Like `words`, and `ShipMode` is two."""
    return words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))


@lru_cache(4096)
def fold(text: str) -> str:
    """`Order No.`, `order_no` and `OrderNo` are all `orderno`."""
    return "".join(words(text.replace("%", " percent ").replace("#", " no ")))


def folded_list(text: str) -> tuple[str, ...]:
    return tuple(fold(name) for name in text.split(","))


def by_word(meanings: Mapping[Meaning, str]) -> dict[str, Meaning]:
    """Turns each meaning's list of words into each folded word's meaning."""
    return {word: meaning for meaning, listed in meanings.items() for word in folded_list(listed)}
