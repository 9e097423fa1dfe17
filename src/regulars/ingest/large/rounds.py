"""Runs work on pieces until each has acted on what all of them together decide.

A piece first decides from its own rows, which is nearly always right. The driver then decides from the evidence
of all, and only the pieces that took something else are run again.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, TypeVar, cast

import polars as pl

from regulars.engine.running import current_engine, over_shards
from regulars.engine.spark import SparkEngine
from regulars.errors import RegularsError
from regulars.ingest.large.shuffle import plain
from regulars.ingest.whole import NotInPiecesError, Verdict, Whole
from regulars.threads import in_threads

Result = TypeVar("Result")
Verdicts = Mapping[tuple[object, str], Any]  # by scope and question


@dataclass(frozen=True)
class _Refusal:
    message: str
    error: type[RegularsError]


@dataclass(frozen=True)
class _Asked:
    evidence: pl.DataFrame
    decide: Callable[[pl.DataFrame], Any]
    taken: Any
    only_for_notes: bool


@dataclass(frozen=True)
class Share(Whole):
    """Only some of the rows are at hand."""

    verdicts: Verdicts
    scope: object = None  # each file has questions of its own
    asked: dict[tuple[object, str], _Asked] = field(default_factory=dict)

    def about(self, scope: object) -> "Share":
        return replace(self, scope=scope)

    def knowing(self, verdicts: Verdicts) -> "Share":
        return replace(self, verdicts={**self.verdicts, **verdicts})

    def settle(
        self,
        question: str,
        evidence: pl.DataFrame,
        decide: Callable[[pl.DataFrame], Verdict],
        *,
        only_for_notes: bool = False,
    ) -> Verdict:
        key, evidence = (self.scope, question), plain(evidence)
        taken = self.verdicts[key] if key in self.verdicts else _verdict(decide, evidence)
        self.asked[key] = _Asked(evidence, decide, taken, only_for_notes)
        if isinstance(taken, _Refusal):
            raise taken.error(taken.message)
        return cast(Verdict, taken)

    def surveyed(self, question: str, work_out: Callable[[], Verdict]) -> Verdict:
        return cast(Verdict, self.verdicts[self.scope, question])


def in_pairs(work: Callable[[int], Result], count: int, doing: str) -> Iterator[Result]:
    """Much of a piece's work takes one core, so this process does two pieces at a time. Spark fills its own cores."""
    size = 1 if isinstance(current_engine(), SparkEngine) else 2
    pairs = [range(first, min(first + size, count)) for first in range(0, count, size)]
    return chain.from_iterable(over_shards(lambda n: in_threads(work, pairs[n]), len(pairs), doing))


def in_rounds(work: Callable[[int, Share], Result], count: int, doing: str) -> tuple[list[Result], Verdicts]:
    verdicts: Verdicts = {}
    results: list[Any] = [None] * count
    asked: list[dict[tuple[object, str], _Asked]] = [{}] * count
    pending = list(range(count))
    while pending:
        attempts = in_pairs(partial(_attempt, work, verdicts, pending), len(pending), doing)
        for piece, attempt in zip(pending, attempts, strict=True):
            results[piece], asked[piece] = attempt
            if isinstance(results[piece], NotInPiecesError):
                raise results[piece]
        verdicts = _pooled(asked)
        pending = [piece for piece in range(count) if _is_overruled(asked[piece], verdicts)]
    # A piece that stopped at a fault of its own gave no evidence on later questions, so its fault comes first.
    for result, questions in zip(results, asked, strict=True):
        if isinstance(result, _Refusal) and not any(result == each.taken for each in questions.values()):
            raise result.error(result.message)
    for verdict in verdicts.values():
        if isinstance(verdict, _Refusal):
            raise verdict.error(verdict.message)
    return results, verdicts


def _attempt(
    work: Callable[[int, Share], Result], verdicts: Verdicts, pieces: list[int], position: int
) -> tuple[Result | _Refusal | NotInPiecesError, dict[tuple[object, str], _Asked]]:
    share = Share(verdicts)
    try:
        return work(pieces[position], share), share.asked
    except RegularsError as error:
        return _Refusal(error.message, type(error)), share.asked
    except NotInPiecesError as error:
        return error, {}


def _verdict(decide: Callable[[pl.DataFrame], Verdict], evidence: pl.DataFrame) -> Verdict | _Refusal:
    try:
        return decide(evidence)
    except RegularsError as error:
        return _Refusal(error.message, type(error))


def _pooled(asked: list[dict[tuple[object, str], _Asked]]) -> Verdicts:
    by_question = defaultdict(list)
    for questions in asked:
        for key, each in questions.items():
            by_question[key].append(each)
    return {
        key: _verdict(found[0].decide, pl.concat([each.evidence for each in found], how="diagonal_relaxed"))
        for key, found in by_question.items()
    }


def _is_overruled(asked: Mapping[tuple[object, str], _Asked], verdicts: Verdicts) -> bool:
    return any(
        each.taken != verdicts[key] and not each.only_for_notes and not isinstance(verdicts[key], _Refusal)
        for key, each in asked.items()
    )
