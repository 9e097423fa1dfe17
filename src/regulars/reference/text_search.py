"""Finds texts by words as people type them: in any order and case, with or without accents."""

import polars as pl

_LETTERS = {
    "ß": "ss",
    "æ": "ae",
    "œ": "oe",
    "ø": "o",
    "ł": "l",
    "đ": "d",
    "ð": "d",
    "þ": "th",
    "\u0131": "i",
    "\u2019": "'",
}
_SPELLED_OUT = {"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"}


def search_index(table: pl.DataFrame, *columns: str) -> pl.Series:
    """Each row's texts as `holds_words` wants them. "Müller" is there as "muller" and as "mueller"."""
    joined = table.select(pl.concat_str(pl.col(columns).cast(pl.String), separator=" ", ignore_nulls=True))
    texts = joined.to_series().fill_null("").str.to_lowercase()
    accented = (texts.str.len_bytes() > texts.str.len_chars()).arg_true()
    some = texts.gather(accented)
    return texts.scatter(accented, _plain(some, _LETTERS) + " " + _plain(some, _LETTERS | _SPELLED_OUT))


def holds_words(index: pl.Series, typed: str) -> pl.Series:
    found = pl.repeat(True, len(index), eager=True)
    for word in _plain(pl.Series([typed]).str.to_lowercase(), _LETTERS).item().replace(",", " ").split():
        found &= index.str.contains(word, literal=True)
    return found


def _plain(texts: pl.Series, letters: dict[str, str]) -> pl.Series:
    replaced = texts.str.normalize("NFKC").str.replace_many(letters)
    return replaced.str.normalize("NFD").str.replace_all(r"[\u0300-\u036f]", "")
