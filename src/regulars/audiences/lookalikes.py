"""Customers outside an audience whose portraits are nearest to its members'.

Nearness is in RFM, order value, tenure, loyalty, discounts, returns, favourites and country.
"""

import numpy as np
import polars as pl

from regulars.cluster.kmeans import kmeans
from regulars.cluster.lloyd import nearest_centre
from regulars.cluster.preprocessing import Scaler
from regulars.errors import RegularsError
from regulars.messages import Option

_NUMBERS = (
    "recency",
    "frequency",
    "monetary",
    "order_value",
    "tenure_days",
    "loyalty",
    "discount_share",
    "return_rate",
)
_TRAITS = ("favourite_category", "favourite_brand", "price_band", "country", "main_channel")
_MEMBERS_PER_TYPE, _MOST_TYPES, _MEMBERS_FITTED = 30, 8, 20_000


def look_alikes(portraits: pl.DataFrame, members: pl.Series, others: pl.Series, count: int) -> pl.Series:
    """Flags `count` of the `others`. Members may be of several types, so distance is to the nearest type."""
    if count < 1:
        raise RegularsError("Give ", Option("look_alikes"), " a number of at least 1.")
    if not members.any():
        raise RegularsError("Look-alikes need an audience that has members.")
    numbers = portraits.select(pl.col(name).cast(pl.Float64) for name in _NUMBERS if name in portraits)
    values = numbers.fill_null(strategy="mean").to_numpy()
    points = Scaler.fit(values, "log").transform(values)
    own = points[members.to_numpy()]
    types = min(_MOST_TYPES, 1 + len(own) // _MEMBERS_PER_TYPE)
    centres = kmeans(own[:: 1 + len(own) // _MEMBERS_FITTED], types, starts=3).centres
    likeness = -((points - centres[nearest_centre(points, centres)]) ** 2).sum(axis=1) / 2
    # A trait counts by how much commoner it is among members than among everyone.
    table = portraits.select(*(name for name in _TRAITS if name in portraits), members.alias("is_member"))
    member, share = pl.col("is_member"), len(own) / len(points)
    for name in table.columns[:-1]:
        lift = (member.sum() + 1) / (pl.len() * share + 1)
        likeness += table.select(lift.over(name).log()).to_series().to_numpy()
    chosen = np.zeros(len(points), bool)
    outside = np.flatnonzero(others.to_numpy())
    chosen[outside[np.argsort(-likeness[outside], kind="stable")[:count]]] = True
    return pl.Series(chosen)
