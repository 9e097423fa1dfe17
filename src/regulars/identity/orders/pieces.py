"""Tells an order that was cut across two files from one that was edited between them.

An export that is cut by rows can split only its first and its last order, so each has at most two such cases.
"""

from collections import Counter
from typing import Literal, NamedTuple

Line = tuple[object, object, object]  # product, quantity and amount before discounts
# "units" is doubtful too: the file has a row for each unit, and equal rows meet at the cut.
Verdict = Literal["edited", "cut", "doubtful", "units"]


class Piece(NamedTuple):
    lines: list[Line]  # in the order of their file
    starts: bool  # it has its file's first row
    ends: bool

    @property
    def products(self) -> set[object]:
        return {line[0] for line in self.lines}


def judge(later: Piece, earlier: Piece, *, files_overlap: bool, has_a_row_per_unit: bool) -> Verdict:
    """`later` is the copy that would win. `files_overlap`: the two files also share other orders."""
    are_whole_files = all((later.starts, later.ends, earlier.starts, earlier.ends))
    touch = not files_overlap and ((later.starts and earlier.ends) or (later.ends and earlier.starts))
    meeting = (earlier.lines[-1], later.lines[0]) if later.starts else (later.lines[-1], earlier.lines[0])
    if touch and has_a_row_per_unit and meeting[0] == meeting[1] and not are_whole_files:
        return "units"
    if later.products.isdisjoint(earlier.products):
        if not touch:
            return "edited"
        is_renamed = [line[1:] for line in later.lines] == [line[1:] for line in earlier.lines]
        return "doubtful" if are_whole_files or is_renamed else "cut"
    if are_whole_files or not Counter(earlier.lines) - Counter(later.lines):
        return "edited"
    if (later.starts and _overlap(earlier.lines, later.lines)) or (
        later.ends and not earlier.ends and _overlap(earlier.lines[::-1], later.lines[::-1])
    ):
        return "doubtful"
    is_nested = later.products <= earlier.products or earlier.products <= later.products
    shrank_and_changed = len(later.lines) < len(earlier.lines) and set(later.lines).isdisjoint(earlier.lines)
    return "doubtful" if touch and (shrank_and_changed or not is_nested) else "edited"


def _overlap(first: list[Line], second: list[Line]) -> bool:
    """Whether `second` begins with the last lines of `first`, but not with all of them."""
    return any(
        first[at:] == second[: len(first) - at] for at in range(1, len(first)) if first[at] == second[0]
    )
