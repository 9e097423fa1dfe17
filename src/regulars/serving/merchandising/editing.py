"""Checks, saves, lists and previews rules."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from regulars.conditions.parsing import parse
from regulars.errors import RegularsError, did_you_mean, require_choice
from regulars.messages import NoInterface, Option
from regulars.pipeline.snapshot import Snapshot
from regulars.recommend.lists import ListRequest
from regulars.reference.countries import country_code
from regulars.serving.service import RecommendationService, service_of
from regulars.store.database.storefront.merchandising import (
    ACTIONS,
    BOOST,
    HOME,
    PIN,
    PLACEMENTS,
    PRODUCT,
    RESERVE,
    Rule,
    RuleStore,
    rule_key,
)

LONGEST_NAME = 80
PLACES, FACTOR, SHARE = 3, 3.0, 0.1  # unless the rule says otherwise
MOST_PLACES, MOST_FACTOR = 1_000, 1_000_000
_ONLY_FOR = {"goes_with": PIN, "places": PIN, "factor": BOOST, "share": RESERVE}
_LISTS = ("products", "goes_with", "placements", "countries")
_LISTING = {
    **dict.fromkeys(("rule", "state", "action"), pl.String()),
    "matches": pl.Int64(),
    **dict.fromkeys(("description", "where"), pl.String()),
    **dict.fromkeys(_LISTS, pl.List(pl.String)),
    "places": pl.Int64(),
    **dict.fromkeys(("factor", "share"), pl.Float64()),
    **dict.fromkeys(("since", "until"), pl.Date()),
    "on": pl.Boolean(),
    "problem": pl.String(),
}


@dataclass(frozen=True)
class RulePreview:
    """The `products` that a rule means, and one list `before` and `after` it. The other rules hold in both."""

    rule: Rule
    products: pl.DataFrame
    before: pl.DataFrame
    after: pl.DataFrame
    placement: str
    country: str | None


def set_rule(snapshot: Snapshot, name: str, changes: Mapping[str, Any]) -> None:
    RuleStore(snapshot.folder.manifest).save(_changed(service_of(snapshot), name, changes), name)


def remove_rule(snapshot: Snapshot, name: str) -> None:
    RuleStore(snapshot.folder.manifest).remove(service_of(snapshot).merchandising.require(name).name)


def rule_table(snapshot: Snapshot) -> pl.DataFrame:
    service = service_of(snapshot)
    today, rows = service.today(), []
    for rule in service.merchandising.rules:
        row = asdict(rule) | {"rule": rule.name, "state": _state(rule, today), "description": described(rule)}
        row |= {name: date.fromisoformat(row[name]) if row[name] else None for name in ("since", "until")}
        try:
            row["matches"] = len(service.resolver.products(rule, today))
        except RegularsError as error:
            row["problem"] = NoInterface().render(error)
        rows.append(row | {"where": rule.where or None})
    return pl.DataFrame({name: [row.get(name) for row in rows] for name in _LISTING}, _LISTING)


def products_meeting(snapshot: Snapshot, where: str | None) -> pl.DataFrame:
    service = service_of(snapshot)
    table = service.resolver.table(service.today())
    return table if where is None else table[np.sort(service.resolver.meeting(where, service.today()))]


def preview_rule(
    snapshot: Snapshot, name: str, changes: Mapping[str, Any], customer: str | None
) -> RulePreview:
    """The list is one to which the rule applies, as if it were on and its days had come."""
    service = service_of(snapshot)
    rule, today = _changed(service, name, changes), service.today()
    placement = next(iter(rule.placements), PRODUCT if rule.goes_with else HOME)
    country, key = next(iter(rule.countries), None), rule_key(name)
    in_force = service.merchandising.in_force(placement, today, (), (key,))
    others = {rule_key(found.rule.name): found.rule for found in in_force.rules} if in_force else {}
    in_order = dict.fromkeys([*(rule_key(saved.name) for saved in service.merchandising.rules), key])

    def listed(rules: Mapping[str, Rule]) -> pl.DataFrame:
        rule_set = service.resolver.rule_set((rules[key] for key in in_order if key in rules), today)
        return service.for_one(
            customer, rule.goes_with[:1], ListRequest(country=country, rules=rule_set), None
        )

    products = service.resolver.table(today)[service.resolver.products(rule, today)]
    return RulePreview(rule, products, listed(others), listed(others | {key: rule}), placement, country)


def described(rule: Rule) -> str:
    what = f"products where {rule.where}" if rule.where else ", ".join(rule.products)
    parts = [
        f"reserve {100 * (rule.share or 0):g}% of the places for" if rule.action == RESERVE else rule.action,
        rule.places and f"up to {rule.places} of",
        what,
        rule.factor and f"by {rule.factor:g} times",
        rule.goes_with and f"beside {', '.join(rule.goes_with)}",
        rule.placements and f"on {', '.join(rule.placements)}",
        rule.countries and f"in {', '.join(rule.countries)}",
        rule.since and f"from {rule.since}",
        rule.until and f"until {rule.until}",
    ]
    return " ".join(str(part) for part in parts if part)


def _state(rule: Rule, today: date) -> str:
    if not rule.on or rule.holds_on(today):
        return "on" if rule.on else "off"
    return "scheduled" if rule.since > today.isoformat() else "ended"


def _changed(service: RecommendationService, name: str, changes: Mapping[str, Any]) -> Rule:
    """The saved rule, or a new one, with the changes that are not None."""
    changes, saved = dict(changes), service.merchandising.find(name)
    if (new_name := changes.pop("rename", None)) is not None:
        saved, name = service.merchandising.require(name), new_name
        if service.merchandising.find(name) not in (None, saved):
            raise RegularsError("There is a rule of that name already. Choose another name.")
    name = name.strip()
    if not (0 < len(name) <= LONGEST_NAME and name.replace("\u200d", "").replace("\xa0", "").isprintable()):
        raise RegularsError(f"A rule needs a name of 1 to {LONGEST_NAME} characters, on one line.")
    for option in changes:
        require_choice("option", option, [field.name for field in fields(Rule)][1:])
    given = {option: _plain(option, value) for option, value in changes.items() if value is not None}
    if not saved and "action" not in given:
        raise RegularsError("Say what the new rule does: ", Option("action", *ACTIONS), ".")
    if given.get("where") and given.get("products"):
        raise RegularsError("Choose products by ", Option("where"), " or by hand, not both.")
    rule = saved or Rule(name, given["action"])
    action = given.get("action", rule.action)
    require_choice("action", action, ACTIONS)
    for option, only in _ONLY_FOR.items():
        if action != only:
            if given.get(option):
                raise RegularsError(Option(option), f" is only for the action {only}.")
            given[option] = () if option in _LISTS else None
    if given.get("where") or given.get("products"):
        given = {"where": "", "products": ()} | given
    rule = _with_defaults(replace(rule, name=name, **given))
    _check(rule)
    for code in (*given.get("products", ()), *given.get("goes_with", ())):
        service.id_map.require_merchandise(code)
    if given.get("where"):
        service.resolver.meeting(rule.where, service.today())
        if not saved or saved.where != rule.where:
            _check_spelling(rule.where, service.resolver.table(service.today()))
    return rule


def _plain(option: str, value: Any) -> Any:
    """As it is stored. An empty text or list clears a field."""
    if option in _LISTS:
        values: Iterable[Any] = [value] if isinstance(value, str | int) else value
        texts = filter(None, (str(text).strip() for text in values))
        tidied = {"countries": country_code, "placements": str.lower}.get(option, str)
        return tuple(dict.fromkeys(map(tidied, texts)))
    if option in ("since", "until") and value:
        try:
            return f"{value if isinstance(value, date) else date.fromisoformat(value.strip()):%F}".zfill(10)
        except (ValueError, AttributeError):
            raise RegularsError(f"{value!r} is not a day such as '2024-01-31'.") from None
    if option in ("places", "factor", "share") and not isinstance(value, int | float):
        raise RegularsError("Give ", Option(option), " a number.")
    return bool(value) if option == "on" else value.strip() if isinstance(value, str) else value


def _with_defaults(rule: Rule) -> Rule:
    if rule.action == PIN and not rule.places:
        return replace(rule, places=PLACES if rule.where else None)
    if rule.action == BOOST and rule.factor is None:
        return replace(rule, factor=FACTOR)
    if rule.action == RESERVE:
        where = rule.where or ("" if rule.products else "is_new")
        return replace(rule, where=where, share=SHARE if rule.share is None else rule.share)
    return rule


def _check(rule: Rule) -> None:
    if not (rule.where or rule.products):
        raise RegularsError("Say which products: give ", Option("where"), ", or pick some by hand.")
    for placement in rule.placements:
        require_choice("placement", placement, PLACEMENTS)
    if rule.places is not None and not (isinstance(rule.places, int) and 1 <= rule.places <= MOST_PLACES):
        raise RegularsError("Give ", Option("places"), f" a whole number from 1 to {MOST_PLACES:,}.")
    if rule.factor is not None and not 1 / MOST_FACTOR <= rule.factor <= MOST_FACTOR:
        raise RegularsError("Give ", Option("factor"), f" a number above 0 and up to {MOST_FACTOR:,}.")
    if rule.share is not None and not 0.001 <= rule.share <= 1:
        raise RegularsError("Give ", Option("share"), " a share from 0.001 to 1, such as 0.1.")
    if rule.until and rule.until < rule.since:
        raise RegularsError(f"The rule would end on {rule.until}, before it begins on {rule.since}.")


def _check_spelling(where: str, table: pl.DataFrame) -> None:
    """A mistyped category or brand would quietly match nothing."""
    for node in parse(where).walk():
        if node.kind in ("=", "<>", "in") and (column := node.operands[0].name) in ("category", "brand"):
            known = table[column].drop_nulls().unique().to_list()
            for text in (other.value for other in node.operands[1:]):
                if isinstance(text, str) and text not in known:
                    raise RegularsError(
                        f"No product has the {column} {text[:60]!r}.{did_you_mean(text, known)}"
                    )
