"""The verbs for looking things up a page at a time."""

from typing import Any
from zlib import crc32

import polars as pl

from regulars.errors import require_choice
from regulars.schema import from_money
from regulars.shop.base import Id
from regulars.shop.marketing import Marketing
from regulars.store.uploads import Uploads


class Browsing(Marketing):
    def search_customers(
        self,
        text: str = "",
        *,
        segment: str | None = None,
        where: str | None = None,
        audience: str | None = None,
        by: str = "monetary",
        skip: int = 0,
        n: int = 50,
    ) -> tuple[pl.DataFrame, int]:
        """`n` portraits whose id, email or name holds `text`, the largest `by` first, and how many match in all."""
        build = self._current()
        portraits, members = build.portraits, self._members(where, audience)
        require_choice("column", by, portraits.columns)
        if segment is not None:
            require_choice("segment", segment, build.choices["segment"])
            members &= portraits["segment"] == segment
        if text:
            members &= portraits.select(_mentions(text, "customer_id", "email", "customer_name")).to_series()
        # Only the key is sorted, and only as far as the page.
        keys = portraits.select(key=by).with_row_index("row").filter(members)
        first = keys.top_k(min(skip + n, keys.height), by=["key", "row"], reverse=[False, True])
        rows = first.sort("key", "row", descending=[True, False], nulls_last=True)["row"][skip:]
        return portraits[rows], keys.height

    def search_products(self, text: str = "", n: int = 20) -> pl.DataFrame:
        """Products whose id or name holds `text`. One whose id or name is just that comes first."""
        named = ("product_id", "product_name")
        exact = pl.any_horizontal(pl.col(*named).str.to_lowercase() == text.lower()).fill_null(False)
        products = self._current().history.products.table.filter(_mentions(text, *named))
        ranked = products.sort(pl.col("product_id") == text, exact, descending=True, maintain_order=True)
        return ranked.head(n).select(*named, "category", "brand")

    def purchases(self, customer: Id) -> pl.DataFrame:
        """A customer's purchases that stand, the latest first."""
        history, id = self._current().history, self.customer(customer)["basic"]["customer_id"]
        lines = history.shard(crc32(id.encode()) % history.shards).purchases.filter(customer_id=id)
        products = history.products.table.select(
            "product_id", "product_name", product=pl.int_range(pl.len(), dtype=pl.Int32)
        )
        return (
            lines.join(products, on="product", how="left")
            .sort("ordered_at", "product_id", descending=[True, False])
            .select(
                "ordered_at",
                "product_id",
                "product_name",
                quantity="net_quantity",
                amount=from_money(pl.col("net_amount")),
            )
        )

    def measure(self, where: str) -> dict[str, Any]:
        """What an audience with this condition would hold: `customers`, their `share`, and their spend."""
        portraits, members = self._current().portraits, self._members(where, None)
        spend = portraits.select(name for name in ("monetary", "expected_spend_90d") if name in portraits)
        sums = spend.filter(members).sum().row(0, named=True)
        return {"customers": members.sum(), "share": members.mean(), **sums}

    def _export_download(self, id: str, name: str, **options: Any) -> None:
        """Export into the one file of an upload, for a browser to fetch."""
        upload = Uploads(self._folder).get(id)
        try:
            mailing = self.export_audience(name, upload.files()[0], **options)
        except BaseException:
            upload.delete()
            raise
        upload.keep_note("export", {"audience": name, "summary": str(mailing).splitlines()})


def _mentions(text: str, *columns: str) -> pl.Expr:
    texts = pl.col(*columns).cast(pl.String).str.to_lowercase()
    return pl.any_horizontal(texts.str.contains(text.lower(), literal=True)).fill_null(False)
