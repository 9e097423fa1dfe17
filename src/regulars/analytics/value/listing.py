"""The table of `regulars value`, and the notes that go with it."""

import math
from datetime import date

import polars as pl

from regulars.analytics.line_filter import LineFilter, condition_version
from regulars.analytics.lines import attribute, stored_attribute
from regulars.analytics.periods import calendar_of, checked_days
from regulars.analytics.sales import sales
from regulars.analytics.value.estimates import estimates
from regulars.analytics.value.model import ValueModel
from regulars.analytics.value.tallies import Tallies, first_order_keys, purchase_days
from regulars.days import Day, month_number, month_of, month_text
from regulars.errors import RegularsError, require_choice
from regulars.history.history import History, Shard
from regulars.messages import Hint, Message, Option, counted, some_of
from regulars.pipeline.snapshot import Snapshot
from regulars.reference.attributes import DISCOUNT_CODE, attribute_name
from regulars.reference.money_text import Money

BREAKDOWNS = (
    "cohort",
    "first_product",
    "first_category",
    "country",
    "channel",
    "first_discount_code",
    "total",
)
_NEARLY_ALL = 0.995


def model_of(snapshot: Snapshot) -> ValueModel:
    return snapshot.cached("value model", lambda: ValueModel.of(snapshot.history, calendar_of(snapshot)))


def customer_value(
    snapshot: Snapshot,
    by: str = "cohort",
    *,
    since: Day = None,
    until: Day = None,
    where: str | None = None,
    margin: float | None = None,
    acquisition_cost: float | None = None,
) -> pl.DataFrame:
    """`since`, `until` and `where` choose customers by their first order."""
    if margin is not None and not 0 < margin <= 1:
        raise RegularsError(
            "Give ", Option("margin"), " as a share of revenue above 0 and up to 1, such as 0.4."
        )
    if acquisition_cost is not None and not 0 <= acquisition_cost < math.inf:
        raise RegularsError("Give ", Option("acquisition_cost"), " as an amount of 0 or more.")
    history, by = snapshot.history, attribute_name(by)
    key, (first, last) = _key(history, by), checked_days(since, until)
    model, are_cohorts = model_of(snapshot), by == "cohort"

    def tallies() -> Tallies:
        if by in ("cohort", "total") and (first, last, where) == (None, None, None):
            return (
                model.cohorts if are_cohorts else model.cohorts.merged(month_number(model.counted_from), key)
            )
        start = first or (date.min if are_cohorts else model.counted_from)
        chosen = None if where is None else LineFilter.of(snapshot, where)
        return _tallies(history, model, key, chosen, pl.col("first_day").is_between(start, last or date.max))

    groups = snapshot.cached(("value", by), tallies, (first, last, condition_version(snapshot, where)))
    table = estimates(groups, model, are_cohorts=are_cohorts, margin=margin, cost=acquisition_cost)
    if are_cohorts:
        not_all_new = (pl.col("key") < month_number(model.new_from)).alias("not_all_new")
        return table.select(month_text("key").alias(by), not_all_new, pl.exclude("key"))
    table = table.sort("customers", "key", descending=[True, False], nulls_last=True)
    if by == "first_product":
        names = table.select(product="key").select(
            first_product=history.products.of_product("product_id"),
            product_name=history.products.of_product("product_name"),
        )
        return names.hstack(table.drop("key"))
    return table.rename({"key": f"own_{by}" if by in table else by})


def _key(history: History, by: str) -> pl.Expr:
    keys = {
        "cohort": month_of("ordered_at"),
        "first_product": pl.col("product"),
        "first_category": history.products.of_product("category"),
        "country": pl.col("country"),
        "channel": pl.col("channel").cast(pl.String),
        "first_discount_code": attribute(DISCOUNT_CODE),
        "total": pl.lit("all"),
    }
    if by not in keys and (stored := stored_attribute(history, by)):
        return attribute(stored)
    require_choice("breakdown", by, [*BREAKDOWNS, *history.attributes])
    return keys[by]


def _tallies(
    history: History, model: ValueModel, key: pl.Expr, where: LineFilter | None, began: pl.Expr
) -> Tallies:
    cost, calendar, outsized = history.products.line_cost(), model.calendar, model.outsized

    def tally(shard: Shard) -> Tallies:
        days = purchase_days(shard, cost, calendar.first, calendar.last).filter(began)
        return Tallies.of(
            days.join(first_order_keys(shard, key, where), on="customer_id"), calendar.last, outsized
        )

    return Tallies.added(history.map(tally))


def value_notes(snapshot: Snapshot, *, since: bool, margin: bool) -> list[Message]:
    """What a reader of the shop's values has to know. The flags say which options were given."""
    model, notes = model_of(snapshot), []
    sums = model.cohorts.bins.sum().row(0, named=True)
    if model.new_from > model.calendar.first:
        older = (
            f"The shop seems older than its data: many buyers first seen before {model.new_from:%B %Y} "
            "had probably bought before."
        )
        left_out = Message(
            " They count only in their own cohorts.",
            Hint(" To count them everywhere, use ", Option("since", str(model.calendar.first)), "."),
        )
        notes.append(Message(older, "" if since or model.counted_from < model.new_from else left_out))
    guests, revenue = sales(snapshot).select("guest_revenue", "net_revenue").sum().row(0)
    if revenue > 0 and (guest_share := min(guests / revenue, 1)) >= 1 - _NEARLY_ALL:
        notes.append(
            Message(f"Guests cannot be followed, and are left out. They bring {guest_share:.0%} of revenue.")
        )
    if count := sums["outsized"]:
        money = Money(snapshot.info.history.currency)
        notes.append(
            Message(
                f"{counted(count, 'order')} far above all others "
                f"{'counts' if count == 1 else 'count'} as {money(model.outsized.counted_as, 0)}, which leaves out "
                f"{money(sums['left_out'], 0)}."
            )
        )
    if gaps := model.calendar.gaps:
        named = some_of([f"from {gap.first} to {gap.last}" for gap in gaps], 3)
        notes.append(
            Message(
                f"There are no orders {named}. If an export is missing, earlier customers brought more than shown."
            )
        )
    if not margin and sums["costed"] < _NEARLY_ALL * sums["revenue"]:
        known = (
            f"Costs are known for {sums['costed'] / sums['revenue']:.0%} of revenue. Where a group has them for half "
            "or more, the rest is taken to earn the same margin."
            if sums["costed"]
            else "No costs are known, and revenue is more than you may pay for a customer."
        )
        notes.append(Message(known, Hint(" Give your own figure with ", Option("margin", 0.4), ".")))
    return notes
