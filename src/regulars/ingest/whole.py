"""What is decided from all of a file's rows, when only some of them may be at hand.

Code that needs such a decision sums up its rows as a small table of evidence, and names a function that decides
from evidence. That function must give the same for the evidence of several pieces, one below the other, as
for the evidence of all their rows at once. `large/rounds.py` relies on it.
"""

from collections.abc import Callable, Iterable
from typing import TypeVar

import polars as pl

Verdict = TypeVar("Verdict")


class NotInPiecesError(Exception):
    """The files can only be read whole. The message names what they hold."""


class Whole:
    """Every row is at hand."""

    def settle(
        self,
        question: str,
        evidence: pl.DataFrame,
        decide: Callable[[pl.DataFrame], Verdict],
        *,
        only_for_notes: bool = False,
    ) -> Verdict:
        """`decide` may refuse the file. It must be a module's function, or a `partial` of one."""
        return decide(evidence)

    def surveyed(self, question: str, work_out: Callable[[], Verdict]) -> Verdict:
        """For what takes too much evidence to pass around, and is found out beforehand for a large file."""
        return work_out()

    def any(self, question: str, found: object, *, only_for_notes: bool = False) -> bool:
        return self.settle(question, pl.DataFrame({"v": [bool(found)]}), _any, only_for_notes=only_for_notes)

    def distinct(self, question: str, texts: Iterable[str], *, only_for_notes: bool = False) -> list[str]:
        evidence = pl.DataFrame({"v": list(texts)}, schema={"v": pl.String})
        return self.settle(question, evidence, _distinct, only_for_notes=only_for_notes)

    def count_for_note(self, question: str, count: int) -> int:
        return self.settle(question, pl.DataFrame({"v": [count]}), _sum, only_for_notes=True)


def _any(evidence: pl.DataFrame) -> bool:
    return evidence["v"].any()


def _distinct(evidence: pl.DataFrame) -> list[str]:
    return evidence["v"].drop_nulls().unique().sort().to_list()


def _sum(evidence: pl.DataFrame) -> int:
    return int(evidence["v"].sum())
