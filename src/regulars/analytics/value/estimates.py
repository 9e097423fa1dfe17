"""From groups' tallies to their value at each horizon, with its range, margin and payback."""

import numpy as np
import polars as pl

from regulars.analytics.value.model import ValueModel, credible_level
from regulars.analytics.value.tallies import EDGES, HORIZONS, Floats, Tallies
from regulars.days import month_number

_Z = 1.2816  # for a range of 80%
# The error of a projection that more customers would not remove: seasons, and changes in the shop.
_DRIFT = 0.25
_MOST_REACH = 4  # nothing is projected beyond this many times the age of the data
_FEW_CUSTOMERS = 30
_PRIOR_CUSTOMERS = 30  # the weight of the shop's variance, beside a group's own
_PRIOR_PURCHASES = 10  # that of the shop's margin on later orders
_LEAST_COST_COVERAGE = 0.5
_BIN_ENDING = {int(age): at for at, age in enumerate(EDGES[1:])}
_PAYBACK_BINS = [at for age, at in _BIN_ENDING.items() if age == 1 or age >= HORIZONS[0]]


def estimates(
    groups: Tallies, model: ValueModel, *, are_cohorts: bool, margin: float | None, cost: float | None
) -> pl.DataFrame:
    """One row for each group. `margin` is assumed where a line has no cost, and `cost` is that of a new customer."""
    first, revenue = model.calendar.first, groups.by_bin("revenue")
    customers = groups.by_bin("purchases")[:, 0]
    # A cohort's own purchases are weighed here, so they must not be in its expectation too.
    assumed = model.prior_level if are_cohorts else model.level
    expected = groups.over_customers((model.seen * assumed).sum(1, keepdims=True), first)[:, 0]
    level, level_variance = credible_level(revenue[:, 1:].sum(1), expected, customers, model.typical)
    projected = groups.over_customers(model.to_come * assumed, first) * level[:, None]
    margins, coverage = _margins(groups, model, projected, margin)
    values, projected, margins = (
        sums.cumsum(1) / customers[:, None] for sums in (revenue + projected, projected, margins)
    )
    reach = (model.calendar.last - first).days + 1
    values[:, _MOST_REACH * reach < EDGES[1:]] = margins[:, _MOST_REACH * reach < EDGES[1:]] = np.nan

    columns = {"first_order": values[:, 0]}
    margin_error = np.sqrt(_margin_variance(model.cohorts) / customers)
    for horizon, variance in zip(HORIZONS, _relative_variances(groups, model), strict=True):
        value, earned, ahead = (found[:, _BIN_ENDING[horizon]] for found in (values, margins, projected))
        share, unseen = _ratio(ahead, value), np.log(max(horizon / reach, 1))
        projection_variance = _DRIFT**2 * (1 + unseen) ** 2 + np.log1p(level_variance)
        if are_cohorts:  # what these very customers will have brought, of which only the projection is open
            chance = _ratio(np.full_like(ahead, model.typical), ahead * customers)
            low, high = (value + ahead * (end - 1) for end in _gamma_range(projection_variance + chance))
        else:  # what more customers like these would bring
            factor = np.exp(_Z * np.sqrt(np.log1p(variance / customers) + share**2 * projection_variance))
            low, high = value / factor, value * factor
        margin_open = _Z * margin_error * value * (np.sqrt(share) if are_cohorts else 1)
        below, above = (np.hypot((end - value) * _ratio(earned, value), margin_open) for end in (low, high))
        columns |= {
            f"revenue_{horizon}d": value,
            f"revenue_{horizon}d_low": low,
            f"revenue_{horizon}d_high": high,
            f"margin_{horizon}d": earned,
            f"margin_{horizon}d_low": earned - below,
            f"margin_{horizon}d_high": earned + above,
            f"projected_{horizon}d_share": np.where(np.isnan(value), np.nan, share),
        }
    columns |= {
        # A cohort's range is that of past customers, and says too little of the next one.
        "may_pay": columns[f"margin_{HORIZONS[-1]}d_low"].clip(0) * (np.nan if are_cohorts else 1),
        "cost_coverage": coverage,
        "left_out": groups.by_bin("left_out").sum(1),
    }
    table = pl.DataFrame(columns).fill_nan(None)
    shares = pl.selectors.ends_with("_share", "_coverage")
    table = table.with_columns((~shares).round(2), shares.round(4))
    youngest = groups.arrivals.group_by("key", maintain_order=True).agg(pl.max("first_day"))
    age = (model.calendar.last - pl.col("first_day")).dt.total_days() + 1
    described = youngest.select(
        "key",
        customers=pl.Series(customers).cast(pl.Int64),
        few_customers=pl.Series(customers < _FEW_CUSTOMERS),
        projected=age < HORIZONS[-1],
        days_observed=age,
    )
    return described.hstack(table if cost is None else table.hstack(_payback(values, margins, cost)))


def _ratio(part: Floats, whole: Floats) -> Floats:
    return np.asarray(np.divide(part, whole, out=np.zeros(np.shape(part)), where=whole > 0))


def _gamma_range(variance: Floats) -> tuple[Floats, Floats]:
    """Of a gamma distribution with mean 1, after Wilson and Hilferty (1931). The range always holds the mean."""
    middle, reach = 1 - variance / 9, _Z * np.sqrt(variance) / 3
    return (middle - reach).clip(0) ** 3, (middle + reach).clip(1) ** 3


def _margins(
    groups: Tallies, model: ValueModel, projected: Floats, assumed: float | None
) -> tuple[Floats, Floats]:
    """Margins by group and bin, and each group's share of revenue whose cost is known."""
    revenue, costed, known = (groups.by_bin(name) for name in ("revenue", "costed", "margin"))
    coverage = _ratio(costed.sum(1), revenue.sum(1))
    if assumed is None:
        rate = np.where(coverage >= _LEAST_COST_COVERAGE, _ratio(known.sum(1), costed.sum(1)), np.nan)
    else:
        rate = np.full(len(revenue), assumed)
    margins = known + (revenue - costed) * rate[:, None]
    # Later orders are not like the first, which may have had a discount: they lean on the shop's later orders.
    shop_costed, shop_known = (model.cohorts.by_bin(name)[:, 1:].sum() for name in ("costed", "margin"))
    usual = coverage * shop_known / shop_costed + (1 - coverage) * rate if shop_costed else rate
    weight = _PRIOR_PURCHASES * model.typical
    later_rate = (margins[:, 1:].sum(1) + weight * usual) / (revenue[:, 1:].sum(1) + weight)
    return margins + projected * later_rate[:, None], coverage


def _margin_variance(shop: Tallies) -> float:
    """How far a customer's margin strays from the shop's rate, squared, relative to the mean revenue."""
    costed, margin = (float(shop.bins[name].sum()) for name in ("costed", "margin"))
    if not costed:
        return 0
    sums, rate = shop.moments.sum().row(0, named=True), margin / costed
    residual = sums["margin_2"] - 2 * rate * sums["costed_margin"] + rate**2 * sums["costed_2"]
    return float(max(residual, 0) * int(shop.arrivals["customers"].sum()) / costed**2)


def _relative_variances(groups: Tallies, model: ValueModel) -> list[Floats]:
    """For each horizon, the variance between a group's customers over their squared mean.

    Only customers of that age count. With few of them it leans on the shop's, and that on the shorter horizon's.
    """

    def blended(moments: pl.DataFrame, horizon: int, prior: Floats) -> Floats:
        count, total, squares = (
            moments[f"{name}_{horizon}"].cast(pl.Float64).to_numpy()
            for name in ("complete", "sum", "squares")
        )
        scatter, freedom = (_ratio(squares * count, total**2) - 1).clip(0) * count, (count - 1).clip(0)
        return np.asarray((scatter + _PRIOR_CUSTOMERS * prior) / (freedom + _PRIOR_CUSTOMERS))

    shop = model.cohorts.moments.filter(pl.col("key") >= month_number(model.counted_from)).sum()
    variances, usual = [], np.ones(1)
    for horizon in HORIZONS:
        usual = blended(shop, horizon, usual)
        variances.append(blended(groups.moments, horizon, usual))
    return variances


def _payback(values: Floats, margins: Floats, cost: float) -> pl.DataFrame:
    """The month from which the margin, or without one the revenue, stays above the cost. 0 is the first order."""
    has_margin = ~np.isnan(margins[:, 0])
    earned = np.where(has_margin[:, None], margins, values)[:, _PAYBACK_BINS].round(2)
    is_known = ~np.isnan(earned)
    stays = np.logical_and.accumulate(((earned >= cost) | ~is_known)[:, ::-1], axis=1)[:, ::-1] & is_known
    months = pl.Series(np.where(stays.any(1), stays.argmax(1), np.nan)).fill_nan(None).cast(pl.Int64)
    basis = pl.Series(has_margin).replace_strict({True: "margin", False: "revenue"}, return_dtype=pl.String)
    return pl.DataFrame({"payback_month": months, "payback_basis": basis})
