"""Forecasts of the last 90 days of two public shops, beside BG/NBD with Gamma-Gamma.

    pip install -r benchmarks/requirements.txt
    python benchmarks/forecasts.py [DAYS_EARLIER]

The truth, and the peer's input, are merchandise lines with positive quantity and price, returned or not.
"""

import sys
import warnings
from datetime import datetime, time, timedelta

import numpy as np
import polars as pl
from common import show, temporary_shop
from lifetimes import BetaGeoFitter, GammaGammaFitter
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score
from splits import SHOPS

DAYS = 90
AMOUNTS = {
    "Online Retail": pl.col("Quantity") * pl.col("UnitPrice"),
    "Complete Journey": pl.col("sales_value"),
}
MOMENT = pl.col("ordered_at")


def regulars(rows, catalogue):
    with temporary_shop(recommend={"method": "none"}) as shop:
        shop.import_(rows, *catalogue)
        return shop.customers().select("customer_id", score="p_order_next_90d", spend="expected_spend_90d")


def peer(lines, cut):
    days = (
        lines.group_by("customer_id", day=MOMENT.dt.date()).agg(pl.sum("amount")).sort("customer_id", "day")
    )
    summary = days.group_by("customer_id", maintain_order=True).agg(
        repeats=pl.len() - 1,
        span=(pl.max("day") - pl.min("day")).dt.total_days(),
        age=(cut.date() - pl.min("day")).dt.total_days(),
        value=pl.col("amount").slice(1).mean().fill_null(0),
    )
    repeats, span, age, value = summary.drop("customer_id").to_numpy().T
    orders = BetaGeoFitter(penalizer_coef=0.05).fit(repeats, span, age).predict(DAYS, repeats, span, age)
    values = GammaGammaFitter(penalizer_coef=0.05).fit(repeats[repeats > 0], value[repeats > 0])
    spend = orders * values.conditional_expected_average_profit(repeats, value)
    score, spend = (np.nan_to_num(np.asarray(forecast)).clip(0) for forecast in (orders, spend))
    return summary.select("customer_id", score=score, spend=spend)


def measures(forecasts, truth):
    both = truth.join(forecasts, on="customer_id", how="left").fill_null(0)
    return {
        "customers": both.height,
        "AUC": roc_auc_score(both["spent"] > 0, both["score"]),
        "spend MAE": (both["spend"] - both["spent"]).abs().mean(),
        "rank correlation": spearmanr(both["spend"], both["spent"]).statistic,
        "forecast total": round(both["spend"].sum()),
        "actual total": round(both["spent"].sum()),
    }


def compare(name, days_earlier):
    rows, catalogue, is_paid = SHOPS[name]()
    with temporary_shop(recommend={"method": "none"}, forecasts={"enabled": False}) as shop:
        shop.import_(rows, *catalogue)
        merchandise = shop.sales("product")["product_id"].implode()
    end = datetime.combine(rows["ordered_at"].max(), time.min) + timedelta(days=1 - days_earlier)
    cut = end - timedelta(days=DAYS)
    lines = rows.filter(is_paid, pl.col("product_id").is_in(merchandise), end > MOMENT).drop_nulls(
        "customer_id"
    )
    lines = lines.with_columns(amount=AMOUNTS[name])
    truth = lines.filter(MOMENT.min().over("customer_id") < cut).group_by("customer_id")
    truth = truth.agg(spent=pl.col("amount").filter(cut <= MOMENT).sum())
    forecasts = {
        "Regulars": regulars(rows.filter(cut > MOMENT), catalogue),
        "BG/NBD + Gamma-Gamma": peer(lines.filter(cut > MOMENT), cut),
    }
    results = [{"method": method, **measures(table, truth)} for method, table in forecasts.items()]
    show(f"{name}, {DAYS} days from {cut:%Y-%m-%d}", results)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "invalid value")  # the peer's NaN forecasts
    for name in SHOPS:
        compare(name, int(sys.argv[1]) if sys.argv[1:] else 0)
