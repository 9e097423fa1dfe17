"""The functions with which an audience asks what was bought, and when."""

from functools import cached_property, lru_cache, partial

import numpy as np
import polars as pl

from regulars.audiences.expressions import Argument, Lookup
from regulars.audiences.periods import period
from regulars.errors import RegularsError, did_you_mean
from regulars.history.history import History
from regulars.schema import from_money


class Purchases:
    """Each answer has one value for each of `customers`. Only purchases that stand count."""

    def __init__(self, history: History, customers: pl.Series) -> None:
        self._history = history
        self._customers = customers.cast(pl.Categorical).to_frame("customer_id")
        answer = lru_cache(64)(self._answer)
        self.functions: dict[str, Lookup] = {
            name: partial(answer, name)
            for name in ("bought", "bought_category", "bought_brand", "spent", "orders")
        }

    def _answer(self, function: str, *arguments: Argument) -> pl.Series:
        if function == "spent":
            lines = self._during(arguments)
            return pl.select(from_money(pl.lit(self._total(lines, lines["net_amount"])))).to_series()
        if function == "orders":
            return self._total(self._during(arguments).filter("begins_order"))
        if not arguments:
            raise RegularsError(f"{function}() needs to know what, as in {function}('Tents').")
        wanted = arguments[0] if isinstance(arguments[0], str) else f"{arguments[0]:.0f}"
        products = self._products(function.removeprefix("bought").lstrip("_"), wanted)
        lines = self._during(arguments[1:]).select("row", "product")
        return self._total(lines.filter(pl.col("product").is_in(products.implode()))) > 0

    def _products(self, column: str, wanted: str) -> pl.Series:
        table = self._history.products.table.with_columns(number=pl.int_range(pl.len(), dtype=pl.Int32))
        columns = [column] if column else ["product_id", "product_name"]
        pattern = f"(?i)^{'.*'.join(map(pl.escape_regex, wanted.split('%')))}$"
        for fits in (pl.col(columns) == wanted, pl.col(columns).str.contains(pattern)):
            if (found := table.filter(pl.any_horizontal(fits))).height:
                return found["number"]
        known = pl.concat([table[name] for name in columns]).drop_nulls().unique().to_list()
        raise RegularsError(f"There is no {column or 'product'} {wanted!r}.{did_you_mean(wanted, known)}")

    def _during(self, when: tuple[Argument, ...]) -> pl.DataFrame:
        start, stop = (
            self._lines["ordered_at"].search_sorted(at, "left") for at in period(when, self._history.now)
        )
        return self._lines.slice(start, stop - start)

    def _total(self, lines: pl.DataFrame, weights: pl.Series | None = None) -> pl.Series:
        sums = np.bincount(
            lines["row"].to_numpy(), None if weights is None else weights.to_numpy(), self._customers.height
        )
        return pl.Series(sums)

    @cached_property
    def _lines(self) -> pl.DataFrame:
        """All purchases in order of time, each with its customer's `row`: 24 bytes a line."""
        rows = self._customers.with_row_index("row")
        begins_order = pl.col("order_key").is_first_distinct().alias("begins_order")
        parts = self._history.map(
            lambda shard: (
                shard.purchases.select("customer_id", "ordered_at", "product", "net_amount", begins_order)
                .join(rows, on="customer_id")
                .drop("customer_id")
            )
        )
        return pl.concat(parts).sort("ordered_at")
