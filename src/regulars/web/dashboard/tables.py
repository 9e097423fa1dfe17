"""A listing as a page shows it: sorted by the column that the reader chose, a page at a time."""

from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from regulars.web.dashboard.context import RequestContext
from regulars.web.dashboard.paging import Page
from regulars.web.dashboard.rendering import link


@dataclass(frozen=True)
class SortedTable:
    path: str
    query: dict[str, str]  # all that chose these rows, other than the page
    rows: list[dict[str, Any]]
    filled: set[str]  # the columns that have a value in any row
    height: int
    column: str
    descending: bool
    page: Page

    @classmethod
    def of(cls, context: RequestContext, table: pl.DataFrame, default: str) -> Self:
        """By `default`, largest first, unless the query has `sort` and `order`."""
        column = context.text("sort") if context.text("sort") in table.columns else default
        descending = context.text("order") != "asc"
        page = Page.of(context, 50).within(table.height)
        key = pl.col(column).str.to_lowercase() if table.schema[column] == pl.String else pl.col(column)
        rows = table.sort(key, descending=descending, nulls_last=True, maintain_order=True)
        return cls(
            context.request.url.path,
            {name: value for name, value in context.fields.items() if name != "page"},
            rows[page.rows].to_dicts(),
            {name for name in table.columns if table[name].count()},
            table.height,
            column,
            descending,
            page,
        )

    def link(self, **changes: object) -> str:
        return f"{link(self.path, **self.query | changes)}#table"

    def sort_link(self, column: str, *, is_text: bool) -> str:
        """A second click turns the order round. Text begins with A, and numbers with the largest."""
        ascending = self.descending if column == self.column else is_text
        return self.link(sort=column, order="asc" if ascending else None)
