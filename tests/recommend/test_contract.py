"""What every recommender must do."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import NO_FORECASTS, orders

from regulars import Shop
from regulars.recommend.arrays import CsrRows
from regulars.recommend.eligibility import Filters
from regulars.recommend.histories import country_number
from regulars.recommend.interface import GOALS, Batch, Query
from regulars.recommend.lists import ListRequest
from regulars.recommend.methods import NAMES
from regulars.recommend.steering.rules import ResolvedRule, RuleSet
from regulars.serving.service import service_of
from regulars.store.database.storefront.merchandising import Rule

pytestmark = pytest.mark.parametrize("method", NAMES)

PAIR = ["customer_id", "product_id"]


@pytest.fixture(scope="module")
def bought(demo_tables):
    return (
        demo_tables.orders.filter(pl.col("status") != "cancelled", pl.col("quantity") > 0)
        .select(PAIR)
        .unique()
    )


def test_lists_are_full_ranked_and_explained(demo_shop, method):
    lists = demo_shop.recommend(all=True, n=7, method=method)
    assert lists.columns == [
        "customer_id",
        "rank",
        "product_id",
        "product_name",
        "score",
        "reason",
        "parent_id",
    ]
    assert lists["rank"].to_list() == list(range(1, 8)) * demo_shop.customers().height
    assert not lists.select(PAIR).is_duplicated().any()
    assert lists.select((pl.col("score").diff().over("customer_id") <= 0).all()).item()
    assert lists["score"].is_finite().all()
    assert lists["reason"].str.len_chars().min() > 5
    assert not lists["product_id"].is_in(["SHIPPING", "GIFT-CARD"]).any()


@pytest.mark.parametrize("goal", ["any", "new", "again"])
def test_one_customer_gets_the_same_list_as_in_a_batch(demo_shop, method, goal):
    lists = demo_shop.recommend(all=True, goal=goal, method=method)
    for customer in demo_shop.customers()["customer_id"].gather_every(150):
        assert_frame_equal(
            demo_shop.recommend(customer, goal=goal, method=method), lists.filter(customer_id=customer)
        )


def test_goals(demo_shop, bought, method):
    assert demo_shop.recommend(all=True, goal="new", method=method).join(bought, on=PAIR).is_empty()
    again = demo_shop.recommend(all=True, goal="again", method=method)
    assert again.height > 1000
    assert again.join(bought, on=PAIR, how="anti").is_empty()


def test_a_stranger_gets_a_full_list(demo_shop, method):
    assert demo_shop.recommend("nobody we know", method=method).height == 10
    assert demo_shop.recommend("nobody we know", goal="again", method=method).is_empty()


def test_a_cart_is_not_offered_back_and_unknown_products_are_ignored(demo_shop, method):
    cart = demo_shop.recommend(method=method)["product_id"].head(3).to_list()
    completed = demo_shop.recommend(basket=cart, method=method)
    assert completed.height == 10
    assert not completed["product_id"].is_in(cart).any()
    assert_frame_equal(completed, demo_shop.recommend(basket=[*cart, "no such", "SHIPPING"], method=method))
    from_file = demo_shop.recommend(
        baskets=pl.DataFrame({"basket_id": "b", "product_id": cart}), method=method
    )
    assert_frame_equal(from_file.drop("basket_id"), completed.drop("customer_id"))


def test_borders_and_stock_are_respected(demo_shop, demo_tables, method):
    lists = demo_shop.recommend(all=True, n=40, method=method)
    lists = lists.join(demo_shop.customers(), on="customer_id").join(demo_tables.products, on="product_id")
    assert lists["available"].all()
    assert lists["not_ships_to"].count() > 0
    for country, only, never in lists.select("country", "ships_to", "not_ships_to").unique().rows():
        assert country in (only or country).split(";")
        assert country not in (never or "").split(";")


def test_filters_apply_before_the_list_is_cut(demo_shop, demo_tables, method):
    anywhere = demo_tables.products.filter(
        "available", pl.col("ships_to").is_null(), pl.col("not_ships_to").is_null()
    )
    rare = anywhere["product_id"].tail(4).to_list()
    lists = demo_shop.recommend(all=True, products=rare, exclude_products=rare[:1], method=method)
    assert set(lists["product_id"]) == set(rare[1:])
    assert lists.height == 3 * demo_shop.customers().height


def test_a_cap_per_category_keeps_lists_full(demo_shop, demo_tables, method):
    lists = demo_shop.recommend(all=True, per_category=1, method=method).join(
        demo_tables.products, on="product_id"
    )
    assert not lists.select("customer_id", "category").is_duplicated().any()
    assert lists.height == 10 * demo_shop.customers().height


@pytest.fixture
def service(demo_shop):
    return service_of(demo_shop._snapshots.current())


def rule(action, products, **fields):
    return ResolvedRule(Rule(action, action, products=("by hand",), **fields), np.array(products, np.int32))


def brute_force(pipeline, histories, buyer, cart, request):
    """Scores every product, sorts them all, and walks down from the pins."""
    method, country = pipeline.method, country_number(request.country)
    allowed, fallback = (
        pipeline.eligibility.products_with(
            pipeline.eligibility.allowed_variants(request.country, request.filters)
        ),
        method.fallback(country),
    )
    buyers, goal = np.array([buyer]), GOALS.index(request.goal)
    batch = Batch.of(histories, buyers, CsrRows.listing([cart]))
    query = Query(batch, histories.keys, buyers, goal, request.n, country, allowed, fallback.only(allowed))
    scored = method.score(query).rows
    scores = dict(zip(scored.product.tolist(), scored.value.tolist(), strict=True))
    lowest = min(scores.values(), default=np.inf)
    pins, *boosts = request.rules.rules
    factors = np.ones(len(allowed))
    for boost in boosts:
        factors[boost.products] *= boost.rule.factor
    middling = np.median([score for score in fallback.only(allowed).score if score > 0])
    unscored = {
        product: score or (middling if factors[product] > 1 else 1e-20)
        for product, score in zip(fallback.product.tolist(), fallback.score.tolist(), strict=True)
    }
    for product in sorted(unscored, key=lambda product: (-unscored[product], product)):
        scores.setdefault(product, min(unscored[product], lowest))
    scores = {product: np.float32(score * factors[product]) for product, score in scores.items()}
    own = slice(*histories.spans[buyer, :2])
    bought = histories.lines.product[own]
    kept = bought[np.isinf(histories.lines.undone[own])]
    suits_goal = {"any": scores, "new": set(scores) - set(bought), "again": kept}[request.goal]
    listed, categories = [], Counter()
    for product in [*pins.products.tolist(), *sorted(scores, key=scores.get, reverse=True)]:
        category = method.stats.category_names[product]
        has_room = category is None or categories[category] != request.per_category
        if allowed[product] and product in suits_goal and product not in cart + listed and has_room:
            listed.append(product)
            categories[category] += 1
    return listed[: request.n]


@pytest.mark.parametrize("goal", GOALS)
def test_boosts_and_pins_give_the_brute_force_list(service, method, goal):
    pipeline, histories = service.pipeline(method), service.training.histories(0)
    draw, products = np.random.default_rng(0), service.stats.products.height
    for trial in range(12):
        buyers = np.append(draw.choice(len(histories.keys), 3), histories.nobody)
        carts = [draw.choice(products, size, replace=False).tolist() for size in (0, 0, 2, trial % 2)]
        country = ["DE", "US", "GB"][trial % 3]
        usual = pipeline.lists(histories, buyers, ListRequest(n=3, goal=goal, country=country)).product
        some = [*usual.tolist(), *carts[2], *draw.choice(products, 30).tolist()]
        pins = rule("pin", list(dict.fromkeys(draw.choice(some, 6 * (trial % 3 > 0)))))
        groups = np.array_split(draw.permutation(np.unique(some)), 5) if trial > 1 else []
        groups += [np.arange(0, products, 2)] * (trial % 3 == 2)
        boosts = [rule("boost", group, factor=10 ** draw.uniform(-6, 6)) for group in groups]
        request = ListRequest(
            n=[2, 10, 40, 1000][trial % 4],
            goal=goal,
            country=country,
            filters=Filters(exclude_products=tuple(draw.choice(some, 4).tolist())),
            per_category=[None, 2][trial % 5 == 0],
            rules=RuleSet((pins, *boosts)),
        )
        lists = pipeline.lists(histories, buyers, request, CsrRows.listing(carts))
        for row, (buyer, cart) in enumerate(zip(buyers, carts, strict=True)):
            expected, mine = brute_force(pipeline, histories, buyer, cart, request), lists.row == row
            assert lists.product[mine].tolist() == expected
            assert lists.rank[mine].tolist() == list(range(1, len(expected) + 1))
            assert (np.diff(lists.score[mine]) <= 0).all()
        is_pinned = [reason == "pinned by the rule “pin”" for reason in lists.reason]
        assert is_pinned == np.isin(lists.product, pins.products).tolist()


def test_steering_moves_any_product_and_shows_in_the_reason(service, method):
    pipeline, histories = service.pipeline(method), service.training.histories(0)
    request, buyer = ListRequest(n=1000, country="DE"), np.array([0])
    plain = pipeline.lists(histories, buyer, request)
    first, *middle, last = plain.product.tolist()
    eligibility = service.eligibility
    sold_out = int(eligibility.products_with(eligibility.allowed_variants("DE", Filters())).argmin())
    rules = (
        rule("boost", [last, sold_out], factor=1e25),
        rule("bury", [first]),
        rule("pin", [sold_out, middle[-1]]),
    )
    steered = pipeline.lists(histories, buyer, replace(request, rules=RuleSet(rules)))
    assert steered.product.tolist() == [middle[-1], last, *middle[:-1], first]
    assert steered.reason[:2] == [
        "pinned by the rule “pin”",
        f"{plain.reason[-1]}; boosted by the rule “boost”",
    ]
    assert steered.reason[2:] == [*plain.reason[1:-2], f"{plain.reason[0]}; buried by the rule “bury”"]


@pytest.fixture(scope="module", params=["ann", None])
def one_order(request, tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("one order") / "shop", settings=NO_FORECASTS)
    shop.import_(orders((request.param, "1", 0, "mug", 1, 2.0), (request.param, "1", 0, "pot", 1, 3.0)))
    return shop


def test_a_shop_of_one_order(one_order, method):
    assert set(one_order.recommend("ann", method=method)["product_id"]) == {"mug", "pot"}
    assert one_order.recommend(basket=["mug"], method=method)["product_id"].to_list() == ["pot"]
    assert one_order.recommend(all=True, goal="new", method=method).is_empty()


@pytest.fixture(scope="module")
def shuffled(demo_tables, tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shuffled") / "shop")
    shop.import_(
        demo_tables.orders.sample(fraction=1, shuffle=True, seed=1), demo_tables.products, demo_tables.events
    )
    return shop.path


def test_the_same_data_gives_the_same_lists(demo_shop, shuffled, method):
    again = Shop(shuffled, settings={**NO_FORECASTS, "recommend": {"method": method}})
    assert_frame_equal(again.recommend(all=True), demo_shop.recommend(all=True, method=method), abs_tol=1e-5)
