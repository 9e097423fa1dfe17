"""The result of a segmentation, whatever its method, and the customers' movement between two of them."""

from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from regulars.customers.rfmq import INDICATORS, INTERNAL_COLUMNS

NO_CUSTOMER = "not a customer"


@dataclass(frozen=True)
class Segment:
    name: str
    description: str
    action: str


@dataclass(frozen=True)
class Segmentation:
    segments: list[Segment]  # the most valuable first
    customers: pl.DataFrame  # the customer table with a column `segment`, and any scores of the method
    notes: list[str] = field(default_factory=list)
    trials: pl.DataFrame | None = None  # `k, sse, silhouette, hartigan, chosen`, for methods that choose k

    def portraits(self) -> pl.DataFrame:
        leading = ["customer_id", "segment", *INDICATORS, "country"]
        return self.customers.select(*leading, pl.exclude(*leading, *INTERNAL_COLUMNS))

    def summary(self) -> pl.DataFrame:
        """One row for each segment that has customers. Shares are of known customers, without guests."""
        return self._summary.clone()

    @cached_property
    def _summary(self) -> pl.DataFrame:
        # Lazily, since an eager grouping would copy every column of the mapped portraits.
        figures = (
            self.customers.lazy()
            .group_by("segment")
            .agg(
                pl.len().cast(pl.Int64).alias("customers"),
                pl.sum("monetary").round(4).alias("revenue"),
                pl.col(INDICATORS).median().name.prefix("median_"),
                *self._four_class_figures(),
            )
            .collect()
        )
        described = pl.DataFrame(
            [(segment.name, segment.description, segment.action) for segment in self.segments],
            schema=dict.fromkeys(("segment", "description", "action"), pl.String),
            orient="row",
        )
        return described.join(figures, on="segment", maintain_order="left").select(
            "segment",
            "customers",
            (pl.col("customers") / pl.sum("customers")).alias("customer_share"),
            "revenue",
            (pl.col("revenue") / pl.sum("revenue")).fill_nan(0).alias("revenue_share"),
            (pl.col("^profit$") / pl.col("^profit$").sum()).fill_nan(0).name.suffix("_share"),
            "^(growth|loyalty|confidence)$",
            "^median_.*$",
            "description",
            "action",
        )

    def _four_class_figures(self) -> list[pl.Expr]:
        """Growth is of profit where every customer's is known, and otherwise of revenue."""
        customers = self.customers
        figures = [pl.mean(name).round(6) for name in ("loyalty", "confidence") if name in customers]
        whole, later = pl.sum("monetary"), pl.sum("later_spend")
        if "profit" in customers and not customers["profit"].has_nulls():
            whole, later = pl.sum("profit"), pl.sum("later_profit")
            figures.append(whole)
        if "later_spend" in customers:
            figures.append(
                pl.when(whole - later > 1e-6).then(later / (whole - later)).round(6).alias("growth")
            )
        return figures


def segment_by_rules(customers: pl.DataFrame, rules: list[tuple[Segment, pl.Expr]]) -> Segmentation:
    """Each customer goes to the first segment whose rule holds."""
    name = pl.coalesce(pl.when(rule).then(pl.lit(segment.name)) for segment, rule in rules)
    return Segmentation([segment for segment, _ in rules], customers.with_columns(segment=name))


def transitions(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    """`customer_id, from_segment, to_segment, monetary` of everyone, from two tables of segmented customers."""
    earlier = before.select("customer_id", from_segment="segment")
    later = after.select("customer_id", "monetary", to_segment="segment")
    both = earlier.join(later, on="customer_id", how="full", coalesce=True)
    return both.select(
        "customer_id",
        pl.col("from_segment", "to_segment").fill_null(NO_CUSTOMER),
        pl.col("monetary").fill_null(0),
    )


def transition_totals(moved: pl.DataFrame) -> pl.DataFrame:
    """`from_segment, to_segment, customers, revenue`, the largest flow first."""
    sums = moved.group_by("from_segment", "to_segment").agg(
        customers=pl.len().cast(pl.Int64), revenue=pl.sum("monetary").round(4)
    )
    return sums.sort("customers", "from_segment", "to_segment", descending=[True, False, False])
