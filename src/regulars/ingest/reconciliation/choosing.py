"""Chooses the reading under which most orders agree with their totals, and finds whether prices hold the tax."""

from dataclasses import dataclass, replace
from itertools import product

import polars as pl

from regulars.ingest.mapping.plan import Plan
from regulars.ingest.mapping.side_columns import UNSURE_TOTALS
from regulars.ingest.normalize.amounts import stated_tax_included
from regulars.ingest.normalize.readings import LISTED_TOTAL, PRICE_OF_LINE, field_of, with_readings
from regulars.ingest.reconciliation.candidates import Readings, doubtful_price, has_totals, open_readings
from regulars.ingest.reconciliation.checks import check_orders
from regulars.reference.tax_rates import HIGHEST_RATE, is_round_rate
from regulars.reference.words import fold

_REMEMBERED = ("unit_price", "line_total", "discount", "order_discount", "stated_discount")
_TAXES = {"tax", "order_tax"}
_UNCHECKED = pl.DataFrame(schema=dict.fromkeys(("agrees", "fits", "fails"), pl.Boolean))


@dataclass(frozen=True)
class Trial:
    readings: Readings
    orders: pl.DataFrame  # as `check_orders` gives them

    @property
    def fitting(self) -> int:
        return int(self.orders["fits"].sum())

    @property
    def failing(self) -> int:
        return int(self.orders["fails"].sum())

    def way(self, name: str) -> str:
        return self.readings.get(name, name)

    def beats(self, usual: "Trial") -> bool:
        """A few orders agree under any reading by chance, so it must explain many of those whose money it changes."""
        changed = (self.orders["goods"] - usual.orders["goods"]).abs() > 0.01
        gained = int(self.orders["fits"].filter(changed).sum()) - int(
            usual.orders["fits"].filter(changed).sum()
        )
        is_needed = 2 * usual.orders["fails"].filter(changed).sum() > changed.sum() and gained > 0
        fewest = 1 if changed.any() else 2
        is_better = self.fitting - usual.fitting >= fewest and self.failing <= usual.failing
        return is_better and (2 * gained >= changed.sum() or is_needed)


def try_readings(plan: Plan, rows: pl.DataFrame) -> list[Trial]:
    """The usual reading comes first. Without totals, it is the only one."""
    questions = open_readings(plan, rows)
    combined = ({k: v for part in parts for k, v in part.items()} for parts in product(*questions))
    distinct = [dict(items) for items in dict.fromkeys(tuple(readings.items()) for readings in combined)]
    if doubtful_price(plan) and not (has_totals(plan) or plan.rows_are_orders or plan.fields & _TAXES):
        return [Trial(distinct[0], _UNCHECKED)]
    trials = [
        Trial(readings, check_orders(rows, replace(plan, readings=readings)))
        for readings in (distinct if has_totals(plan) else distinct[:1])
    ]
    is_unsure = fold(plan.side_columns.get("stated_total", "")) in UNSURE_TOTALS
    if is_unsure and "stated_total" in rows and 2 * max(t.fitting for t in trials) < trials[0].orders.height:
        return try_readings(plan, rows.drop("stated_total"))  # such a header may be anything's
    if doubtful_price(plan) is None:  # only exact totals overrule a header such as "Unit price"
        trials[1:] = [
            t for t in trials[1:] if t.way("unit_price") != PRICE_OF_LINE or t.orders["agrees"].any()
        ]
    return trials


def with_best_reading(plan: Plan, trials: list[Trial]) -> Plan:
    usual = trials[0]
    best = max((trial for trial in trials[1:] if trial.beats(usual)), key=lambda t: t.fitting, default=usual)

    def rivals(name: str) -> set[str]:
        """The fields that the column could hold as well."""
        return {field_of(trial.way(name)) for trial in trials if trial.fitting >= best.fitting}

    shown = {
        name: best.way(name)
        for name in _REMEMBERED
        if best.way(name) != name or (len({t.way(name) for t in trials}) > 1 and len(rivals(name)) == 1)
        if name in best.readings
    }
    return replace(
        plan,
        readings=best.readings,
        possible_fields={name: rivals(name) for name in ("line_total", "discount") if best.fitting},
    ).with_choices(readings=plan.choices.readings | shown)


def with_place_of_tax(plan: Plan, rows: pl.DataFrame, checked: pl.DataFrame) -> Plan:
    """An order whose own total does not show whether its prices hold the tax goes the way of most."""
    read = with_readings(rows, plan)
    if stated_tax_included(plan) is not None or _TAXES.isdisjoint(read.columns):
        return plan
    goods = pl.col("goods")
    tax = pl.col("order_tax")
    shipping = pl.col("order_shipping") + pl.col("flat_rate")
    orders = checked.filter(tax > 0, goods > 0)
    extra = pl.col("order_total") - goods - pl.col("stated_tip") - pl.col("stated_duty")

    def adds(*amounts: pl.Expr | int) -> pl.Expr:
        return pl.any_horizontal(
            (extra - amount).abs() <= pl.col("slack") + 0.0101 for amount in amounts
        ).fill_null(False)

    on_top, within = (is_round_rate(tax, net, 0.0101) for net in (goods, goods - tax))
    added, included = adds(shipping + tax) | (adds(tax) & ~adds(shipping)), adds(shipping, 0)
    if LISTED_TOTAL in read and "order_total" not in read:
        included = within & ~on_top
    elif "order_total" not in plan.fields:  # a bare "Total" may also be the one before tax
        included &= ~on_top | ((shipping > 0) & adds(shipping))
    included &= ~added & (tax <= HIGHEST_RATE * (goods + shipping))
    counts = orders.select(added=added.sum(), included=included.sum()).row(0)
    is_shown = 2 * sum(counts) > orders.height or ("order_total" in plan.fields and sum(counts) > 0)
    shown = counts[1] > counts[0] if is_shown else plan.choices.tax_in_prices
    return replace(plan, tax_in_prices=shown).with_choices(tax_in_prices=shown)
