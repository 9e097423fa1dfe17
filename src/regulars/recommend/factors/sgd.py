"""Fits ISVD++ by stochastic gradient descent on the squared error, with L2 penalties."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from regulars.jit import kernel
from regulars.recommend.arrays import CsrRows, Floats, Ints, Products
from regulars.recommend.factors.model import Model, Side


@dataclass(frozen=True, kw_only=True)
class SgdOptions:
    """Hyperparameters. The defaults suit ratings with a standard deviation of about one."""

    factors: int = 32
    epochs: int = 20
    rate: float = 0.02
    penalty: float = 0.08
    spread: float = 0.05  # of the factors at the start
    heat: bool = True
    activity: bool = True
    negatives: int = 0  # unrated products that are drawn for each rating, and taken to be rated zero
    seed: int = 0


def fit_model(ratings: CsrRows, products: int, options: SgdOptions) -> Model:
    """The model of a (customers, products) matrix of ratings, whose rows are sorted by product."""
    rng = np.random.default_rng(options.seed)
    given, received = np.diff(ratings.starts), np.bincount(ratings.product, minlength=products)
    entries, customer_of = len(ratings.value), ratings.entry_rows()
    mean = ratings.value.sum(dtype=np.float64) / max(entries, 1) / (1 + options.negatives)
    model = Model(
        np.array([mean], np.float32),
        _initialised(given, options, rng),
        _initialised(received, options, rng),
        np.zeros((products, options.factors), np.float32),
        (received * options.heat).astype(np.float32),
    )
    in_heat = np.full(entries, options.heat, np.float32)
    raters = sparse.csr_array((in_heat, ratings.product, ratings.starts), (len(given), products)).T
    # Activities have long tails, where a step at the full rate would overshoot.
    steepest = max(np.square(side.activity).max(initial=1) for side in (model.customers, model.products))
    steps = np.array([options.rate, options.rate / steepest, options.penalty], np.float32)
    model.heat_sums[:] = raters @ model.customers.factors
    for _ in range(options.epochs):
        drawn = rng.integers(products, size=(entries, options.negatives), dtype=np.int32)
        summed = model.customers.factors.copy()
        run_epoch(model, summed, ratings, customer_of, rng.permutation(entries), drawn, steps)
        model.heat_sums[:] = raters @ model.customers.factors
    return model


def _initialised(counts: Ints, options: SgdOptions, rng: np.random.Generator) -> Side:
    factors = rng.normal(0, options.spread, (len(counts), options.factors)) * (counts > 0)[:, None]
    activity = np.zeros(len(counts), np.float32)
    if options.activity and len(counts) and counts.std():
        activity[:] = (counts - counts.mean()) / counts.std()
    return Side(factors.astype(np.float32), np.zeros_like(activity), activity, np.zeros(1, np.float32))


@kernel
def run_epoch(
    model: Model,
    summed: Floats,
    ratings: CsrRows,
    customer_of: Ints,
    order: Ints,
    drawn: Products,
    steps: Floats,
) -> None:
    """A step for each entry in `order`, and for each product `drawn` beside it that the customer has not rated.

    `summed` holds the customers' factors as they went into the heat, which stays fixed meanwhile.
    """
    rate, activity_rate, penalty = steps[0], steps[1], steps[2]
    customers, products = model.customers, model.products
    p, q, sums = customers.factors, products.factors, model.heat_sums
    alpha, beta = customers.activity_weight, products.activity_weight
    heated = np.empty(p.shape[1], np.float32)
    for at, entry in enumerate(order):
        u = customer_of[entry]
        for draw in range(-1, drawn.shape[1]):
            if draw < 0:
                i, rating, rated = ratings.product[entry], ratings.value[entry], np.float32(1)
            else:
                i, rating, rated = drawn[at, draw], np.float32(0), np.float32(0)
                # A binary search of the customer's row.
                place, left = ratings.starts[u], ratings.starts[u + 1] - ratings.starts[u]
                while left > 1:
                    half = left // 2
                    place += half * (ratings.product[place + half] <= i)
                    left -= half
                if ratings.product[place] == i:
                    continue
            others = model.heat_counts[i] - rated
            share = np.float32(1) / others if others > 0 else np.float32(0)
            for f in range(len(heated)):
                heated[f] = q[i, f] + share * (sums[i, f] - rated * summed[u, f])
            z_u, z_i = customers.activity[u], products.activity[i]
            residual = rating - model.mean[0] - customers.bias[u] - products.bias[i]
            error = residual - alpha[0] * z_u - beta[0] * z_i
            for f in range(len(heated)):
                error -= p[u, f] * heated[f]
            customers.bias[u] += rate * (error - penalty * customers.bias[u])
            products.bias[i] += rate * (error - penalty * products.bias[i])
            alpha[0] += activity_rate * (error * z_u - penalty * alpha[0])
            beta[0] += activity_rate * (error * z_i - penalty * beta[0])
            for f in range(len(heated)):
                own = p[u, f]
                p[u, f] += rate * (error * heated[f] - penalty * own)
                q[i, f] += rate * (error * own - penalty * q[i, f])
