"""The one exception that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class RegularsError(Exception):
    """A mistake that the user can mend. The message says what is wrong, where, and what to do."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the closest known word, or nothing when none is close."""
    by_folded = {name.casefold(): name for name in known}
    close = get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[close[0]]!r}?" if close else ""


def require_choice(what: str, word: str, known: Iterable[str]) -> None:
    """Refuse a word that is not one of the known ones."""
    names = list(known)
    if word not in names:
        raise RegularsError(
            f"There is no {what} {word!r}.{did_you_mean(word, names)} Choose from: {', '.join(names)}."
        )
