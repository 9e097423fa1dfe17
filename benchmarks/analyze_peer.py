"""The jobs of `regulars analyze` on Online Retail, with the usual libraries. `analyze.py` starts it.

Usage: analyze_peer.py ORDERS REPORT two-stage|als. It does less: it knows this file's columns, stores nothing,
drops returns in place of netting them, draws no chart, and backtests two goals of the four, without intervals.
"""

import sys
import warnings
from datetime import timedelta
from pathlib import Path

import pandas as pd
from lifetimes import BetaGeoFitter, GammaGammaFitter
from lifetimes.utils import summary_data_from_transaction_data
from mlxtend.frequent_patterns import apriori, association_rules
from rectools.metrics import NDCG, HitRate, calc_metrics
from rectools.models import PopularModel
from rectools_models import als, dataset_of, two_stage
from sklearn.cluster import KMeans
from sklearn.metrics import roc_auc_score, silhouette_score
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

warnings.simplefilter("ignore")
NAMES = {"CustomerID": "user_id", "StockCode": "item_id", "InvoiceDate": "datetime"}

sales = pd.read_csv(sys.argv[1], dtype={"InvoiceNo": str, "StockCode": str}, parse_dates=["InvoiceDate"])
sales = sales[sales.StockCode.str.match(r"\d{5}") & (sales.Quantity > 0) & (sales.UnitPrice > 0)]
sales = sales.rename(columns=NAMES).assign(money=sales.Quantity * sales.UnitPrice)
sales["month"] = sales.datetime.dt.to_period("M")
lines = sales.dropna(subset="user_id").astype({"user_id": int})
now = sales.datetime.max()


def segments(lines, moment):
    rfmq = lines.groupby("user_id").agg(
        r=("datetime", "max"), f=("InvoiceNo", "nunique"), m=("money", "sum"), q=("Quantity", "sum")
    )
    rfmq["r"] = (moment - rfmq.r).dt.days
    recent, large = (pd.qcut(rfmq[name].rank(method="first"), 3, labels=False).astype(str) for name in "rm")
    return rfmq.assign(segment=recent + large)


def forecast(lines, moment):
    known = summary_data_from_transaction_data(
        lines, "user_id", "datetime", "money", observation_period_end=moment
    )
    record, regulars = (known.frequency, known.recency, known["T"]), known[known.frequency > 0]
    orders = BetaGeoFitter(penalizer_coef=0.05).fit(*record).predict(90, *record)
    values = GammaGammaFitter(penalizer_coef=0.05).fit(regulars.frequency, regulars.monetary_value)
    return (
        orders * values.conditional_expected_average_profit(known.frequency, known.monetary_value)
    ).fillna(0)


def lists(dataset, customers, goal, kind):
    model = (
        PopularModel(period=timedelta(days=14))
        if kind == "popular"
        else als(64, 5)
        if kind == "als"
        else two_stage(goal)
    )
    with threadpool_limits(1, "blas"):  # as implicit asks
        return model.fit(dataset).recommend(customers, dataset, 10, filter_viewed=goal == "new")


tables = [
    sales.groupby(by)
    .agg({"money": "sum", "InvoiceNo": "nunique", "user_id": "nunique"})
    .nlargest(30, "money")
    for by in ("month", "Country", "item_id")
]
tables.append(
    lines.groupby([lines.groupby("user_id").month.transform("min"), "month"]).user_id.nunique().unstack()
)

today, then = segments(lines, now), now - timedelta(days=90)
tables += [
    today.groupby("segment").median(),
    pd.crosstab(segments(lines[lines.datetime < then], then).segment, today.segment),
]
points = StandardScaler().fit_transform(today[list("rfmq")])
tables.append(
    pd.DataFrame(
        [
            silhouette_score(points, KMeans(k, n_init=10, random_state=0).fit_predict(points))
            for k in range(2, 9)
        ]
    )
)

earlier = forecast(lines[lines.datetime < then], then)
came_back = earlier.index.isin(lines[lines.datetime >= then].user_id)
tables.append(pd.DataFrame([[forecast(lines, now).sum(), roc_auc_score(came_back, earlier)]]))

baskets = sales.groupby(["InvoiceNo", "item_id"]).size().astype(bool).unstack(fill_value=False)
# The quickest of its ways here; FP-growth takes ten times as long.
itemsets = apriori(baskets, min_support=0.01, use_colnames=True, max_len=2, low_memory=True)
tables.append(association_rules(itemsets, min_threshold=0.1).nlargest(8, "leverage"))

cut = now.normalize() - timedelta(days=27)
before, after = (
    lines[lines.datetime < cut],
    lines[lines.datetime >= cut].drop_duplicates(["user_id", "item_id"]),
)
after, dataset = after[after.user_id.isin(before.user_id)], dataset_of(before)
is_new = ~after.set_index(["user_id", "item_id"]).index.isin(before.set_index(["user_id", "item_id"]).index)
for goal, truth in (("any", after), ("new", after[is_new])):
    for kind in (sys.argv[3], "popular"):
        made = lists(dataset, truth.user_id.unique(), goal, kind)
        tables.append(pd.DataFrame([calc_metrics({"ndcg": NDCG(10), "hits": HitRate(10)}, made, truth)]))
tables.append(lists(dataset_of(lines), today.groupby("segment").m.idxmax().to_numpy(), "any", sys.argv[3]))
Path(sys.argv[2]).write_text("\n".join(table.to_html() for table in tables))
