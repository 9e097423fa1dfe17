"""One import: read everything, lay it over what the shop holds, and publish it all or not at all."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, time
from typing import Any

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.account import (
    SET_ASIDE,
    Account,
    FileAccount,
    Item,
    find_gaps,
    in_shop_currency,
    tally_charges,
    tally_orders,
)
from regulars.ingest.currencies import currency_code
from regulars.ingest.exchange import UserRates, shop_currency, user_rates, with_rates
from regulars.ingest.joins import Part
from regulars.ingest.lists import read_list
from regulars.ingest.options import ImportOptions
from regulars.ingest.orders import VOIDED, order_lines
from regulars.ingest.overlap import reconcile
from regulars.ingest.parse import Context
from regulars.ingest.plan import Choices
from regulars.ingest.reading import read_parts
from regulars.ingest.returned import mark_listed_returns
from regulars.ingest.table import ROW
from regulars.schema import MONEY_UNIT, ORDER_LINES, TABLES, TEXT, conform
from regulars.store.batches import Batches, write_batch
from regulars.store.folder import ShopFolder
from regulars.store.manifest import Entry

Tables = defaultdict[str, list[pl.DataFrame]]


def run_import(folder: ShopFolder, sources: Sequence[Any], options: ImportOptions) -> Account:
    if not sources:
        raise RegularsError("Name at least one file to import.")
    settings, earlier = folder.settings(), folder.imports()
    remembered = {layout: Choices(**c) for entry in earlier for layout, c in entry.details["layouts"].items()}
    currency = shop_currency(settings, earlier)
    if options.shop_currency:
        if currency not in (None, currency_code(options.shop_currency)):
            raise RegularsError(
                f"The shop's currency is {currency}. To change it, set `currency` in regulars.toml."
            )
        currency = currency_code(options.shop_currency)
    parts = read_parts(sources, Context(options, settings.timezone, currency), remembered)

    tables: Tables = defaultdict(list)
    order_files = [part for part in parts if part.plan.kind == "orders" and not part.joined]
    for part in parts:
        if part.plan.kind not in (None, "orders"):
            for name, table in read_list(part).items():
                tables[name].append(conform(table, TABLES[name]))
    for part in order_files:
        part.rows, contacts = order_lines(part.rows, part.plan, settings.products)
        tables["contacts"].append(contacts)
    given_rates = {currency_code(code): rate for code, rate in options.rates.items()}
    currency = _convert(order_files, currency, {**user_rates(settings, earlier), **given_rates}, earlier)
    files = [_file_account(part, tables) for part in parts]
    _refuse_if_nothing_is_usable(parts, files)

    with folder.publishing("imports") as draft:
        held = Batches(folder.imports())
        number = held.imports[-1].number + 1 if held.imports else 1
        account = Account(number=number, files=files, source=options.source, currency=currency)
        account.charges = tally_charges(part.rows for part in order_files)
        dated = [_storable(part.rows) for part in order_files]
        days = [lines["ordered_at"].dt.date().unique().sort().to_list() for lines in dated if lines.height]
        _describe_period(account, days, held.imports)
        account.refunded = _refunded(dated, tables["returns"], held, account.notes)
        lines = _lay_over(dated, held, account, tables)
        write_batch(
            draft,
            lines,
            {name: pl.concat(found) for name, found in tables.items() if found},
            settings.lines_per_shard,
        )
        draft.details.update(
            account=account.model_dump(mode="json"),
            layouts={part.plan.layout: part.plan.choices.model_dump() for part in parts if part.plan.kind},
            currency=currency,
            rates=given_rates,
            days=[[day.toordinal() for day in file] for file in days],
        )
    return account


def _convert(files: list[Part], currency: str | None, rates: UserRates, earlier: list[Entry]) -> str | None:
    """Give every line its rate. A shop without a currency takes the one that most lines have."""
    named = [part.rows["currency"].drop_nulls() for part in files if "currency" in part.rows]
    counts = pl.concat([pl.Series("currency", dtype=TEXT), *named]).value_counts()
    if currency is None and counts.height:
        currency = counts.sort("count", "currency", descending=[True, False])["currency"][0]
        unnamed = any("currency" not in part.rows or not part.rows["currency"].count() for part in files)
        if unnamed or any(entry.details["lines"] for entry in earlier):
            raise RegularsError(
                f"Some of the shop's orders are in {currency}, and others name no currency. "
                f"Say what those are in, as in --shop-currency {currency}."
            )
    for part in files if currency else ():
        own = pl.col("currency") if "currency" in part.rows else pl.lit(None, TEXT).alias("currency")
        blank = part.rows.select((own.is_null() & ~pl.col("void")).sum()).item()
        if blank:
            part.plan.notes.append(f"{blank:,} rows name no currency, and were taken to be in {currency}.")
        part.rows, notes = with_rates(part.rows.with_columns(own.fill_null(currency)), str(currency), rates)
        part.plan.notes += notes
    return currency


def _file_account(part: Part, tables: Tables) -> FileAccount:
    plan, rows = part.plan, part.rows
    if plan.kind == "orders" and not part.joined:
        items = tally_orders(rows)
        void = rows.filter("void")
        set_aside = [void.with_columns(amount=in_shop_currency(void, "amount")), *part.left_out]
    else:
        used = "joined to the order lines" if part.joined else str(plan.kind)
        items = [Item(kind=used, rows=rows.height)] if rows.height else []
        set_aside = part.left_out
    listed = [
        conform(frame.rename({ROW: "row"}).with_columns(file=pl.lit(plan.table.name)), TABLES["set_aside"])
        for frame in set_aside
    ]
    if listed:
        tables["set_aside"].append(pl.concat(listed).filter(pl.col("reason") != "empty row").sort("row"))
    for frame in part.left_out:
        reasons = frame.filter(pl.col("reason") != "empty row")["reason"].value_counts().sort("reason")
        items += [Item(kind=SET_ASIDE, detail=reason, rows=count) for reason, count in reasons.rows()]
    used_headers = {header for headers in plan.columns.values() for header in headers}
    unused = [h for h in plan.table.header if h not in used_headers and not re.match(r"\x00|column \d+$", h)]
    return FileAccount(
        name=plan.table.name,
        kind=plan.kind or "not used",
        preset=plan.preset.name if plan.preset else None,
        encoding=plan.table.encoding,
        columns={name: " or ".join(headers) for name, headers in plan.columns.items()},
        unused_columns=[] if plan.kind == "customers" else unused,
        rows=sum(item.rows for item in items),
        items=items,
        notes=list(dict.fromkeys(plan.notes)),
    )


def _refuse_if_nothing_is_usable(parts: list[Part], files: list[FileAccount]) -> None:
    # Cancelled orders are of use: they replace the copies that were imported while they still stood.
    items = [item for file in files for item in file.items]
    if all(item.kind == SET_ASIDE and item.detail not in VOIDED for item in items):
        reasons = "; ".join(f"{item.detail}: {item.rows:,}" for item in items)
        raise RegularsError(f"{parts[0].plan.table.name} has no row that can be used ({reasons}).")


def _storable(rows: pl.DataFrame) -> pl.DataFrame:
    belongs = pl.col("reason").is_null() | pl.col("reason").is_in(VOIDED)
    lines = rows.select(name for name in ORDER_LINES if name in rows)
    keep = rows.select(belongs).to_series()
    return lines if keep.all() else lines.filter(keep)


def _describe_period(account: Account, days: list[list[date]], earlier: Sequence[Entry]) -> None:
    if days:
        account.first_day, account.last_day = min(map(min, days)), max(map(max, days))
        held_days = [list(map(date.fromordinal, file)) for entry in earlier for file in entry.details["days"]]
        account.gaps = find_gaps(held_days, days)


def _refunded(files: list[pl.DataFrame], lists: list[pl.DataFrame], held: Batches, notes: list[str]) -> float:
    if not lists:
        files = [lines for lines in files if "refund" in lines or "returned" in lines]
    sales = [conform(lines.filter(~pl.col("void") & ~pl.col("credit")), ORDER_LINES) for lines in files]
    if lists:
        returns = pl.concat(lists)
        stored = held.lines_where(pl.col("order_id").is_in(returns["order_id"].implode()) & ~pl.col("void"))
        for lines in sales:
            stored = stored.join(lines, on=["source", "order_id"], how="anti")
        sales = [mark_listed_returns(pl.concat([*sales, stored.filter(~pl.col("credit"))]), returns)]
        unknown = returns.join(sales[0], on=["source", "order_id"], how="anti")["order_id"].n_unique()
        if unknown:
            notes.append(
                f"{unknown:,} returned orders match no sale yet. They count once their sales are imported."
            )
    back = pl.when("returned").then("amount").otherwise("refund").alias("back")
    backs = [lines.with_columns(back) for lines in sales]
    return sum(lines.select(in_shop_currency(lines, "back").sum()).item() for lines in backs) / MONEY_UNIT


def _lay_over(
    files: list[pl.DataFrame], held: Batches, account: Account, tables: Tables
) -> pl.DataFrame | None:
    """The lines to store. Files are taken oldest first, so that the newest copy of an order wins."""
    kept: list[tuple[datetime, pl.DataFrame]] = []
    superseded = pl.DataFrame(schema=TABLES["superseded"])
    first_key = account.number << 32
    spans = [
        lines.select(a=pl.min("ordered_at"), b=pl.max("ordered_at")).row(0) for lines in files if lines.height
    ]
    for (first, last), lines in sorted(
        zip(spans, filter(len, files), strict=True), key=lambda file: file[0][1]
    ):
        start, end = datetime.combine(first, time.min), datetime.combine(last, time.max)
        lines = lines.with_columns(pl.col("order_key") + first_key)
        first_key = lines.select(pl.max("order_key")).item() + 1
        nearby = [
            conform(other.filter(pl.col("ordered_at") >= start), ORDER_LINES)
            for until, other in kept
            if until >= start
        ]
        current = pl.concat([held.lines_where(pl.lit(True), between=(start, end)), *nearby])
        overlap = reconcile(lines, current.join(superseded, on=["order_key", "credit"], how="anti"))
        kept.append((last, overlap.lines))
        superseded = pl.concat([superseded, overlap.superseded])
        account.orders_added += overlap.added
        account.orders_replaced += overlap.replaced
        account.orders_unchanged += overlap.unchanged
    tables["superseded"].append(superseded)
    return pl.concat([lines for _, lines in kept], how="diagonal") if kept else None
