"""The account of an import: where every row and all the money went."""

from collections.abc import Sequence
from datetime import date
from operator import attrgetter

import polars as pl
from pydantic import BaseModel

from regulars.messages import Action, Hint, Message, Note, Option, Setting
from regulars.reference.money_text import Money

SALE, RETURN, CHARGE, SET_ASIDE = "sale", "return", "charge", "set aside"
_GAPS_SHOWN = 3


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


class Grouping(BaseModel):
    """The variants among an import's own products."""

    variants: int
    products: int
    evidence: dict[str, int]  # the variants, by what grouped them
    examples: list[str]

    @property
    def message(self) -> Message:
        found_by = ", ".join(f"{count:,} by {evidence}" for evidence, count in self.evidence.items())
        return Message(
            f"{self.variants:,} variants count as {self.products:,} product{'s' * (self.products != 1)} "
            f"({found_by}), such as {'; '.join(self.examples)}.",
            Hint(" See them all with ", Action("variants"), "."),
            Hint(" Overrule it with ", Action("regroup", split="ID"), "."),
        )


class FileAccount(BaseModel):
    name: str
    kind: str
    preset: str | None
    encoding: str | None
    columns: dict[str, str]
    attributes: list[str] = []  # those of the `columns` that are kept for conditions and breakdowns
    unused_columns: list[str]
    rows: int
    items: list[Item]
    orders_checked: int = 0  # against the file's own totals; of a large file, a sample
    orders_agreeing: int = 0  # to the cent
    notes: list[Note]


class Account(BaseModel):
    number: int
    files: list[FileAccount]
    source: str | None
    currency: str | None
    charges: list[Charge] = []
    grouping: Grouping | None = None
    # Money of the sales that a status, a refund column or a list of returns says came back.
    refunded: float = 0
    orders_added: int = 0
    orders_replaced: int = 0
    orders_unchanged: int = 0
    orders_outdated: int = 0  # of the unchanged: the shop has a later copy, which differs
    orders_removed: int = 0
    money_changed: float = 0  # what replacing and removing stored orders added to their money
    first_day: date | None = None
    last_day: date | None = None
    gaps: list[tuple[date, date]] = []
    gaps_between_files: list[tuple[date, date]] = []  # the others lie within one export
    notes: list[Note] = []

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
        return str(self.message)

    @property
    def message(self) -> Message:
        lines: list[str] = []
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
            lines += [Message("  ", note) for note in file.notes]
        return Message.of_lines([*lines, *self.remarks()])

    def remarks(self) -> list[str]:
        """What holds for the import as a whole, in sentences."""
        remarks: list[str] = []
        if self.first_day:
            remarks.append(
                f"Orders from {self.first_day} to {self.last_day}: {self.orders_added:,} added, "
                f"{self.orders_replaced:,} replaced, {self.orders_unchanged:,} unchanged."
                + (f" Money is in {self.currency}." if self.currency else "")
            )
        if self.orders_replaced or self.orders_removed:
            removed = f", with {self.orders_removed:,} removed" if self.orders_removed else ""
            listing = Hint(" They are listed by ", Action("changed_orders"), ".")
            change = "+" * (self.money_changed >= 0) + Money(self.currency)(self.money_changed, 2)
            remarks.append(Message(f"Stored orders changed by {change}{removed}.", listing))
        if self.orders_outdated:
            remarks.append(
                Message(
                    f"For {self.orders_outdated:,} of the unchanged orders, the shop keeps a later copy that differs. ",
                    "If this file is the later one, import it again with ",
                    Option("repeats", "replace"),
                    ".",
                )
            )
        if self.refunded:
            remarks.append(
                f"Of the sales, {Money(self.currency)(self.refunded, 2)} came back as refunds or listed returns."
            )
        if self.charges:
            named = [
                f"{c.product_id}{f' ({c.product_name})' if c.product_name not in (None, c.product_id) else ''}"
                for c in self.charges
            ]
            more = f" and {len(named) - 30:,} more" if len(named) > 30 else ""
            said = f"Not merchandise: {', '.join(named[:30])}{more}. Overrule this under "
            remarks.append(Message(said, Setting("[products]"), "."))
        if self.grouping:
            remarks.append(self.grouping.message)
        longest = sorted(sorted(self.gaps, key=lambda gap: gap[0] - gap[1])[:_GAPS_SHOWN])
        for start, end in longest:
            question = " Is an export missing?" if (start, end) in self.gaps_between_files else ""
            remarks.append(f"No orders from {start} to {end}.{question}")
        if len(self.gaps) > _GAPS_SHOWN:
            remarks.append(f"Shorter gaps: {len(self.gaps) - _GAPS_SHOWN}.")
        return [*remarks, *self.notes]


def added_up(accounts: Sequence[Account]) -> Account:
    """One account for imports that were merged. Files of one name count as one, with the notes of the latest."""
    files = [file for account in accounts for file in account.files]
    merged = []
    for name, latest in {file.name: file for file in files}.items():
        own = [file for file in files if file.name == name]
        items = _summed([item for file in own for item in file.items], "kind", "detail")
        attributes = list(dict.fromkeys(attribute for file in own for attribute in file.attributes))
        rows = sum(file.rows for file in own)
        merged.append(latest.model_copy(update={"items": items, "attributes": attributes, "rows": rows}))
    counted = [name for name in Account.model_fields if name.startswith(("orders_", "money_", "refunded"))]
    return accounts[-1].model_copy(
        update={
            "files": merged,
            "charges": _summed([charge for account in accounts for charge in account.charges], "product_id"),
            "first_day": min(filter(None, (account.first_day for account in accounts)), default=None),
            "last_day": max(filter(None, (account.last_day for account in accounts)), default=None),
            **{name: round(sum(getattr(account, name) for account in accounts), 4) for name in counted},
        }
    )


def _summed(parts: Sequence[Item | Charge], *by: str) -> list[Item | Charge]:
    sums: dict[object, Item | Charge] = {}
    for part in parts:
        whole = sums.setdefault(attrgetter(*by)(part), part.model_copy(update={"rows": 0, "amount": 0}))
        whole.rows, whole.amount = whole.rows + part.rows, round(whole.amount + part.amount, 4)
    return list(sums.values())
