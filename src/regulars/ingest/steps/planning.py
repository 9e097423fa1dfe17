"""The third step: groups the files into exports, and completes each export's plan."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate, chain

import polars as pl

from regulars.ingest.mapping.plan import Plan
from regulars.ingest.normalize.conversion import commonest_currency, count_currencies
from regulars.ingest.normalize.forgotten import Forgotten
from regulars.ingest.normalize.keys import (
    fill_within_orders,
    with_keys,
    with_numbers_from_above,
    with_orders_from_above,
    zero_is_a_guest,
)
from regulars.ingest.normalize.money_decisions import decide_discount, decide_rows_are_orders
from regulars.ingest.normalize.orders import (
    decide_products,
    identify,
    missing_field_notes,
    require_order_fields,
    with_full_names,
)
from regulars.ingest.normalize.split_exports import group_into_exports, shared_orders
from regulars.ingest.parsers.formats import extremes
from regulars.ingest.readers.table import POSITION
from regulars.ingest.reconciliation.candidates import needs_sample
from regulars.ingest.reconciliation.verdict import reconcile, sample_of_orders
from regulars.ingest.stats import Stats, as_strings, merge_stats
from regulars.ingest.steps.blocks import Block, each_of, sorted_by, stacked
from regulars.ingest.steps.scanning import ScannedFile
from regulars.ingest.steps.shop_state import ShopState
from regulars.ingest.steps.shuffle import BucketRows, Shuffle
from regulars.reference.charges import OrderCounts, charge_kinds, count_orders
from regulars.store.currencies import user_rates

_ID = pl.col("customer_id")


@dataclass(frozen=True)
class ExportFile:
    number: int
    plan: Plan
    notes: tuple[str, ...]
    left_out: pl.DataFrame
    positions: range  # of its lines in the export


@dataclass(frozen=True)
class PlannedExport:
    """Files that are read as one table, so that an order's own fields reach its lines in the next file."""

    files: list[ExportFile]
    plan: Plan
    notes: list[str]
    currencies: Counter[str]
    forgotten_ids: set[str]  # that the blocklist lacks
    rows: BucketRows  # as `identify` gives them

    @property
    def height(self) -> int:
        return self.files[-1].positions.stop


def plan_exports(
    files: list[ScannedFile], shop: ShopState, shuffle: Shuffle
) -> tuple[list[PlannedExport], str | None]:
    """Also gives the shop's currency."""

    def shared(indexes: list[int]) -> pl.DataFrame:
        compare = partial(_shared_orders, [files[index].rows for index in indexes])
        return pl.concat(shuffle.engine.map(compare, shuffle.buckets, "Comparing the files"))

    groups = group_into_exports([file.plan for file in files], shared)
    exports = _plan_largest_first([[files[index] for index in group] for group in groups], shop, shuffle)
    currency = shop.currency or _decide_currency(exports, shop, shuffle)
    # The settings' rates are in the shop's currency, which this import may be the first to name.
    rates = user_rates(shop.settings.model_copy(update={"currency": currency}), shop.imports)
    rates = replace(rates, given={**rates.given, **shop.given_rates})
    return [replace(e, plan=replace(e.plan, shop_currency=currency, rates=rates)) for e in exports], currency


def _shared_orders(files: list[BucketRows], bucket: int) -> pl.DataFrame:
    return shared_orders([rows(bucket) for rows in files])


def _plan_largest_first(
    groups: list[list[ScannedFile]], shop: ShopState, shuffle: Shuffle
) -> list[PlannedExport]:
    """What a large export shows of its layout's money also holds for the smaller ones."""
    exports, shown = {}, dict[str, dict[str, object]]()
    for at, files in sorted(enumerate(groups), key=lambda group: -sum(file.height for file in group[1])):
        plan = files[0].plan.with_choices(**shown.get(files[0].plan.layout, {}))
        exports[at] = _plan_export(plan, files, shop, shuffle)
        shown[plan.layout] = exports[at].plan.choices.model_dump(
            include={"readings", "tax_in_prices", "discount_is_money"}
        )
    return [exports[at] for at in sorted(exports)]


def _plan_export(first: Plan, files: list[ScannedFile], shop: ShopState, shuffle: Shuffle) -> PlannedExport:
    plan = replace(first, fields=frozenset().union(*(file.plan.fields for file in files)))
    require_order_fields(plan)
    stats, notes = reduce(merge_stats, (file.stats for file in files)), missing_field_notes(plan)
    starts = [0, *accumulate(file.height for file in files)]
    if "rows" in stats and (packed := stats["rows"]["count"].sum()) < starts[-1]:
        notes.append(
            f"{packed:,} rows of the file hold {starts[-1]:,} order lines, and the account counts each line."
        )
    rows = shuffle.cached(partial(_rows, plan, [file.rows for file in files], starts, shuffle))

    plan = decide_products(plan, stats["products"], partial(_charge_kinds, rows, shop, shuffle))
    plan, forgotten_ids = _decide_customers(plan, stats, rows, shop, shuffle)
    if plan.zero_is_a_guest:
        notes.append("The customer id 0 was taken to mean a guest.")
    identified = shuffle.cached(partial(_identified, plan, rows))

    plan = decide_rows_are_orders(plan, partial(_count_orders, identified, shuffle))
    is_doubtful = needs_sample(plan) and not shop.store
    if is_doubtful and (sample := _sample(identified, starts[-1], shuffle)) is not None:
        plan = reconcile(plan, sample, starts[-1])
    if plan.guessed("discount"):
        plan = decide_discount(plan, pl.concat(extremes(f.plan, f.stats, "discount") for f in files))
    listed = [
        ExportFile(
            file.number,
            replace(file.plan, choices=plan.choices),
            file.notes,
            file.left_out,
            range(start, start + file.height),
        )
        for file, start in zip(files, starts, strict=False)
    ]
    return PlannedExport(
        listed, plan, notes, sum((f.currencies for f in files), Counter[str]()), forgotten_ids, identified
    )


def _rows(
    plan: Plan, files: list[BucketRows], starts: list[int], shuffle: Shuffle, bucket: int
) -> pl.DataFrame:
    placed = [
        rows(bucket).with_columns(pl.col(POSITION) + start)
        for rows, start in zip(files, starts, strict=False)
    ]
    rows = pl.concat(placed, how="diagonal_relaxed")
    # Rows that are sent to one of several buckets got their numbers before, while they were next to each other.
    if shuffle.buckets > 1:
        return rows
    return with_orders_from_above(rows) if plan.rows_continue else with_numbers_from_above(rows)


def _charge_kinds(
    rows: BucketRows, shop: ShopState, shuffle: Shuffle, plan: Plan, products: pl.DataFrame
) -> pl.Series:
    """A small file cannot show that a name is a charge, so what earlier imports found holds."""

    def in_bucket(ids: list[str], bucket: int) -> OrderCounts:
        if (found := rows(bucket)).is_empty():
            return OrderCounts()
        lines = with_keys(plan, with_full_names(found))
        is_sale = pl.all_horizontal(True, pl.col("^(quantity|unit_price|line_total)$").fill_null(1) > 0)
        return count_orders(lines.filter(is_sale).with_columns(quantity=pl.coalesce("^quantity$", 1)), ids)

    def counted(ids: list[str]) -> Iterator[OrderCounts]:
        return shuffle.in_pairs(partial(in_bucket, ids), shuffle.buckets, "Finding charges")

    known = {charge["product_id"] for entry in shop.imports for charge in entry.details["account"]["charges"]}
    return charge_kinds(products, shop.settings.products, counted, known)


def _identified(plan: Plan, rows: BucketRows, bucket: int) -> pl.DataFrame:
    found = rows(bucket)
    return identify(plan, found) if found.height else found


def _count_orders(
    orders: BucketRows, shuffle: Shuffle, count: Callable[[pl.DataFrame], Counter[str]]
) -> Counter[str]:
    def in_bucket(bucket: int) -> Counter[str]:
        rows = orders(bucket)
        return count(rows) if rows.height else Counter()

    return sum(shuffle.in_pairs(in_bucket, shuffle.buckets, "Checking the orders"), Counter[str]())


def _sample(orders: BucketRows, height: int, shuffle: Shuffle) -> pl.DataFrame | None:
    def in_bucket(bucket: int) -> pl.DataFrame | None:
        return sample_of_orders(rows, height) if (rows := orders(bucket)).height else None

    rows = stacked(shuffle.in_pairs(in_bucket, shuffle.buckets, "Checking the orders"))
    return None if rows is None else sorted_by(rows, POSITION)


def _decide_currency(exports: list[PlannedExport], shop: ShopState, shuffle: Shuffle) -> str | None:
    counts = [export.currencies for export in exports if export.height]
    if len(set().union(*counts)) > 1 and sum(c.total() for c in counts) < sum(e.height for e in exports):
        # Rows without a currency may take it from their order's first row.
        counts = [_count_orders(e.rows, shuffle, count_currencies) for e in exports if e.height]
    return commonest_currency(counts, shop_has_lines=shop.stored.line_count > 0)


def _decide_customers(
    plan: Plan, stats: Stats, rows: BucketRows, shop: ShopState, shuffle: Shuffle
) -> tuple[Plan, set[str]]:
    """Also gives the ids of forgotten emails. No process holds all customers: counts are sent on by id."""
    has_zero, by_email = (stats["customers"][name].any() for name in ("has_zero", "by_email"))
    if not has_zero and not by_email:
        return plan, set()
    doing = "Telling guests from customers"

    def send(bucket: int) -> tuple[list[Block], list[str]]:
        found = rows(bucket).select("^(order_id|ordered_at|customer_id|email)$")
        found, ids = fill_within_orders(found, status_is_the_orders=False), []
        if has_zero:
            counts = as_strings(found["customer_id"].drop_nulls().value_counts())
            ids = [shuffle.to_buckets(counts, "customer_id")]
        return ids, Forgotten(shop.blocklist).new_ids(found)

    ids, forgotten = (
        list(chain(*lists)) for lists in zip(*shuffle.engine.map(send, shuffle.buckets, doing), strict=True)
    )
    if has_zero:
        counts = pl.concat(shuffle.engine.map(partial(_deciding_counts, ids), shuffle.buckets, doing))
        plan = replace(plan, zero_is_a_guest=zero_is_a_guest(counts))
    return plan, set(forgotten)


def _deciding_counts(blocks: list[Block], slot: int) -> pl.DataFrame:
    """All that `zero_is_a_guest` needs: the counts of the ids 0, 1 and 2, and the highest of the others."""
    none = pl.DataFrame(schema={"customer_id": pl.String, "count": pl.UInt32})
    counts = pl.concat([none, *each_of(blocks, slot)]).group_by("customer_id").sum()
    named = _ID.is_in(["0", "1", "2"])
    return pl.concat([counts.filter(named), counts.filter(~named).top_k(1, by="count")])
