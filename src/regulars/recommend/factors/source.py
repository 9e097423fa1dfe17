"""The ratings to learn from: stars where a shop has enough of them, or else those derived from orders."""

from typing import NamedTuple

import numpy as np
import polars as pl

from regulars.errors import RegularsError
from regulars.messages import Action
from regulars.recommend.histories import Ints, customer_keys
from regulars.recommend.interface import CsrRows, Training
from regulars.recommend.ratings import RatingScale, customer_products

# Fewer stars than this, for each pair of a customer and a bought product, say less than the orders do.
_ENOUGH_STARS = 0.5


class Source(NamedTuple):
    keys: Ints  # of the customers, in order
    ratings: CsrRows  # a row for each of them
    are_stars: bool


def choose_ratings(training: Training) -> Source:
    settings = training.settings.recommend
    pairs = customer_products(training.history)
    stars = pl.concat(training.history.map(lambda shard: shard.ratings))
    if settings.isvd.ratings == "stars" and stars.is_empty():
        raise RegularsError(
            'recommend.isvd.ratings is "stars", but there are no star ratings of the shop\'s products to learn '
            "from. Import some with ",
            Action("import_", "FILE", kind="ratings"),
            ". A backtest needs their dates.",
        )
    enough = stars.height >= _ENOUGH_STARS * pairs.height and stars["rating"].n_unique() > 1
    are_stars = enough if settings.isvd.ratings == "auto" else settings.isvd.ratings == "stars"
    table = stars if are_stars else RatingScale.fit(pairs, settings.neighbours.scale).rate(pairs)
    ids = table["customer_id"].unique()
    keyed = ids.to_frame().with_columns(key=customer_keys(ids.to_list())).sort("key").with_row_index("row")
    table = table.join(keyed, on="customer_id").sort("row", "product")
    ratings = CsrRows.of(keyed.height, *(table[name].to_numpy() for name in ("row", "product", "rating")))
    return Source(np.array(keyed["key"], np.int64), ratings, are_stars)
