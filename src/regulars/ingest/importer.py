"""One import: read everything, lay it over what the shop holds, and publish it all or not at all."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from functools import cache, partial
from typing import Any

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.account import Account
from regulars.ingest.conversion import commonest_currency, convert, stated_currency
from regulars.ingest.copies import find_aliases
from regulars.ingest.currencies import currency_code
from regulars.ingest.exchange import shop_currency, user_rates
from regulars.ingest.gaps import find_gaps, within_a_file
from regulars.ingest.joins import Part
from regulars.ingest.lists import read_list
from regulars.ingest.options import DEMO_SOURCE, ImportOptions
from regulars.ingest.orders import VOIDED, order_lines
from regulars.ingest.overlap import lay_over
from regulars.ingest.parse import Context
from regulars.ingest.plan import Choices
from regulars.ingest.reading import read_parts
from regulars.ingest.restated import without_restated
from regulars.ingest.returned import without_repeats
from regulars.ingest.screen import Screen
from regulars.ingest.splits import split_exports
from regulars.ingest.table import ROW
from regulars.ingest.tally import file_account, refunded, refuse_if_unusable, rows_set_aside, tally_charges
from regulars.schema import ORDER_LINES, TABLES, conform
from regulars.store.batches import Batches, write_batch
from regulars.store.blocklist import read_blocklist
from regulars.store.folder import ShopFolder
from regulars.store.settings import ProductSettings

_ROWS_PER_FILE = 2**32


def reading_context(folder: ShopFolder, options: ImportOptions) -> tuple[Context, dict[str, Choices]]:
    """What the shop brings to the reading of a file, and what was settled for the layouts that it has seen."""
    settings, earlier = folder.settings(), folder.imports()
    remembered = {layout: Choices(**c) for entry in earlier for layout, c in entry.details["layouts"].items()}
    currency = stated_currency(shop_currency(settings, earlier), options.shop_currency)
    return Context(options, settings.timezone, currency), remembered


def run_import(folder: ShopFolder, sources: Sequence[Any], options: ImportOptions) -> Account:
    if not sources:
        raise RegularsError("Name at least one file to import.")
    settings, earlier = folder.settings(), folder.imports()
    context, remembered = reading_context(folder, options)
    currency = context.shop_currency
    given_rates = {currency_code(code): rate for code, rate in options.rates.items()}
    parts = read_parts(sources, context, remembered)

    blocklist = read_blocklist(folder.manifest)
    screen = Screen(blocklist, parts) if blocklist.digests else None
    order_files = [part for part in parts if part.holds_lines]
    exports = split_exports(order_files)
    buyers = [_make_lines(export, settings.products) for export in exports]
    buyers = screen.apply(buyers) if screen else buyers
    _refuse_to_join_the_demo(folder, Batches(earlier), order_files)

    tables: defaultdict[str, list[pl.DataFrame]] = defaultdict(list)
    for part in parts:
        if part.plan.kind not in (None, "orders"):
            for name, table in read_list(part).items():
                tables[name].append(conform(table, TABLES[name]))
    if tables["returns"]:
        lists = [listed.with_columns(list=number) for number, listed in enumerate(tables["returns"])]
        tables["returns"] = [without_repeats(pl.concat(lists), "list")]
    currency = currency or commonest_currency(order_files, shop_has_lines=Batches(earlier).line_count > 0)
    if currency:
        for part in order_files:
            convert(part, currency, {**user_rates(settings, earlier), **given_rates})
    files = [file_account(part) for part in parts]
    refuse_if_unusable(files)
    tables["set_aside"] = [rows_set_aside(part) for part in parts]
    new = [pl.concat([_storable(part.rows) for part in export], how="diagonal") for export in exports]
    new = [lines for lines in new if lines.height]
    days = [lines["ordered_at"].dt.date().unique().sort().to_list() for lines in new]

    with folder.publishing("imports") as draft:
        if read_blocklist(folder.manifest) != blocklist:
            raise RegularsError("A customer was forgotten while the files were read. Import them again.")
        held = Batches(folder.imports())
        listed = [without_restated(contacts, held.table("contacts")) for contacts in tables["contacts"]]
        tables["contacts"] = listed + buyers
        held_days = [list(map(date.fromordinal, file)) for e in held.imports for file in e.details["days"]]
        number = held.imports[-1].number + 1 if held.imports else 1
        came_back, notes = refunded(new, tables["returns"], held)
        aliases = cache(partial(_aliases, held, tables["contacts"], settings.customers.merge))
        overlap = lay_over(new, held, aliases, first_key=number << 32)
        gaps = find_gaps(held_days, days)
        account = Account(
            number=number,
            files=files,
            source=options.source,
            currency=currency,
            charges=tally_charges(part.rows for part in order_files),
            refunded=came_back,
            orders_added=overlap.added,
            orders_replaced=overlap.replaced,
            orders_unchanged=overlap.unchanged,
            first_day=min(map(min, days), default=None),
            last_day=max(map(max, days), default=None),
            gaps=gaps,
            gaps_between_files=[gap for gap in gaps if not within_a_file(gap, held_days + days)],
            notes=notes + overlap.notes,
        )
        whole = {name: pl.concat(found, how="diagonal") for name, found in tables.items() if found}
        write_batch(
            draft, overlap.lines, whole | {"superseded": overlap.superseded}, settings.lines_per_shard
        )
        draft.details.update(
            account=account.model_dump(mode="json"),
            layouts={part.plan.layout: part.plan.choices.model_dump() for part in parts if part.plan.kind},
            currency=currency,
            imported_at=time.time(),
            rates=given_rates,
            days=[[day.toordinal() for day in file] for file in days],
        )
    return account


def _refuse_to_join_the_demo(folder: ShopFolder, held: Batches, order_files: list[Part]) -> None:
    """Real orders would be added up with made-up ones. Orders of the demo's own products are welcome."""
    if any(entry.details["account"]["source"] == DEMO_SOURCE for entry in held.imports):
        demo_products = held.table("products")["product_id"].implode()
        for part in order_files:
            if not part.rows["product_id"].cast(pl.String).is_in(demo_products).any():
                raise RegularsError(
                    f"{folder.path} holds the made-up demo. Give your own orders another folder with --shop, "
                    "or empty this one first with `regulars undo`."
                )


def _make_lines(export: list[Part], settings: ProductSettings) -> pl.DataFrame:
    """Turn the rows of an export's files into order lines, and give the customers' contacts."""
    first = export[0]
    if len(export) == 1:
        first.rows, contacts = order_lines(first.rows, first.plan, settings)
        return contacts
    # Read as one table, so that an order's own fields and discount reach its lines in the next file.
    row = pl.col(ROW).cast(pl.Int64)
    numbered = [part.rows.with_columns(row + file * _ROWS_PER_FILE) for file, part in enumerate(export)]
    lines, contacts = order_lines(pl.concat(numbered, how="diagonal_relaxed"), first.plan, settings)
    for file, part in enumerate(export):
        part.rows = lines.filter(row // _ROWS_PER_FILE == file).with_columns(row % _ROWS_PER_FILE)
        if file:
            part.plan.notes.append(f"Read as one export with {first.plan.table.name}: an order goes on here.")
    return contacts


def _aliases(held: Batches, contacts: list[pl.DataFrame], merge: Mapping[str, str]) -> pl.DataFrame:
    return find_aliases(pl.concat([held.table("contacts"), *contacts], how="diagonal"), merge)


def _storable(rows: pl.DataFrame) -> pl.DataFrame:
    lines = rows.select(name for name in ORDER_LINES if name in rows)
    keep = rows.select(pl.col("reason").is_null() | pl.col("reason").is_in(VOIDED)).to_series()
    return lines if keep.all() else lines.filter(keep)
