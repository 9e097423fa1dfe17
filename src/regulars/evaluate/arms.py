"""Validates the name and the arms of a new experiment."""

import re
from collections.abc import Mapping, Sequence

from regulars.errors import RegularsError, require_choice
from regulars.recommend.methods import NAMES
from regulars.store.database.experiments import HOLD_OUT

MIN_SHARE = 0.01
_ROUNDING = 0.0101  # three arms of 0.33


def validate_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .-]{0,59}", name.strip()):
        raise RegularsError(
            "An experiment's name has up to 60 letters, digits, spaces, dots and hyphens, "
            "and begins with a letter or a digit."
        )
    return name.strip()


def arm_shares(arms: Sequence[str] | Mapping[str, float | None]) -> dict[str, float]:
    """Each arm's share of the traffic, summing to 1. Arms without a share split the remainder equally."""
    names = [arms] if isinstance(arms, str) else list(arms)
    for name in names:
        require_choice("arm", name, [*NAMES, HOLD_OUT])
    require_distinct(names)
    if len(names) < 2:
        raise RegularsError(f"An experiment needs two arms or more, such as auto and {HOLD_OUT}.")
    given = (
        {arm: share for arm, share in arms.items() if share is not None} if isinstance(arms, Mapping) else {}
    )
    for name, share in given.items():
        if not (isinstance(share, int | float) and MIN_SHARE <= share < 1):
            raise RegularsError(
                f"The share of {name} is {share!r}. Give one from {MIN_SHARE} to below 1: 0.1 is 10%."
            )
    taken, others = sum(given.values()), len(names) - len(given)
    if not others:
        if abs(taken - 1) > _ROUNDING:
            raise RegularsError(f"The shares add up to {taken:g}. Make them add up to 1.")
        return {name: given[name] / taken for name in names}
    rest = round((1 - taken) / others, 12)
    if rest < MIN_SHARE:
        raise RegularsError(f"The shares add up to {taken:g}. Lower them, to leave some for the other arms.")
    return {name: given.get(name, rest) for name in names}


def require_distinct(names: Sequence[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise RegularsError(f"The arm {name!r} is named twice. Name each arm once.")
