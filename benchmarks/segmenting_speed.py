"""Import, RFMQ and the k = 2..8 sweep on Online Retail, beside pandas and scikit-learn."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
from common import ONLINE_RETAIL, show, side_by_side, temporary_shop
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import StandardScaler

from regulars.customers.clustering.fit import _cached_sweep


def with_regulars():
    _cached_sweep.cache_clear()  # or later rounds would find the sweep done
    with temporary_shop(
        segments={"method": "kmeans", "scale": "zscore"},
        recommend={"method": "none"},
        forecasts={"enabled": False},
    ) as shop:
        shop.import_(ONLINE_RETAIL)
        assert shop.segmentation().trials["k"].to_list() == list(range(2, 9))


def with_pandas(starts):
    """It does less: nothing is stored, and returns are dropped, not netted."""
    lines = pd.read_csv(
        ONLINE_RETAIL, dtype={"InvoiceNo": str, "StockCode": str}, parse_dates=["InvoiceDate"]
    )
    lines = lines.dropna().drop_duplicates()
    lines = lines[lines.StockCode.str.match(r"\d{5}") & (lines.Quantity > 0) & (lines.UnitPrice > 0)]
    lines["money"] = lines.Quantity * lines.UnitPrice
    rfmq = lines.groupby("CustomerID").agg(
        r=("InvoiceDate", "max"), f=("InvoiceNo", "nunique"), m=("money", "sum"), q=("Quantity", "sum")
    )
    rfmq["r"] = (lines.InvoiceDate.max() - rfmq.r).dt.days
    points = StandardScaler().fit_transform(rfmq)
    for k in range(2, 9):
        silhouette_score(points, KMeans(k, n_init=starts, random_state=0).fit_predict(points))


def help_page():
    subprocess.run([Path(sys.executable).with_name("regulars"), "--help"], check=True, capture_output=True)


times = side_by_side(
    {
        "Regulars (10 starts)": with_regulars,
        "pandas and scikit-learn, 10 starts": lambda: with_pandas(10),
        "pandas and scikit-learn, 1 start": lambda: with_pandas(1),
    }
)
ours = times["Regulars (10 starts)"]
show(
    "In one warm process",
    [{"job": job, "seconds": time, "Regulars' share": ours / time} for job, time in times.items()],
)
show("Whole process", side_by_side({"regulars --help, seconds": help_page}))
