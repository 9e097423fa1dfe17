"""The fifth step: lays each export over the stored orders, a bucket at a time. `identity` takes the decisions."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import product

import polars as pl

from regulars.engine.shards import shard_hash
from regulars.errors import QuestionError, RegularsError
from regulars.identity.coverage import find_coverage
from regulars.identity.orders.exports import Export, end_of_export, in_open_order, stored_exports
from regulars.identity.orders.legacy_files import LegacyFile, find_legacy_file
from regulars.identity.orders.matching import NEAR, find_aliases, plain_number
from regulars.identity.orders.omissions import answer_on_omitted
from regulars.identity.orders.questions import ADD, KEEP, LEGACY_FILE, MISSING, REPLACE, Answers, question
from regulars.identity.orders.resolving import Context, net_money, resolve
from regulars.identity.orders.stored_orders import Copies
from regulars.ingest.mapping.fields import STATUS_FIELDS
from regulars.ingest.mapping.plan import Plan
from regulars.ingest.readers.table import POSITION
from regulars.ingest.steps.applying import Applied, Lines, NewOrders, Span
from regulars.ingest.steps.blocks import Block, discard, each_of, receive, sorted_by
from regulars.ingest.steps.shop_state import ShopState
from regulars.ingest.steps.shuffle import Shuffle
from regulars.ingest.summary.refunded import Refunded, refunded
from regulars.messages import Option
from regulars.schema import IS_REPORTED, ORDER_LINES, RESTORED, TABLES, conform
from regulars.store.imports import without_superseded

_KEY = pl.col("order_key")
_ALL_TIME = datetime(1900, 1, 1), datetime(2200, 1, 1)


@dataclass(frozen=True)
class NewExport:
    export: Export
    plan: Plan  # of its first file
    orders: list[NewOrders | None]  # of each bucket
    edges: tuple[int, int]  # the keys of its first and last order
    answers: Answers
    period: Span  # in which stored orders may be its own
    legacy_file: LegacyFile | None  # that it seems to be


@dataclass
class Findings:
    """On one export."""

    counts: Counter[str] = field(default_factory=Counter)
    evidence: Counter[str] = field(default_factory=Counter)
    doubts: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    unjoinable: list[str] = field(default_factory=list)


@dataclass
class Changes:
    """What the import changes in the shop's orders."""

    lines: list[Lines] = field(default_factory=list)
    tables: dict[str, list[Block]] = field(default_factory=lambda: {"copies": [], "superseded": []})
    findings: defaultdict[int, Findings] = field(default_factory=lambda: defaultdict(Findings))  # by export
    refunded: Refunded = field(default_factory=Refunded)
    exports: list[Export] = field(default_factory=list)
    answers: dict[str, dict[str, str]] = field(default_factory=dict)  # to remember, by layout

    def add(self, other: "Changes") -> None:
        self.lines += other.lines
        self.refunded += other.refunded
        for name, blocks in other.tables.items():
            self.tables[name] += blocks
        for export, found in other.findings.items():
            own = self.findings[export]
            own.counts.update(found.counts)
            own.evidence.update(found.evidence)
            own.unjoinable += found.unjoinable
            for doubt, numbers in found.doubts.items():
                own.doubts[doubt] += numbers


def compare_with_stored(applied: Applied, shop: ShopState, shuffle: Shuffle) -> Changes:
    exports, returns = _new_exports(applied, shop), applied.side_tables.get("returns")
    _ask_about_earlier_pieces(exports, shop)
    stored: list[Block] = []
    if shuffle.buckets > 1 and (period := _stored_period(exports, shop)):
        work = partial(_send_stored, exports, period, shop, shuffle)
        shards = max(shuffle.shards, *(entry.details["shards"] for entry in shop.stored.reaching(period)))
        stored += shuffle.engine.map(partial(work, shards), shards, "Reading the earlier orders")
    listed = [] if returns is None else [shuffle.to_buckets(returns, "order_id")]

    def run(evidence: dict[int, Counter[str]]) -> Changes:
        changes = Changes(exports=[new.export for new in exports])
        work = partial(_compare, exports, evidence, stored, applied.contacts, listed, shop, shuffle)
        for found in shuffle.engine.map(work, shuffle.buckets, "Comparing with the earlier orders"):
            changes.add(found)
        return changes

    changes = run({})
    evidence = {export: found.evidence for export, found in changes.findings.items()}
    if shuffle.buckets > 1 and any(
        e["absent"] or e["shared"] == 1 or e["shared"] > e["unchanged"] for e in evidence.values()
    ):
        changes = run(evidence)  # each bucket had judged by its own orders
    discard(stored)
    for new in exports:
        answers = _settle(new, changes.findings[new.export.id])
        changes.answers.setdefault(new.export.layout, {}).update(answers)
    if returns is None:
        changes.refunded = applied.refunded
    return changes


def _settle(new: NewExport, findings: Findings) -> dict[str, str]:
    """Asks what is still open, and gives the answers that were used."""
    answers = {}
    for doubt, numbers in sorted(findings.doubts.items()):
        answer = (
            answer_on_omitted(findings.evidence, new.answers) if doubt == MISSING else new.answers.to(doubt)
        )
        if answer is None:
            raise question(new.plan.name, doubt, numbers)
        answers[doubt] = answer
    if findings.unjoinable:
        raise RegularsError(
            f"{new.plan.name}: order {findings.unjoinable[0]} goes on in another file, and its status, currency, "
            "discount, tax or refund is stated for the whole order. Import both files in one call. "
            "They then replace what the first one brought."
        )
    return answers


def _is_open(new: NewExport, other: Export, everyone: list[Export]) -> bool:
    return "updated_at" not in new.plan.fields and in_open_order(new.export, other, everyone)


def _ask_about_earlier_pieces(exports: list[NewExport], shop: ShopState) -> None:
    """A file's copies lost because it ended early. Only its next piece shows that it may have been cut by rows."""
    stored = stored_exports(shop.imports)
    everyone = [*stored, *(new.export for new in exports)]
    losing = [entry for entry in shop.imports if entry.details["account"].get("orders_outdated")]
    for new, entry in product(exports, () if shop.options.repeats else losing):
        for piece in stored_exports([entry]):
            if "updated_at" in new.plan.fields or any(e.id > piece.id and e.rereads(piece) for e in everyone):
                continue
            winners = (other for other in stored if other.known_at > piece.known_at)
            if any(
                in_open_order(piece, other, [*stored, new.export]) and not in_open_order(piece, other, stored)
                for other in winners
            ):
                raise QuestionError(
                    f"{new.plan.name} goes on where import {entry.number} ends, and some orders of that import lost "
                    "to an export that ends later. If the two are separate exports, go on with ",
                    Option("repeats", KEEP),
                    ". If they are pieces of one, first import the earlier piece again with ",
                    Option("repeats", REPLACE),
                    ".",
                )


def _new_exports(applied: Applied, shop: ShopState) -> list[NewExport]:
    """Those that have lines, the one that is known earliest first."""
    exports, earlier = [], stored_exports(shop.imports)
    for index, (first_key, plans) in enumerate(applied.exports):
        orders = [bucket.get(index) for bucket in applied.orders]
        if not (found := [each for each in orders if each]):
            continue
        first, last = covering(each.lines.span for each in found)
        days = pl.concat(each.sales for each in found)
        coverage = find_coverage(days, days)
        # A row with a mistyped year does not make its export a later one.
        end = coverage.now if coverage and coverage.beyond else max(each.latest for each in found)
        export = Export(
            id=first_key,
            layout=plans[0].layout,
            source=shop.options.source,
            digests=tuple(plan.digest for plan in plans if plan.digest),
            first=first,
            last=last,
            known_at=end_of_export(end, shop.settings.clock()),
            has_cancelled=any(each.has_cancelled for each in found),
            has_status=any(not plan.fields.isdisjoint((*STATUS_FIELDS, "cancelled_at")) for plan in plans),
            is_report=plans[0].is_report,
            imported_at=shop.settings.clock(),
            store=shop.store,
        )
        edges = min(each.edges[0] for each in found)[1], max(each.edges[1] for each in found)[1]
        answers = Answers(shop.options.repeats, shop.options.missing, plans[0].choices.answers)
        spans = [(first - NEAR, last + NEAR), *((e.first, e.last) for e in earlier if export.rereads(e))]
        files = [file.model_dump() for file in applied.files if file.name in {plan.name for plan in plans}]
        legacy = find_legacy_file(export, files, {day for each in found for day in each.days}, shop.imports)
        legacy = None if answers.given(LEGACY_FILE) == ADD else legacy
        # The store's id finds an order even if its date was changed.
        period = _ALL_TIME if shop.store else covering([*spans, legacy.span] if legacy else spans)
        exports.append(NewExport(export, plans[0], orders, edges, answers, period, legacy))
    return sorted(exports, key=lambda new: new.export.known_at)


def covering(spans: Iterable[Span]) -> Span:
    starts, ends = zip(*spans, strict=True)
    return min(starts), max(ends)


def _stored_period(exports: list[NewExport], shop: ShopState) -> Span | None:
    periods = [new.period for new in exports if shop.stored.reaching(new.period)]
    return covering(periods) if periods else None


def _send_stored(
    exports: list[NewExport], period: Span, shop: ShopState, shuffle: Shuffle, shards: int, shard: int
) -> Block:
    """A line goes to the bucket of its number, and is forwarded to that of any other number that it may come under."""
    lines = shop.as_imported.shard(shard, shards, between=period)
    lines = lines.with_columns(slot=shuffle.bucket_of(lines["order_id"]), is_forwarded=False)
    purchase = ["customer_id", "ordered_at"]
    sent = [o.lines.block for new in exports for o in new.orders if o]
    new = [
        rows.select(*purchase, number="order_id").unique() for rows in each_of(sent, shard % shuffle.shards)
    ]
    numbers = [lines.select("order_key", number="refund_id").drop_nulls()]
    numbers += [lines.join(rows, on=purchase).select("order_key", "number") for rows in new]
    others = pl.concat(numbers).unique()
    others = others.select("order_key", other_slot=shuffle.bucket_of(others["number"])).unique()
    forwarded = lines.join(others, on="order_key", maintain_order="left").filter(
        pl.col("slot") != pl.col("other_slot")
    )
    home = lines.with_columns(is_also_elsewhere=_KEY.is_in(forwarded["order_key"].implode()))
    lines = pl.concat(
        [home, forwarded.with_columns(slot="other_slot", is_forwarded=True).drop("other_slot")],
        how="diagonal",
    )
    filled = lines.select(column.name for column in lines if column.count() or column.name == "order_key")
    return shuffle.send(filled.drop("slot", strict=False), shuffle.buckets, lambda: lines["slot"])


def _compare(
    exports: list[NewExport],
    evidence: dict[int, Counter[str]],
    stored_blocks: list[Block],
    contacts: list[Block],
    returns: list[Block],
    shop: ShopState,
    shuffle: Shuffle,
    bucket: int,
) -> Changes:
    changes, others = Changes(), stored_exports(shop.imports)
    # Each with the period of its lines, so that an export meets only those that it can reach.
    held: list[tuple[Span, Copies]] = []
    elsewhere: list[int] = []
    if period := _stored_period(exports, shop):
        stored, elsewhere = _stored(
            period, _possible_copies(exports, shop), stored_blocks, shop, shuffle, bucket
        )
        held.append((period, stored))
    superseded = TABLES["superseded"].to_frame()
    digests = frozenset(digest for new in exports for digest in new.export.digests)
    everyone = [*others, *(new.export for new in exports)]
    aliases = partial(_aliases, contacts, shop, shuffle)
    for new in exports:
        orders, findings = new.orders[bucket], changes.findings[new.export.id]
        reached = [copies for span, copies in held if span[0] <= new.period[1] and span[1] >= new.period[0]]
        is_read = bool(reached) or len(exports) > 1
        copies = _new_copies(new, orders, with_lines=is_read)
        if reached:
            stored = Copies.concat(reached)
            # Reports meet order exports later, in `matching_payments`.
            is_alike = IS_REPORTED if new.export.is_report else ~IS_REPORTED
            lines = without_superseded(
                stored.lines.filter(pl.col("ordered_at").is_between(*new.period), is_alike), superseded
            )
            context = Context(
                new.export,
                others,
                digests,
                new.answers,
                aliases,
                evidence.get(new.export.id),
                elsewhere,
                new.legacy_file,
                [other.known_at for other in others if _is_open(new, other, everyone)],
            )
            found = resolve(copies, Copies(lines, stored.facts), context)
            restored, money = _restored(found.withdrawn, new.export, shop)
            copies, superseded = found.kept, pl.concat([superseded, found.superseded, restored])
            findings.counts = found.counts
            findings.evidence = found.evidence
            findings.unjoinable = found.unjoinable
            findings.counts["money"] += money
            findings.doubts.update(found.doubts)
            if copies.lines.height:
                filled = (
                    column.name for column in copies.lines if column.count() or column.name == "customer_id"
                )
                changes.lines.append(Lines.send(copies.lines.select(*filled, _KEY.alias(POSITION)), shuffle))
        elif orders:
            changes.lines.append(orders.lines)
            findings.counts["added"] = orders.orders
        changes.tables["copies"] += [shuffle.send(copies.facts)] if copies.facts.height else []
        held.append(((new.export.first, new.export.last), copies))
        others = [*others, new.export]
    changes.tables["superseded"] += [shuffle.send(superseded)] if superseded.height else []
    if returns:
        sold = [orders.lines.block.all_rows() for new in exports if (orders := new.orders[bucket])]
        changes.refunded = refunded(
            [s for s in sold if s is not None], list(each_of(returns, bucket)), shop.stored, shop.revalued
        )
    return changes


def _new_copies(new: NewExport, orders: NewOrders | None, *, with_lines: bool) -> Copies:
    lines = orders.lines.block.all_rows() if orders and with_lines else None
    facts = orders.facts.all_rows() if orders else None
    facts = conform(TABLES["copies"].to_frame() if facts is None else facts, TABLES["copies"]).with_columns(
        pl.col("known_at").fill_null(new.export.known_at),
        export=pl.lit(new.export.id, pl.Int64),
        starts=new.edges[0] == _KEY,
        ends=new.edges[1] == _KEY,
    )
    return Copies(ORDER_LINES.to_frame() if lines is None else sorted_by(lines, POSITION), facts)


def _possible_copies(exports: list[NewExport], shop: ShopState) -> pl.Expr:
    """A sync's few orders may be years apart, so it meets only those with one of its numbers, customers or ids."""
    if not shop.store:
        return pl.lit(True)
    new = Copies.concat(
        [_new_copies(e, orders, with_lines=True) for e in exports for orders in e.orders]
    ).orders()
    numbers = pl.concat([new["order_id"], new["other_number"]]).drop_nulls().to_frame("number")
    numbers_given = numbers.select(plain_number(pl.col("number"))).to_series().implode()
    with_an_id = shop.stored.table("copies", pl.col("other_number").is_in(numbers_given))["order_key"]
    return (
        plain_number(pl.col("order_id")).is_in(numbers_given)
        | pl.col("customer_id").is_in(new["customer_id"].drop_nulls().cast(pl.String).implode())
        | _KEY.is_in(with_an_id.implode())
    )


def _stored(
    period: Span, keep: pl.Expr, blocks: list[Block], shop: ShopState, shuffle: Shuffle, bucket: int
) -> tuple[Copies, list[int]]:
    """Also gives the keys of those that were also forwarded to other buckets."""
    if shuffle.buckets == 1:
        return Copies.of_stored(
            shop.revalued(shop.as_imported.lines_where(keep, between=period)), shop.stored
        ), []
    lines = receive(blocks, bucket)
    if lines is None:
        return Copies.concat([]), []
    copies = Copies.of_stored(shop.revalued(conform(lines, ORDER_LINES)), shop.stored)
    # Whether an export lacks an order is for the bucket of its own number to say.
    is_forwarded = _KEY.is_in(lines.filter("is_forwarded")["order_key"].implode())
    facts = copies.facts.with_columns(pl.when(~is_forwarded).then("export"))
    return Copies(copies.lines, facts), lines.filter("is_also_elsewhere")["order_key"].to_list()


def _restored(withdrawn: pl.Series, export: Export, shop: ShopState) -> tuple[pl.DataFrame, int]:
    """The rows of `superseded` that bring back what misread orders had replaced, and the money of that."""
    if withdrawn.is_empty():
        return TABLES["superseded"].to_frame(), 0
    rows = shop.stored.table("superseded", pl.col("by").is_in(withdrawn.implode()))
    # An earlier reading of the same file stays replaced.
    own = pl.col("export").is_in(
        [other.id for other in stored_exports(shop.imports) if export.rereads(other)]
    )
    rows = rows.join(shop.stored.table("copies", own), on="order_key", how="anti")
    lines = shop.stored.copies_where(_KEY.is_in(rows["order_key"].implode())).join(
        rows, on=["order_key", "credit"], how="semi"
    )
    return conform(
        rows.select("order_key", "credit", becomes=pl.lit(RESTORED)), TABLES["superseded"]
    ), net_money(shop.revalued(lines))


def _aliases(contacts: list[Block], shop: ShopState, shuffle: Shuffle, customers: pl.Series) -> pl.DataFrame:
    theirs = pl.col("customer_id").is_in(customers.implode())
    shards = (shard_hash(customers) % shuffle.shards).unique()
    stated = (table.filter(theirs) for shard in shards for table in each_of(contacts, shard))
    known = pl.concat([shop.stored.table("contacts", theirs), *stated], how="diagonal")
    return find_aliases(known, shop.settings.customers.merge)
