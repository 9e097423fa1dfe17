"""Validates the name and the arms of a new experiment."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

from regulars.errors import NotFoundError, RegularsError, require_choice
from regulars.recommend.methods import NAMES
from regulars.store.database.storefront.experiments import HOLD_OUT, Treatment
from regulars.store.database.storefront.merchandising import Rule

MIN_SHARE = 0.01
_SWITCH = re.compile(r"(?:^| )with(out)? ")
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
        _method_and_switches(name)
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


def rule_treatments(
    arms: Iterable[str], find_rule: Callable[[str], Rule], own_method: str
) -> dict[str, Treatment]:
    """Of the arms that switch merchandising rules, such as `auto with Good margins without New in`."""
    treatments, shown = {}, dict[object, str]()
    for arm in arms:
        method, text = _method_and_switches(arm)
        switches = dict(_switches(text, find_rule))
        if switches:
            on, off = (
                tuple(rule.name for rule in switches if switches[rule] is wanted) for wanted in (True, False)
            )
            treatments[arm] = Treatment(method or None, on, off)
        changed = frozenset(rule.name for rule in switches if rule.on != switches[rule])
        if (same := shown.setdefault((method or own_method, changed), arm)) != arm:
            raise RegularsError(
                f"The arms {same!r} and {arm!r} would get the same lists. Compare `with RULE` and `without RULE`."
            )
    return treatments


def _method_and_switches(arm: str) -> tuple[str, str]:
    start = found.start() if (found := _SWITCH.search(arm)) else len(arm)
    method, switches = arm[:start], arm[start:]
    if method or not switches:
        require_choice("arm", method, NAMES if switches else [*NAMES, HOLD_OUT])
    return method, switches


def _switches(text: str, find_rule: Callable[[str], Rule]) -> list[tuple[Rule, bool]]:
    """A rule's own name may hold "with", so the longest name that exists is taken."""
    if not text:
        return []
    first, *later = _SWITCH.finditer(text)
    *longer, shortest = [len(text), *(found.start() for found in reversed(later))]
    for end in longer:
        with suppress(NotFoundError):
            return [(find_rule(text[first.end() : end]), not first[1]), *_switches(text[end:], find_rule)]
    rule = find_rule(text[first.end() : shortest])
    return [(rule, not first[1]), *_switches(text[shortest:], find_rule)]


def require_distinct(names: Sequence[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise RegularsError(f"The arm {name!r} is named twice. Name each arm once.")
