"""Compares words whatever their case, accents and punctuation."""

import re
import unicodedata
from functools import lru_cache


def words(text: str) -> list[str]:
    plain = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return re.findall(r"[^\W_]+", plain)


@lru_cache(4096)
def fold(text: str) -> str:
    """`Order No.`, `order_no` and `OrderNo` are all `orderno`."""
    return "".join(words(text.replace("%", " percent ").replace("#", " no ")))


def folded_list(text: str) -> tuple[str, ...]:
    return tuple(fold(name) for name in text.split(","))
