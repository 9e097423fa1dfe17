"""Counts the rows and money of an import for its account."""

import re
from collections.abc import Iterable
from itertools import chain

import polars as pl

from regulars.errors import RegularsError
from regulars.ingest.mapping.fields import headers_in
from regulars.ingest.mapping.plan import Plan
from regulars.ingest.mapping.trimming import EMPTY_ROW
from regulars.ingest.normalize.forgotten import FORGOTTEN
from regulars.ingest.normalize.orders import VOIDED
from regulars.ingest.normalize.readings import UNUSED
from regulars.ingest.readers.table import POSITION, ROW
from regulars.ingest.summary.account import CHARGE, RETURN, SALE, SET_ASIDE, Charge, FileAccount, Item
from regulars.reference.exchange_rates import in_shop_currency
from regulars.reference.row_types import REVERSALS
from regulars.schema import MONEY_UNIT, TABLES, conform

_NOT_EMPTY = pl.col("reason") != EMPTY_ROW


def file_account(
    plan: Plan, notes: Iterable[str], used: list[Item], left_out: Iterable[pl.DataFrame]
) -> FileAccount:
    items = list(used)
    for rows in (rows for rows in left_out if rows.height):
        reasons = rows.filter(_NOT_EMPTY)["reason"].value_counts().sort("reason")
        items += [Item(kind=SET_ASIDE, detail=reason, rows=count) for reason, count in reasons.rows()]
    columns = plan.all_columns
    used_headers = headers_in(columns)
    used_headers.update(
        h for role, h in plan.side_columns.items() if plan.readings.get(role, UNUSED) != UNUSED
    )
    unused = [h for h in plan.header if h not in used_headers and not re.match(r"\x00|column \d+$", h)]
    return FileAccount(
        name=plan.name,
        kind=plan.kind or "not used",
        preset=plan.preset.name if plan.preset else None,
        encoding=plan.encoding,
        columns={name: " or ".join(headers) for name, headers in columns.items()},
        attributes=list(plan.attributes),
        unused_columns=[] if plan.kind == "customers" else unused,
        rows=sum(item.rows for item in items),
        items=items,
        orders_checked=plan.agreement.checked if plan.agreement else 0,
        orders_agreeing=plan.agreement.agreeing if plan.agreement else 0,
        notes=list(dict.fromkeys(notes)),
    )


def rows_set_aside(plan: Plan, frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Rows with a `reason`, as the shop stores them."""
    named = [frame.rename({ROW: "row"}).with_columns(file=pl.lit(plan.name)) for frame in frames]
    listed = [conform(frame, TABLES["set_aside"]) for frame in named]
    rows = pl.concat([pl.DataFrame(schema=TABLES["set_aside"]), *listed])
    return rows.filter(_NOT_EMPTY, pl.col("reason") != FORGOTTEN).sort("row", maintain_order=True)


def refuse_if_unusable(files: list[FileAccount]) -> None:
    # Cancelled orders are of use: they replace the copies that were imported while they still stood.
    # A reversal undoes a stored refund.
    items = [item for file in files for item in file.items]
    if all(item.kind == SET_ASIDE and item.detail not in (*VOIDED, FORGOTTEN, *REVERSALS) for item in items):
        reasons = "; ".join(f"{item.detail}: {item.rows:,}" for item in items) or "all are empty"
        raise RegularsError(f"{files[0].name} has no row that can be used ({reasons}).")


def line_totals(lines: pl.DataFrame) -> pl.DataFrame:
    groups = lines.select("reason", "charge", "credit", amount=in_shop_currency(lines, "amount"))
    totals = groups.group_by(pl.exclude("amount")).agg(pl.len(), pl.sum("amount"))
    return totals.cast({"reason": pl.String, "charge": pl.String})


def order_items(groups: Iterable[pl.DataFrame]) -> list[Item]:
    """From the `line_totals` of a file's buckets."""
    totals: dict[tuple[int, str, str], list[int]] = {}
    for reason, charge, credit, rows, amount in chain.from_iterable(group.rows() for group in groups):
        if reason:
            key = (3, SET_ASIDE, reason)
        elif charge:
            key = (2, CHARGE, charge)
        else:
            key = (1, RETURN, "") if credit else (0, SALE, "")
        total = totals.setdefault(key, [0, 0])
        total[0] += rows
        total[1] += amount
    return [
        Item(kind=kind, detail=detail, rows=rows, amount=amount / MONEY_UNIT)
        for (_, kind, detail), (rows, amount) in sorted(totals.items())
    ]


def charge_totals(lines: pl.DataFrame, file_start: int) -> pl.DataFrame | None:
    if not lines["charge"].count():
        return None
    charges = lines.filter(pl.col("charge").is_not_null() & ~pl.col("void")).select(
        "product_id",
        "charge",
        product_name="product_name" if "product_name" in lines else "product_id",
        amount=in_shop_currency(lines, "amount"),
        place=pl.col(POSITION).cast(pl.Int64) + file_start,
    )
    names = pl.col("product_id", "product_name", "charge").cast(pl.String)
    return charges.group_by(names).agg(pl.min("place"), pl.sum("amount"), rows=pl.len().cast(pl.Int64))


def tally_charges(totals: Iterable[pl.DataFrame | None]) -> list[Charge]:
    parts = [part for part in totals if part is not None]
    if not parts:
        return []
    charges = (
        pl.concat(parts)
        .sort("place")
        .group_by("product_id")
        .agg(
            pl.col("product_name", "charge").drop_nulls().first(),
            pl.sum("rows"),
            amount=pl.sum("amount") / MONEY_UNIT,
        )
    )
    return [Charge(**row) for row in charges.sort("rows", "product_id", descending=[True, False]).to_dicts()]
