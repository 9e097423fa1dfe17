"""The readings that an export's headers and the shape of its values leave open."""

import re

import polars as pl

from regulars.ingest.mapping.plan import Plan
from regulars.ingest.mapping.side_columns import STATED_FIGURES
from regulars.ingest.normalize.readings import (
    BEFORE_DISCOUNT,
    LISTED_TOTAL,
    PERCENT,
    PRICE_OF_LINE,
    UNIT_DISCOUNT,
    UNUSED,
    summed,
)
from regulars.reference.tax_rates import HIGHEST_RATE
from regulars.reference.words import fold

Readings = dict[str, str]  # by column
Alternatives = list[Readings]  # that exclude each other; the first holds unless the totals speak against it

_TOTALS = {"order_total", "order_subtotal", "stated_total", "stated_subtotal"}
_SAYS_EACH = re.compile("unit|each|per|einzel|stuck|单价")
_SAYS_SUM = re.compile("total|line|row|sum|gesamt|sales|revenue|umsatz|extended|paid|spend|net|总|额|计")
_EXCEPTIONS = 0.02  # the share of orders that may break a pattern


def has_totals(plan: Plan) -> bool:
    """Whether the export may state its money twice."""
    return len(plan.fields & {*_TOTALS, "unit_price", "line_total"}) > 1


def needs_sample(plan: Plan) -> bool:
    has_parts = "order_total" in plan.fields or plan.rows_are_orders
    return has_totals(plan) or doubtful_price(plan) is not None or (has_parts and not plan.preset)


def open_readings(plan: Plan, rows: pl.DataFrame) -> list[Alternatives]:
    """One list for each question. What earlier files of the layout showed comes first."""
    if plan.preset:
        return []
    shape = _Shape(rows.drop(name for name in STATED_FIGURES if name in rows and not (rows[name] != 0).any()))
    if plan.rows_are_orders or not shape.has("unit_price", "line_total"):
        return [[_figures_of_unpriced_orders(plan, shape)]]
    questions = [_prices(plan, shape)]
    if has_totals(plan):
        questions += [
            _totals(plan, shape),
            _discounts(plan, shape),
            _taxes(plan, shape),
            [_shipping(plan, shape)],
        ]
    known = plan.choices.readings.items()
    return [sorted(found, key=lambda r: not (r and r.items() <= known)) for found in questions if found]


class _Shape:
    def __init__(self, rows: pl.DataFrame) -> None:
        self.rows = rows
        self.has_units = "quantity" in rows and bool((rows["quantity"].abs() != 1).any())

    @property
    def has_line_discount(self) -> bool:
        return self.has("discount", "discount_rate", "stated_discount")

    def has(self, *names: str) -> bool:
        return any(name in self.rows for name in names)

    @property
    def gross(self) -> pl.Expr:
        if self.has("line_total"):
            return pl.col("line_total")
        return pl.col("unit_price") * (pl.col("quantity") if self.has("quantity") else 1)

    def share(self, holds: pl.Expr) -> float:
        """Of the rows for which it is known."""
        return float(self.rows.select(holds.mean()).item() or 0)

    def varies(self, name: str, *, zero_is_blank: bool = True) -> bool:
        """Whether an order's lines have different values, so that the column cannot be the order's."""
        rows = self.rows.filter((pl.col(name) != 0) if zero_is_blank else pl.col(name).is_not_null())
        orders = rows.group_by("order_key", pl.col(name) < 0).agg(pl.len(), values=pl.n_unique(name))
        return (
            orders.filter(pl.col("values") > 1).height > _EXCEPTIONS * orders.filter(pl.col("len") > 1).height
        )

    def is_written_once(self, name: str) -> bool:
        """Whether it is on each order's first row, and blank on the further ones."""
        is_first = pl.col("order_key").is_first_distinct()
        return self.share(is_first) < 1 and self.share(is_first == pl.col(name).is_not_null()) == 1

    def of_order(self, name: str, field: str) -> str:
        return summed(field) if self.varies(name) else field

    def follows_quantity(self, name: str) -> bool | None:
        """Whether a product's money grows with its quantity, or stays the same. None if its products do not tell."""
        units, money = pl.col("quantity").abs(), pl.col(name).abs()
        sales = (
            self.rows.filter(units > 0, money > 0).select("product_id", units, money).drop_nulls().unique()
        )
        sales = sales.filter(units.n_unique().over("product_id") > 1)
        grows, stays = (
            sales.filter(units.n_unique().over("product_id", value) > 1)["product_id"].n_unique()
            for value in ((money / units).round(2), money)
        )
        if max(grows, stays) <= max(2 * min(grows, stays), sales["product_id"].n_unique() / 2):
            return None
        return grows > stays


def doubtful_price(plan: Plan) -> str | None:
    """The only column of prices, if its header does not say whether it is of a unit or of a line."""
    names = plan.fields & {"unit_price", "line_total"}
    if len(names) != 1 or not plan.has_products or "quantity" not in plan.fields:
        return None
    [name] = names
    says = _SAYS_EACH if name == "unit_price" else _SAYS_SUM
    return name if plan.guessed(name) and not says.search(fold(plan.columns[name][0])) else None


def _prices(plan: Plan, shape: _Shape) -> Alternatives:
    name = "unit_price" if shape.has("unit_price") else "line_total"
    if not plan.guessed(name):
        return []
    found = [{name: name}]
    if shape.has_units:
        found.append({name: PRICE_OF_LINE if name == "unit_price" else "unit_price"})
        if name == doubtful_price(plan) and shape.follows_quantity(name) == (name == "unit_price"):
            found.reverse()
    return [*found, {name: BEFORE_DISCOUNT}] if name == "line_total" and shape.has_line_discount else found


def _totals(plan: Plan, shape: _Shape) -> Alternatives:
    """What the totals are of. Where one of these readings names `line_total`, it overrules that of `_prices`."""
    if (
        plan.vague_total
        and shape.has("stated_subtotal")
        and not shape.has("unit_price", "order_total", "stated_total")
    ):
        total = {"line_total": shape.of_order("line_total", "order_total")}
        ways = ["line_total"] if shape.varies("stated_subtotal") else ["order_subtotal", "line_total"]
        ways += [BEFORE_DISCOUNT] * shape.has_line_discount
        found = [total | {"stated_subtotal": way} for way in ways]
        holds_more = shape.share(pl.col("line_total").abs() >= pl.col("stated_subtotal").abs()) > 0.9
        return [*found, {}] if holds_more else [{}, *found]
    subtotal: Readings = {}
    if shape.has("stated_subtotal") and not shape.has("order_subtotal", "line_total"):
        subtotal = {"stated_subtotal": _as_total(shape, "stated_subtotal", "order_subtotal")[0]}
    if shape.has("order_total"):
        ways = ["order_total", summed("order_total")] if plan.guessed("order_total") else ["order_total"]
        found = [subtotal | {"order_total": way} for way in ways]
    elif shape.has("stated_total"):
        ways = _as_total(
            shape, "stated_total", "order_total", may_be_listed=LISTED_TOTAL not in subtotal.values()
        )
        found = [subtotal | {"stated_total": way} for way in ways]
        if plan.vague_total and _is_total_after_discount(shape):
            found.insert(0, {"line_total": UNUSED, "stated_total": "line_total"})
    else:
        found = [subtotal]
    if plan.guessed("line_total") and not shape.has("order_subtotal"):
        if not shape.has("order_total", "stated_total"):
            found.append({"line_total": shape.of_order("line_total", "order_total")})
        elif not shape.varies("line_total"):
            found.append(found[0] | {"line_total": "order_subtotal"})
    return found


def _is_total_after_discount(shape: _Shape) -> bool:
    """Whether each line's "Total" is its "Amount" less a discount for which the file has no column."""
    total, amount = pl.col("stated_total").abs(), pl.col("line_total").abs()
    is_lower = shape.share((total <= amount).fill_null(False)) == 1 and shape.share(total < amount) > 0
    return is_lower and not shape.has(
        "unit_price", "discount", "discount_rate", "order_discount", "stated_discount"
    )


def _as_total(shape: _Shape, name: str, field: str, *, may_be_listed: bool = True) -> list[str]:
    if (
        may_be_listed
        and shape.share((pl.col(name).abs() - shape.gross.abs()).abs() < 0.011) >= 1 - _EXCEPTIONS
    ):
        return [LISTED_TOTAL]
    return [summed(field)] if shape.varies(name) else [field, summed(field)]


def _discounts(plan: Plan, shape: _Shape) -> Alternatives:
    present = [name for name in ("discount", "order_discount", "discount_rate") if shape.has(name)]
    name = present[0] if present else "stated_discount"
    if not shape.has(name) or not shape.share(pl.col(name) != 0) or name == "discount_rate":
        return []
    if present and not plan.guessed(name):
        return []
    largest, varies = shape.rows.select(pl.col(name).abs().max()).item(), shape.varies(name)
    possible = {
        name if present else UNUSED: not (name == "order_discount" and varies),
        **({} if name == "discount" else {"discount": True}),
        **({} if "order_discount" in present else {"order_discount": not varies}),
        "discount_rate": largest <= 1 and "discount_rate" not in present,
        PERCENT: largest <= 100 and "discount_rate" not in present,
        UNIT_DISCOUNT: shape.has_units and shape.has("unit_price"),
    }
    ways = [way for way, holds in possible.items() if holds]
    if name == "discount" and "order_discount" in ways and shape.is_written_once(name):
        ways.insert(0, "order_discount")
    # The prices may be after the discount already.
    return [{name: way} for way in dict.fromkeys([*ways, *([UNUSED] if shape.has("order_total") else [])])]


def _taxes(plan: Plan, shape: _Shape) -> Alternatives:
    name = "tax" if shape.has("tax") else "stated_tax"
    if not shape.has(name) or shape.has("order_tax") or (name == "tax" and not plan.guessed(name)):
        return []
    taxed = shape.rows.filter(pl.col(name) != 0).select("order_key", tax=name, gross=shape.gross)
    kinds = taxed["tax"].n_unique()
    is_rate = (
        0 < 2 * kinds < taxed["gross"].n_unique()
        and kinds <= 4
        and (taxed["tax"] <= 100 * HIGHEST_RATE).all()
    )
    if is_rate and plan.choices.tax_included is None:
        return [{name: way} for way in (UNUSED, "order_tax", "tax")]
    if shape.varies(name, zero_is_blank=False) or not shape.has(
        "order_total", "stated_total", "stated_subtotal"
    ):
        return [{name: "tax"}]
    is_taxed = pl.col("order_key").is_in(taxed["order_key"].implode())
    spans_lines = shape.share(is_taxed & (shape.gross.n_unique().over("order_key") > 1))
    return [{name: way} for way in (("order_tax", "tax") if spans_lines else ("tax", "order_tax"))]


def _shipping(plan: Plan, shape: _Shape) -> Readings:
    name = "order_shipping" if shape.has("order_shipping") else "stated_shipping"
    if not shape.has(name) or name in plan.choices.map or "order_id" not in plan.fields:
        return {name: "order_shipping"}
    return {name: shape.of_order(name, "order_shipping")}


def _figures_of_unpriced_orders(plan: Plan, shape: _Shape) -> Readings:
    """Nothing checks these, but a total is known to hold the shipping and the tax."""
    if (
        "order_id" in plan.fields
        and plan.guessed("order_total")
        and plan.has_products
        and shape.varies("order_total")
    ):
        return {"order_total": "line_total"}
    is_stated = {
        "total": plan.rows_are_orders,
        "subtotal": False,
        "tax": shape.has("tax"),
        "shipping": False,
        "discount": shape.has("discount"),
    }
    return {
        f"stated_{part}": shape.of_order(f"stated_{part}", f"order_{part}")
        if "order_id" in plan.fields
        else f"order_{part}"
        for part, stated in is_stated.items()
        if shape.has(f"stated_{part}") and not (stated or shape.has(f"order_{part}"))
    }
