"""The account of an import: where every row and all the money went."""

from collections.abc import Iterable
from datetime import date
from itertools import pairwise
from statistics import median

import polars as pl
from pydantic import BaseModel

from regulars.schema import MONEY_UNIT

SALE, RETURN, CHARGE, SET_ASIDE = "sale", "return", "charge", "set aside"
_GAP_DAYS = 7


class Item(BaseModel):
    """Rows that went the same way."""

    kind: str  # sale, return, charge, set aside; or what a file without orders lists
    detail: str = ""  # the kind of charge, or the reason for setting aside
    rows: int
    amount: float = 0


class Charge(BaseModel):
    product_id: str
    product_name: str | None
    charge: str
    rows: int
    amount: float


class FileAccount(BaseModel):
    name: str
    kind: str
    preset: str | None
    encoding: str | None
    columns: dict[str, str]
    unused_columns: list[str]
    rows: int
    items: list[Item]
    notes: list[str]


class Account(BaseModel):
    number: int
    files: list[FileAccount]
    source: str | None
    currency: str | None
    charges: list[Charge] = []
    # Money of the sales that a status, a refund column or a list of returns says came back.
    refunded: float = 0
    orders_added: int = 0
    orders_replaced: int = 0
    orders_unchanged: int = 0
    first_day: date | None = None
    last_day: date | None = None
    gaps: list[tuple[date, date]] = []
    notes: list[str] = []

    def table(self) -> pl.DataFrame:
        """`file, kind, detail, rows, amount`. A file's rows add up to the rows that it has."""
        schema = {
            "file": pl.String,
            "kind": pl.String,
            "detail": pl.String,
            "rows": pl.Int64,
            "amount": pl.Float64,
        }
        items = [{"file": file.name, **item.model_dump()} for file in self.files for item in file.items]
        return pl.DataFrame(items, schema=pl.Schema(schema))

    def __str__(self) -> str:
        lines = []
        for file in self.files:
            traits = ", ".join(filter(None, [file.preset or file.kind, file.encoding]))
            lines.append(f"{file.name} ({traits})")
            if file.columns:
                lines.append(
                    "  Columns: " + ", ".join(f"{name}={header}" for name, header in file.columns.items())
                )
            if file.unused_columns and not file.preset:
                lines.append("  Not used: " + ", ".join(file.unused_columns[:30]))
            total = Item(kind="all rows", rows=file.rows, amount=sum(item.amount for item in file.items))
            for item in (*file.items, total):
                label = f"{item.kind}: {item.detail}" if item.detail else item.kind
                money = f"{item.amount:>18,.2f}" if file.kind == "orders" else ""
                lines.append(f"    {label:<58}{item.rows:>11,}{money}")
            lines += [f"  {note}" for note in file.notes]
        return "\n".join([*lines, *self.remarks()])

    def remarks(self) -> list[str]:
        """What holds for the import as a whole, in sentences."""
        remarks = []
        if self.first_day:
            remarks.append(
                f"Orders from {self.first_day} to {self.last_day}: {self.orders_added:,} added, "
                f"{self.orders_replaced:,} replaced, {self.orders_unchanged:,} unchanged."
                + (f" Money is in {self.currency}." if self.currency else "")
            )
        if self.refunded:
            remarks.append(f"Of the sales, {self.refunded:,.2f} came back as refunds or listed returns.")
        if self.charges:
            named = [
                f"{c.product_id}{f' ({c.product_name})' if c.product_name not in (None, c.product_id) else ''}"
                for c in self.charges
            ]
            more = f" and {len(named) - 30:,} more" if len(named) > 30 else ""
            remarks.append(
                f"Not merchandise: {', '.join(named[:30])}{more}. Overrule this under [products] in regulars.toml."
            )
        remarks += [f"No orders from {start} to {end}. Is an export missing?" for start, end in self.gaps]
        return remarks + self.notes


def in_shop_currency(lines: pl.DataFrame, name: str) -> pl.Expr:
    if name not in lines:
        return pl.lit(0, pl.Int64)
    money = pl.col(name).fill_null(0)
    return (money * pl.col("rate").fill_null(1)).round().cast(pl.Int64) if "rate" in lines else money


def tally_orders(lines: pl.DataFrame) -> list[Item]:
    groups = lines.select("reason", "charge", "credit", amount=in_shop_currency(lines, "amount"))
    totals: dict[tuple[int, str, str], list[int]] = {}
    for reason, charge, credit, rows, amount in (
        groups.group_by(pl.exclude("amount")).agg(pl.len(), pl.sum("amount")).rows()
    ):
        key = (
            (3, SET_ASIDE, reason)
            if reason
            else (2, CHARGE, charge)
            if charge
            else (1, RETURN, "")
            if credit
            else (0, SALE, "")
        )
        total = totals.setdefault(key, [0, 0])
        total[0] += rows
        total[1] += amount
    return [
        Item(kind=kind, detail=detail, rows=rows, amount=amount / MONEY_UNIT)
        for (_, kind, detail), (rows, amount) in sorted(totals.items())
    ]


def tally_charges(files: Iterable[pl.DataFrame]) -> list[Charge]:
    parts = [
        lines.filter(pl.col("charge").is_not_null() & ~pl.col("void")).select(
            "product_id",
            "charge",
            product_name="product_name" if "product_name" in lines else "product_id",
            amount=in_shop_currency(lines, "amount"),
        )
        for lines in files
    ]
    if not parts:
        return []
    charges = (
        pl.concat(parts)
        .group_by("product_id")
        .agg(
            pl.col("product_name", "charge").drop_nulls().first(),
            rows=pl.len(),
            amount=pl.sum("amount") / MONEY_UNIT,
        )
    )
    return [Charge(**row) for row in charges.sort("rows", "product_id", descending=[True, False]).to_dicts()]


def find_gaps(earlier: list[list[date]], new: list[list[date]]) -> list[tuple[date, date]]:
    """Unusually long runs of days without an order, in or beside the new files. A list is one file's days."""
    days = sorted({day for file in (*earlier, *new) for day in file})
    if len(days) < 2 or not new:
        return []
    spans = [(min(file), max(file)) for file in (*earlier, *new)]
    inside = [(b - a).days for file in (*earlier, *new) for a, b in pairwise(sorted(file))] or [1]
    first, last = min(map(min, new)), max(map(max, new))
    # Between two files, anything longer than the pauses within the files is suspect.
    between_files = sorted(inside)[int(0.95 * (len(inside) - 1) + 0.5)] + 1
    within_a_file = max(_GAP_DAYS + 1, 8 * median(inside))
    gaps = []
    for before, after in pairwise(days):
        if after >= first and before <= last and (after - before).days >= min(between_files, within_a_file):
            covered = any(start <= before and after <= end for start, end in spans)
            if not covered or (after - before).days >= within_a_file:
                gaps.append(
                    (date.fromordinal(before.toordinal() + 1), date.fromordinal(after.toordinal() - 1))
                )
    return gaps
