"""The exceptions that users are meant to read."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any

from regulars.messages import Kind, Message, Part


class RegularsError(Exception):
    """A mistake that the user can mend. The message says what is wrong, where, and what to do.

    `option` names the argument that settles it, if one does, and `choices` are values for that argument.
    """

    kind: Kind = "invalid"

    def __init__(self, *parts: Part) -> None:
        self.message = Message(*parts, kind=self.kind)
        super().__init__(self.message)

    @property
    def option(self) -> str | None:
        return next((option.name for option in self.message.options), None)

    @property
    def choices(self) -> tuple[Any, ...]:
        return next((option.choices for option in self.message.options), ())


class QuestionError(RegularsError):
    """The data can be read in several ways, and the user has to say which."""

    kind = "question"


class NotFoundError(RegularsError):
    """The shop has nothing of that name."""

    kind = "not_found"


class StorageError(RegularsError):
    """The shop's folder cannot be read or written. It is not the caller's mistake."""

    kind = "storage"


class NotReadyError(RegularsError):
    """A server has no results yet."""

    kind = "not_ready"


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


def first_problem(errors: Sequence[Any], noun: str = "field") -> str:
    """The place and cause of the first of Pydantic's errors."""
    first = errors[0]
    problem = f"there is no such {noun}" if first["type"] == "extra_forbidden" else first["msg"]
    # Pydantic also names the branch of a union that it tried.
    place = ".".join(str(part) for part in first["loc"] if not re.search(r"\[|constrained-", str(part)))
    return f"{place}: {problem}".replace("Value error, ", "").removeprefix(": ")
