"""Reproduces Chen et al. (2025) on Online Retail, with the paper's own cleaning."""

import polars as pl
from common import ONLINE_RETAIL, show, temporary_shop

from regulars import Shop

rows = pl.read_csv(ONLINE_RETAIL, schema_overrides={"InvoiceNo": pl.String, "StockCode": pl.String})
complete = rows.drop_nulls().unique(maintain_order=True)
cleaned = complete.filter(
    pl.col("StockCode").str.contains(r"^\d{5}$"), pl.col("Quantity") > 0, pl.col("UnitPrice") > 0
)

# The paper takes every five-digit code for merchandise, carriage included.
everything = {"merchandise": cleaned["StockCode"].unique().to_list()}
with temporary_shop(products=everything, recommend={"method": "none"}) as shop:
    account = shop.import_(cleaned).table()
    clusters = shop.segmentation("kmeans", k=3, scale="zscore")
    quartiles = dict(shop.segments("quartile").select("segment", "customers").rows())
    figures = [
        ("rows without blanks or duplicates", "401,604", f"{complete.height:,}"),
        ("rows of sales", "358,277", f"{account.filter(kind='sale')['rows'].item():,}"),
        ("customers", "4,314", f"{shop.customers().height:,}"),
        (
            "k-means, k = 3",
            "19 / 1,092 / 3,203",
            " / ".join(f"{n:,}" for n in clusters.summary()["customers"].sort()),
        ),
        ("high-value", "401", str(quartiles["high-value"])),
        ("churned", "393", str(quartiles["churned"])),
        ("potential", "35", str(quartiles["potential"])),
    ]
    show("Counts", pl.DataFrame(figures, schema=["step", "paper", "measured"], orient="row"))
    show("K-means on z-scores", clusters.trials.drop("chosen"))

    weighted = Shop(shop.path, settings={"products": everything, "recommend": {"method": "segment-cf"}})
    print("\n" + weighted.status()["notes"][-1], "The paper has 0.079, 0.390, 0.145, 0.386.")

    variants = [("0/1 baseline", "binary-cf", {})] + [
        (f"segments, {scale}, {cosine} cosine", "segment-cf", {"scale": scale, "cosine": cosine})
        for cosine in ("full", "co-rated")
        for scale in ("minmax", "zscore")
    ]
    results = []
    for label, method, neighbours in variants:
        variant = Shop(
            shop.path,
            settings={"products": everything, "recommend": {"method": "none", "neighbours": neighbours}},
        )
        folds = variant.evaluate([method], protocol="five-fold").with_columns(method=pl.lit(label))
        results.append(folds.filter(pl.col("segment").is_in(["all", "mean of segments"])))
    table = (
        pl.concat(results)
        .with_columns(k=pl.format("F1@{}", "k"))
        .pivot("k", index=["method", "segment"], values="f1")
    )
    show("Five folds. The paper reports F1@5 of 0.171 for the baseline and 0.309 within segments.", table)
