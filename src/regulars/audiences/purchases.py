"""The functions with which an audience asks what was bought, and when."""

from functools import lru_cache, partial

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
            return self._total(from_money(pl.sum("net_amount")), pl.lit(True), arguments)
        if function == "orders":
            return self._total(pl.n_unique("order_key").cast(pl.Int64), pl.lit(True), arguments)
        if not arguments:
            raise RegularsError(f"{function}() needs to know what, as in {function}('Tents').")
        wanted = arguments[0] if isinstance(arguments[0], str) else f"{arguments[0]:.0f}"
        products = self._products(function.removeprefix("bought").lstrip("_"), wanted)
        return self._total(pl.len(), pl.col("product").is_in(products.implode()), arguments[1:]) > 0

    def _products(self, column: str, wanted: str) -> pl.Series:
        table = self._history.products.table.with_columns(number=pl.int_range(pl.len(), dtype=pl.Int32))
        columns = [column] if column else ["product_id", "product_name"]
        pattern = f"(?i)^{'.*'.join(map(pl.escape_regex, wanted.split('%')))}$"
        for fits in (pl.col(columns) == wanted, pl.col(columns).str.contains(pattern)):
            if (found := table.filter(pl.any_horizontal(fits))).height:
                return found["number"]
        known = pl.concat([table[name] for name in columns]).drop_nulls().unique().to_list()
        raise RegularsError(f"There is no {column or 'product'} {wanted!r}.{did_you_mean(wanted, known)}")

    def _total(self, total: pl.Expr, keep: pl.Expr, when: tuple[Argument, ...]) -> pl.Series:
        keep &= pl.col("ordered_at").is_between(*period(when, self._history.now), closed="left")
        parts = self._history.map(
            lambda shard: shard.purchases.filter(keep).group_by("customer_id").agg(total=total)
        )
        totals = self._customers.join(pl.concat(parts), on="customer_id", how="left", maintain_order="left")
        return totals["total"].fill_null(0)
