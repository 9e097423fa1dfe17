"""ISVD++ on arrays, and the ratings that it learns from in a shop."""

from copy import deepcopy
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from support import START, orders

from regulars import Shop
from regulars.errors import RegularsError
from regulars.history.history import write_history
from regulars.recommend.arrays import CsrRows
from regulars.recommend.factors.cluster_neighbours import Clusters, pooled_top_lists
from regulars.recommend.factors.scorer import FactorScorer
from regulars.recommend.factors.sgd import SgdOptions, fit_model, run_epoch
from regulars.recommend.interface import Training
from regulars.recommend.methods import method_named
from regulars.store.files import Files
from regulars.store.imports import StoredImports

# Product 3 has one rater and product 4 has none.
RATED = np.array([[1, 1, 0, 1, 0], [1, 0, 1, 0, 0], [1, 1, 1, 0, 0], [0, 1, 0, 0, 0]], bool)
STARS = np.random.default_rng(0).integers(1, 6, RATED.shape)


def rows(values, rated):
    return CsrRows.of(len(rated), *np.nonzero(rated), values[rated])


def small_model(**options):
    return fit_model(rows(STARS, RATED), 5, SgdOptions(factors=3, spread=0.5, **options))


def standardised(counts):
    shares = counts / counts.sum()
    return (shares - shares.mean()) / shares.std()


def by_the_formula(model, u, i):
    """The prediction, q_i + h_i and the two activities."""
    customers, products = model.customers, model.products
    others = [customers.factors[v] for v in np.flatnonzero(RATED[:, i]) if v != u]
    heated = products.factors[i] + (np.mean(others, axis=0) if others else 0)
    z_u, z_i = standardised(RATED.sum(axis=1))[u], standardised(RATED.sum(axis=0))[i]
    activity = customers.activity_weight[0] * z_u + products.activity_weight[0] * z_i
    baseline = STARS[RATED].mean() + customers.bias[u] + products.bias[i]
    return baseline + customers.factors[u] @ heated + activity, heated, z_u, z_i


def test_predictions_follow_the_formula():
    model, (u, i) = small_model(), np.indices(RATED.shape).reshape(2, -1)
    expected = np.array([by_the_formula(model, *pair)[0] for pair in zip(u, i, strict=True)])
    assert model.predict(u, i, RATED.ravel()) == pytest.approx(expected, abs=1e-5)
    unrated = model.predict_unrated(np.arange(4), np.arange(5))[~RATED]
    assert unrated == pytest.approx(expected[~RATED.ravel()], abs=1e-5)


def test_without_heat_and_activity_it_is_plain_svd():
    model = small_model(heat=False, activity=False)
    customers, products = model.customers, model.products
    expected = model.mean + customers.bias[:, None] + products.bias + customers.factors @ products.factors.T
    assert model.predict(*np.nonzero(RATED), rated=True) == pytest.approx(expected[RATED], abs=1e-5)


def stepped(model, entry, drawn):
    after, steps = deepcopy(model), np.array([0.1, 0.05, 0.2], np.float32)
    customer_of, drawn = np.nonzero(RATED)[0].copy(), np.array([drawn], np.int32)
    run_epoch(
        after, model.customers.factors, rows(STARS, RATED), customer_of, np.array([entry]), drawn, steps
    )
    return after


@pytest.mark.parametrize("entry", range(RATED.sum()))
def test_one_step_follows_the_gradient(entry):
    before, (u, i) = small_model(), np.argwhere(RATED)[entry]
    predicted, heated, z_u, z_i = by_the_formula(before, u, i)
    error, after = STARS[u, i] - predicted, stepped(before, entry, [])
    for old, new, row, slope, z in (
        (before.customers, after.customers, u, heated, z_u),
        (before.products, after.products, i, before.customers.factors[u], z_i),
    ):
        factors, bias, weight = old.factors[row], old.bias[row], old.activity_weight
        assert new.factors[row] == pytest.approx(factors + 0.1 * (error * slope - 0.2 * factors), abs=1e-5)
        assert new.bias[row] == pytest.approx(bias + 0.1 * (error - 0.2 * bias), abs=1e-5)
        assert new.activity_weight == pytest.approx(weight + 0.05 * (error * z - 0.2 * weight), abs=1e-5)


def test_only_unrated_products_serve_as_negatives():
    model = small_model()
    with_draws, without = (stepped(model, 0, drawn).products.bias for drawn in (range(5), []))
    assert np.array_equal(with_draws < without, ~RATED[0])


def test_planted_low_rank_ratings_are_recovered():
    rng = np.random.default_rng(1)
    truth = 3 + rng.normal(size=(300, 3)) @ rng.normal(size=(3, 100)) / np.sqrt(3)
    seen = rng.random(truth.shape) < 0.4
    model = fit_model(rows(truth + rng.normal(0, 0.1, truth.shape), seen), 100, SgdOptions())
    assert np.sqrt(np.square(model.predict(*np.nonzero(~seen)) - truth[~seen]).mean()) < 0.25 * truth.std()


def test_the_pool_is_ordered_by_count_then_cluster_then_score():
    model = small_model()
    model.customers.factors[:] = 1
    scorer = FactorScorer(np.arange(4), CsrRows.empty(4), np.array([False]), model, np.arange(5))
    # The asker's own list, two neighbours' lists, and that of a customer in another cluster.
    scores = np.array([[0, 0, 0, 0, 0.9], [0.1, 0.2, 0.9, 0, 0], [0.1, 0, 0, 0.3, 0], [0, 0, 0, 0, 0.9]])
    clustered = Clusters(
        np.array([0, 0, 0, 1]), np.array([0, 0, 1, 0, 1]), np.arange(4), rows(scores, scores > 0)
    )
    pool = pooled_top_lists(clustered, scorer, np.array([0]), with_rated=True).sort("score", descending=True)
    assert pool.select("product", "lists").rows() == [(0, 2), (3, 1), (1, 1), (2, 1)]


def ratings(*given):
    """From tuples of (customer, product, stars, days after START or None)."""
    dated = [(*rest, None if day is None else START + timedelta(days=day)) for *rest, day in given]
    return pl.DataFrame(dated, ["customer_id", "product_id", "rating", "occurred_at"], orient="row")


def history_of(shop, folder, before=None):
    folder.mkdir()
    settings = shop._folder.settings()
    return write_history(StoredImports(shop._folder.imports()), settings, before, Files(folder))


def stars_in(history):
    table = pl.concat(history.map(lambda shard: shard.ratings))
    ids = history.products.table["product_id"]
    return {(customer, ids[product]): rating for customer, product, rating in table.rows()}


def two_camps(folder, **isvd):
    """Everyone buys at random, but even customers love the even products and odd customers the odd ones."""
    rng = np.random.default_rng(2)
    pairs = [(c, p) for c in range(120) for p in rng.choice(30, 16, replace=False)]
    shop = Shop(
        folder / "shop",
        settings={"recommend": {"method": "trending", "isvd": isvd}, "forecasts": {"enabled": False}},
    )
    shop.import_(orders(*((f"c{c}", f"o{c}", c % 20, f"p{p}", 1, 5.0) for c, p in pairs)))
    shop.import_(ratings(*((f"c{c}", f"p{p}", 1 if (c + p) % 2 else 5, 20) for c, p in pairs)))
    return shop


def share_loved(lists):
    customer, product = (lists[name].str.slice(1).cast(pl.Int64) for name in ("customer_id", "product_id"))
    return ((customer + product) % 2 == 0).mean()


@pytest.mark.parametrize(("method", "negatives"), [("isvd", 3), ("isvd", 0), ("isvd-hybrid", 3)])
def test_star_ratings_drive_the_lists(tmp_path, method, negatives):
    shop = two_camps(tmp_path, negatives=negatives, clustering="kmeans")
    assert share_loved(shop.recommend(all=True, n=2, goal="new", method=method)) > 0.8  # by chance, 0.5


@pytest.mark.parametrize(
    ("chosen", "days", "basis"),
    [
        ("auto", 30, "star ratings"),
        ("orders", 30, "derived from orders"),
        ("auto", 15, "derived from orders"),
    ],
)
def test_notes_name_the_ratings_and_only_those_from_orders_are_predicted(tmp_path, chosen, days, basis):
    shop, method = two_camps(tmp_path, ratings=chosen), method_named("isvd")
    training = Training(history_of(shop, tmp_path / "cut", START + timedelta(days)), shop._folder.settings())
    fitted = method(method.fit(training), training.stats)
    assert basis in fitted.notes()[0]
    predicted = fitted.predict_ratings(np.array([fitted.scorer.keys[0], 0]), np.array([0, 0], np.int32))
    assert predicted is None if basis == "star ratings" else ((predicted >= 0) & (predicted <= 1)).all()


def test_a_history_holds_the_latest_rating_as_of_its_moment(tmp_path):
    settings = {"lines_per_shard": 1, "customers": {"merge": {"annie": "ann"}, "exclude": ["staff"]}}
    shop = Shop(tmp_path / "shop", settings=settings)
    shop.import_(orders(("ann", "1", 0, "mug", 1, 2.0), ("bob", "2", 1, "pot", 1, 3.0)))
    shop.import_(
        ratings(
            ("annie", "mug", 1, 9),
            ("ann", "mug", 5, 2),
            ("bob", "pot", 4, None),
            ("bob", "unknown", 3, 2),
            ("staff", "mug", 5, 2),
        )
    )
    whole = history_of(shop, tmp_path / "whole")
    assert stars_in(whole) == {("ann", "mug"): 1, ("bob", "pot"): 4}
    assert stars_in(history_of(shop, tmp_path / "cut", START + timedelta(days=5))) == {("ann", "mug"): 5}
    assert stars_in(whole.with_sales(pl.col("customer_id") == "bob")) == {("bob", "pot"): 4}


def test_ratings_without_orders_are_refused_clearly(shop):
    shop.import_(ratings(("ann", "mug", 5, 0)))
    with pytest.raises(RegularsError, match="Ratings alone"):
        shop.recommend("ann", method="isvd")


def test_stars_cannot_be_demanded_of_a_shop_without_any(tmp_path):
    shop = Shop(tmp_path / "shop", settings={"recommend": {"method": "isvd", "isvd": {"ratings": "stars"}}})
    shop.import_(orders(("ann", "1", 0, "mug", 1, 2.0)))
    with pytest.raises(RegularsError, match="no star ratings"):
        shop.recommend("ann")
