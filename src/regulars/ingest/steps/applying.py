"""The fourth step: applies the plans to each bucket, and sends the order lines to their customer's shard."""

import pickle
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import partial

import polars as pl

from regulars.engine.shards import shard_hash
from regulars.errors import RegularsError
from regulars.identity.coverage import order_days
from regulars.ingest.mapping.plan import Plan
from regulars.ingest.normalize.conversion import conversion_notes, convert
from regulars.ingest.normalize.forgotten import FORGOTTEN, Forgotten
from regulars.ingest.normalize.money_decisions import refuse_repeated_figures
from regulars.ingest.normalize.orders import (
    CLOCK_SLACK,
    CONTACTS,
    copy_facts,
    money_notes,
    order_lines,
    storable,
)
from regulars.ingest.normalize.side_tables import normalize_side_tables
from regulars.ingest.options import DEMO_SOURCE
from regulars.ingest.parsers.formats import ParsedTable
from regulars.ingest.readers.table import POSITION, ROW
from regulars.ingest.reconciliation.verdict import reconciliation_notes, refuse_no_money
from regulars.ingest.steps.blocks import Block
from regulars.ingest.steps.planning import PlannedExport
from regulars.ingest.steps.shop_state import ShopState
from regulars.ingest.steps.shuffle import Shuffle
from regulars.ingest.summary.account import Charge, FileAccount, Grouping, Item
from regulars.ingest.summary.refunded import Refunded, refunded
from regulars.ingest.summary.tally import (
    charge_totals,
    file_account,
    line_totals,
    order_items,
    refuse_if_unusable,
    rows_set_aside,
    tally_charges,
)
from regulars.ingest.summary.variants import count_merchandise, find_grouping
from regulars.messages import Action, Hint, Option
from regulars.reference.exchange_rates import in_shop_currency
from regulars.schema import conform
from regulars.store.imports import StoredImports, first_order_key

Span = tuple[datetime, datetime]
_KEY = pl.col("order_key")
LISTED = -1  # in place of an export's index, for contacts from a list of customers
_SetAside = Callable[[int, Plan, Sequence[pl.DataFrame]], list[Block]]


@dataclass(frozen=True)
class OtherTables:
    """The tables without order lines. They wait until the lines have shown which orders are of forgotten customers."""

    heights: dict[int, int]  # by the table's number
    forgotten_ids: set[str]
    tables: Callable[[], list[ParsedTable]]

    @classmethod
    def of(cls, tables: dict[int, ParsedTable], shop: ShopState, shuffle: Shuffle) -> "OtherTables":
        listed, forgotten = list(tables.values()), Forgotten(shop.blocklist)
        # As bytes, their columns do not make Polars keep every text of the orders; see `as_strings`.
        waiting = partial(pickle.loads, pickle.dumps(listed)) if shuffle.scratch else listed.copy
        ids = {id for table in listed for id in forgotten.new_ids(table.rows)}
        return cls({number: table.rows.height for number, table in tables.items()}, ids, waiting)


@dataclass(frozen=True)
class Lines:
    """Storable order lines, on their way to their shards."""

    block: Block
    count: int
    span: Span

    @classmethod
    def send(cls, lines: pl.DataFrame, shuffle: Shuffle) -> "Lines":
        span = lines.select(first=pl.min("ordered_at"), last=pl.max("ordered_at")).row(0)
        return cls(shuffle.to_shards(lines), lines.height, span)


@dataclass(frozen=True)
class NewOrders:
    """What one bucket has of one export."""

    lines: Lines
    facts: Block  # see `copy_facts`
    orders: int
    days: list[date]
    sales: pl.DataFrame  # as `order_days` gives them
    latest: datetime  # of any time that a row states
    # The position and the order's key of the first line, and of the last.
    edges: tuple[tuple[int, int], tuple[int, int]]
    has_cancelled: bool

    @classmethod
    def send(cls, rows: pl.DataFrame, shuffle: Shuffle) -> "NewOrders | None":
        lines, facts = storable(rows), copy_facts(rows)
        if lines.is_empty():
            return None
        times = pl.col("^(ordered|refunded|cancelled|updated)_at$")
        latest = rows.select(
            pl.max_horizontal(times.filter(times <= datetime.now() + CLOCK_SLACK).max())
        ).item()
        days, keys = lines["ordered_at"].dt.date().unique().to_list(), lines.select(POSITION, "order_key")
        sales = order_days(
            lines.select("order_key", "ordered_at", "credit", "void").filter(_KEY.ne_missing(_KEY.shift()))
        )
        edges, has_cancelled = (keys.row(0), keys.row(-1)), facts["cancelled"].any()
        return cls(
            Lines.send(lines, shuffle),
            shuffle.send(facts),
            facts.height,
            days,
            sales,
            latest,
            edges,
            has_cancelled,
        )


@dataclass(frozen=True)
class Applied:
    """All that the files came to, before it is compared with the stored orders."""

    orders: list[dict[int, NewOrders]]  # for each bucket, by the export's index
    exports: list[tuple[int, list[Plan]]]  # the least key of each one's orders, and the plans of its files
    contacts: list[Block]
    set_aside: list[Block]
    side_tables: dict[str, pl.DataFrame]
    refunded: Refunded  # without the lists of returns
    plans: list[Plan]
    files: list[FileAccount]
    charges: list[Charge]
    grouping: Grouping | None
    currency: str | None


@dataclass(frozen=True)
class _FileTotals:
    lines: pl.DataFrame
    charges: pl.DataFrame | None
    currencies: pl.DataFrame | None
    forgotten: pl.DataFrame  # ROW and `reason`
    has_demo_product: bool


@dataclass
class _Bucket:
    orders: dict[int, NewOrders] = field(default_factory=dict)  # by the export's index, like the next
    counts: dict[int, Counter[str]] = field(default_factory=dict)
    totals: dict[int, _FileTotals] = field(default_factory=dict)  # by the file's number
    contacts: list[Block] = field(default_factory=list)
    set_aside: list[Block] = field(default_factory=list)
    descriptions: list[pl.DataFrame] = field(default_factory=list)
    refunded: Refunded = field(default_factory=Refunded)
    forgotten_orders: list[str] = field(default_factory=list)


def apply_plans(
    exports: list[PlannedExport], others: OtherTables, currency: str | None, shop: ShopState, shuffle: Shuffle
) -> Applied:
    forgotten_ids = others.forgotten_ids.union(*(export.forgotten_ids for export in exports))
    heights = others.heights | {file.number: len(file.positions) for e in exports for file in e.files}
    set_aside = partial(_send_set_aside, [heights[number] for number in sorted(heights)], shuffle)
    work = partial(_apply, exports, forgotten_ids, set_aside, shop, shuffle)
    buckets = list(shuffle.in_pairs(work, shuffle.buckets, "Making order lines"))
    aside = [block for bucket in buckets for block in bucket.set_aside]
    contacts = [block for bucket in buckets for block in bucket.contacts]

    accounts: dict[int, tuple[Plan, FileAccount]] = {}
    for index, export in enumerate(exports):
        accounts |= _export_accounts(export, index, buckets, shop)
        aside += [
            block for file in export.files for block in set_aside(file.number, file.plan, [file.left_out])
        ]

    forgotten = Forgotten(
        shop.blocklist, forgotten_ids.union(*(bucket.forgotten_orders for bucket in buckets))
    )
    used, side_tables = normalize_side_tables(
        map(forgotten.removed_from, others.tables()),
        shop.stored,
        StoredImports(shop.syncs),
        is_synced=bool(shop.store),
    )
    for number, table in zip(others.heights, used, strict=True):
        kind = "joined to the order lines" if table.plan.joined_as else str(table.plan.kind)
        items = [Item(kind=kind, rows=table.rows.height)] if table.rows.height else []
        accounts[number] = table.plan, file_account(table.plan, table.notes, items, table.left_out)
        aside += set_aside(number, table.plan, table.left_out)
    if (listed := side_tables.pop("contacts", None)) is not None and listed.height:
        listed = listed.with_row_index(POSITION).with_columns(shard_hash=shard_hash(listed["customer_id"]))
        contacts.insert(0, shuffle.to_shards(conform(listed, CONTACTS).with_columns(export=LISTED)))

    files = [accounts[number][1] for number in sorted(accounts)]
    if shop.store:
        files = [file.model_copy(update={"columns": {}, "unused_columns": []}) for file in files]
    else:  # a sync must get past whatever its store holds
        refuse_if_unusable(files)
    described = [counts for bucket in buckets for counts in bucket.descriptions]
    return Applied(
        orders=[bucket.orders for bucket in buckets],
        exports=[
            (_first_key(exports, at, shop), [file.plan for file in e.files]) for at, e in enumerate(exports)
        ],
        contacts=contacts,
        set_aside=aside,
        side_tables=side_tables,
        refunded=sum((bucket.refunded for bucket in buckets), Refunded()),
        plans=[accounts[number][0] for number in sorted(accounts)],
        files=files,
        charges=tally_charges(totals.charges for bucket in buckets for totals in bucket.totals.values()),
        # A sync has only some of a product's variants.
        grouping=None
        if shop.store
        else find_grouping(described, side_tables.get("products"), shop.settings.products),
        currency=currency,
    )


def _apply(
    exports: list[PlannedExport],
    forgotten_ids: set[str],
    set_aside: _SetAside,
    shop: ShopState,
    shuffle: Shuffle,
    number: int,
) -> _Bucket:
    loaded = ((index, export.rows(number)) for index, export in enumerate(exports))
    made = {index: order_lines(exports[index].plan, rows) for index, rows in loaded if rows.height}
    bucket, forgotten, demo = _Bucket(), Forgotten(shop.blocklist, forgotten_ids), _demo_products(shop)
    if made and shop.blocklist.digests:
        bucket.forgotten_orders = forgotten.add_orders(found.lines for found in made.values())
    for index, found in made.items():
        export, new = exports[index], []
        for file in export.files:
            start = found.lines[POSITION].search_sorted(file.positions.start)
            lines = found.lines[start : found.lines[POSITION].search_sorted(file.positions.stop)]
            removed = lines.clear()
            if shop.blocklist.digests:
                theirs = forgotten.owns(lines)
                removed, lines = lines.filter(theirs), lines.filter(~theirs)
            lines, currencies = convert(export.plan, lines)
            bucket.totals[file.number] = _FileTotals(
                line_totals(lines),
                charge_totals(lines, file.number << 32),
                currencies,
                removed.select(ROW, reason=pl.lit(FORGOTTEN)),
                demo is not None and lines["product_id"].cast(pl.String).is_in(demo).any(),
            )
            if (void := lines.filter("void")).height:
                void = void.with_columns(amount=in_shop_currency(void, "amount"))
                bucket.set_aside += set_aside(file.number, file.plan, [void])
            new.append(lines)
        lines = pl.concat(new, how="diagonal")
        lines = lines.with_columns(
            pl.col("order_key", POSITION).cast(pl.Int64) + _first_key(exports, index, shop)
        )
        bucket.counts[index] = found.counts
        if orders := NewOrders.send(lines, shuffle):
            bucket.orders[index] = orders
            bucket.descriptions += [] if shop.store else [count_merchandise(lines)]
            bucket.refunded += refunded([lines], [], shop.stored, shop.revalued)
        if (contacts := found.contacts.filter(~forgotten.among(found.contacts["customer_id"]))).height:
            bucket.contacts.append(shuffle.to_shards(contacts.with_columns(export=index)))
    return bucket


def _first_key(exports: list[PlannedExport], index: int, shop: ShopState) -> int:
    return first_order_key(shop.next_number) + sum(export.height for export in exports[:index])


def _export_accounts(
    export: PlannedExport, index: int, buckets: list[_Bucket], shop: ShopState
) -> dict[int, tuple[Plan, FileAccount]]:
    """Refuses the export if its lines show that it cannot be taken as planned."""
    counts = sum((bucket.counts[index] for bucket in buckets if index in bucket.counts), Counter[str]())
    refuse_repeated_figures(export.plan, counts)
    refuse_no_money(export.plan, counts)
    accounts, is_demo = {}, _demo_products(shop) is not None
    for file in export.files:
        totals = [bucket.totals[file.number] for bucket in buckets if file.number in bucket.totals]
        if is_demo and not any(found.has_demo_product for found in totals):
            raise RegularsError(
                f"{shop.path} holds the made-up demo. Remove it first with ",
                Action("undo"),
                Hint(", or give your own orders another folder with ", Option("path")),
                ".",
            )
        if file is export.files[0]:
            plan = export.plan
            notes = [*export.notes, *money_notes(export.plan, counts), *reconciliation_notes(export.plan)]
        else:
            plan, notes = file.plan, [f"Read as one export with {export.plan.name}: an order goes on here."]
        # How a sync's own tables are read concerns nobody.
        notes = [] if shop.store else [*file.notes, *notes]
        notes += conversion_notes(export.plan, [t.currencies for t in totals if t.currencies is not None])
        forgotten = [pl.concat(found.forgotten for found in totals)] if totals else []
        items = order_items(found.lines for found in totals)
        accounts[file.number] = plan, file_account(plan, notes, items, [file.left_out, *forgotten])
    return accounts


def _demo_products(shop: ShopState) -> pl.Series | None:
    """Real orders must not be added up with made-up ones, so the demo takes only orders of its own products."""
    is_demo = any(entry.details["account"]["source"] == DEMO_SOURCE for entry in shop.imports)
    return shop.stored.table("products")["product_id"].implode() if is_demo else None


def _send_set_aside(
    heights: list[int], shuffle: Shuffle, number: int, plan: Plan, frames: Sequence[pl.DataFrame]
) -> list[Block]:
    """These rows are stored in the order of the files, so each shard takes a stretch of them."""
    if not any(frame.height for frame in frames):
        return []
    rows = rows_set_aside(plan, frames).with_columns((pl.col("row") + (number << 32)).alias(POSITION))
    before = pl.col("row").clip(0, heights[number]) + sum(heights[:number])
    stretch = before * shuffle.shards // (sum(heights) + 1)
    return [shuffle.send(rows, shuffle.shards, lambda: stretch)] if rows.height else []
