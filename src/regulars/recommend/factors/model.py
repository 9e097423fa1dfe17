"""The ISVD++ model, which predicts customer u's rating of product i as

    mean + b_u + b_i + p_u . (q_i + h_i) + alpha z_u + beta z_i.

The feature heat h_i is the mean of p_v over the other customers who rated i. The activities z are the
standardised numbers of ratings. Without heat and activities, this is plain SVD.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regulars.recommend.arrays import Floats, Ints, Products


class Side(NamedTuple):
    """The parameters of the customers, or those of the products."""

    factors: Floats  # (rows, factors)
    bias: Floats
    activity: Floats
    activity_weight: Floats  # (1,): alpha or beta

    def offsets(self, rows: Ints | Products) -> Floats:
        offsets: Floats = self.bias[rows] + self.activity_weight * self.activity[rows]
        return offsets


class Model(NamedTuple):
    mean: Floats  # (1,)
    customers: Side
    products: Side
    heat_sums: Floats  # (products, factors): the sum of the raters' factors
    heat_counts: Floats  # the raters in each sum; all zero without heat

    def predict(self, customers: Ints, products: Products, rated: bool | NDArray[np.bool_] = False) -> Floats:
        """A rating for each pair. Where a pair was `rated` in training, the customer is left out of the heat."""
        own = self.customers.factors[customers]
        others = self.heat_counts[products] - rated
        share = (others > 0) / np.maximum(others, 1)
        heat = (self.heat_sums[products] - own * np.reshape(rated, (-1, 1))) * share[:, None]
        match = (own * (self.products.factors[products] + heat)).sum(axis=1)
        baseline = self.mean + self.customers.offsets(customers) + self.products.offsets(products)
        return np.asarray(baseline + match)

    def predict_unrated(self, customers: Ints, products: Products) -> Floats:
        """Ratings of shape (customers, products), as if none of the pairs was rated in training."""
        heat = self.heat_sums[products] / np.maximum(self.heat_counts[products], 1)[:, None]
        # In double precision, so that a customer's result does not depend on who else is in the batch.
        own = self.customers.factors[customers].astype(np.float64)
        ratings = own @ (self.products.factors[products] + heat).T
        ratings += self.products.offsets(products)
        ratings += (self.mean + self.customers.offsets(customers))[:, None]
        return ratings.astype(np.float32)
