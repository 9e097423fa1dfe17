"""Keeps forgotten customers out of an import. Of their rows, only a count reaches the account."""

from collections.abc import Iterable, Sequence

import polars as pl

from regulars.ingest.mapping.joins import Part
from regulars.ingest.normalize.marks import MARK, order_marks, return_mark
from regulars.ingest.readers.table import ROW
from regulars.ingest.summary.account import FORGOTTEN
from regulars.ingest.whole import Whole
from regulars.store.database.blocklist import Blocklist

_CUSTOMER = pl.col("customer_id")
_LINE_FIELDS = ("source", "order_id", "refund_id", "customer_id", "ordered_at", "credit")


class Screen:
    """Made from the parts as they were read, while their rows still have emails."""

    def __init__(self, blocklist: Blocklist, parts: Sequence[Part], learnt: Iterable[str] = ()) -> None:
        self._blocklist = blocklist
        self._parts = parts
        self._verdicts: dict[str, bool] = {}
        self.learnt: set[str] = set()  # ids and marks that are theirs, although the list lacks them
        self._learn(learnt)
        for part in parts:
            self._learn(self._new_ids(part.rows))

    def apply(self, contacts: list[pl.DataFrame], whole: Whole) -> list[pl.DataFrame]:
        """Take their rows out of the parts, once those hold order lines, and out of the lines' contacts."""
        self._learn(
            whole.distinct("forgotten ids", [id for table in contacts for id in self._new_ids(table)])
        )
        if files := [part for part in self._parts if part.holds_lines]:
            self._learn_orders(files)
        for part in self._parts:
            source = return_mark(pl.lit(part.plan.choices.source or ""))
            for position, rows in enumerate(part.left_out):
                reason = pl.when(self._theirs(rows, source)).then(pl.lit(FORGOTTEN)).otherwise("reason")
                part.left_out[position] = rows.with_columns(reason=reason)
            if part.joined or part.plan.kind in (None, "products"):
                continue
            theirs = self._theirs(part.rows, MARK if part.holds_lines else source)
            part.left_out.append(part.rows.filter(theirs).select(ROW, reason=pl.lit(FORGOTTEN)))
            part.rows = part.rows.filter(~theirs)
            if not part.holds_lines:  # attributes are yet to be read from the cells
                part.plan.table = part.plan.table.with_cells(part.plan.table.cells.filter(~theirs))
        return [table.filter(~self._blocked(table["customer_id"])) for table in contacts]

    def _learn(self, theirs: Iterable[str]) -> None:
        self.learnt.update(theirs)
        self._verdicts.update(dict.fromkeys(self.learnt, True))

    def _new_ids(self, rows: pl.DataFrame) -> list[str]:
        """A new id that comes with a forgotten email is theirs too. But 0 is every guest's."""
        if "customer_id" not in rows or "email" not in rows:
            return []
        ids = rows["customer_id"].filter(self._blocked(rows["email"])).drop_nulls().unique()
        return [id for id in ids.filter(~self._blocked(ids)) if id != "0"]

    def _learn_orders(self, files: list[Part]) -> None:
        fields = [part.rows.select(name for name in _LINE_FIELDS if name in part.rows) for part in files]
        lines = pl.concat(fields, how="diagonal")
        theirs = self._blocked(lines["customer_id"])
        marks = order_marks(lines.filter(theirs), lines.filter(~theirs), _CUSTOMER.is_null())
        self._learn(marks)

    def _theirs(self, rows: pl.DataFrame, mark: pl.Expr) -> pl.Series:
        known_by = [pl.col(name) for name in ("customer_id", "email", "phone") if name in rows]
        key = rows.with_columns(key=pl.coalesce(known_by) if known_by else pl.lit(None, pl.String))["key"]
        theirs = self._blocked(key)
        if "email" in rows:
            theirs |= self._blocked(rows["email"])
        if "order_id" in rows and key.has_nulls():
            marks = rows.filter(key.is_null()).select(mark).to_series()
            theirs.scatter(key.is_null().arg_true().filter(self._blocked(marks)), True)
        return theirs

    def _blocked(self, values: pl.Series) -> pl.Series:
        distinct = values.unique().drop_nulls().to_list()
        self._verdicts.update({v: v in self._blocklist for v in distinct if v not in self._verdicts})
        return values.is_in([value for value in distinct if self._verdicts[value]]).fill_null(False)
