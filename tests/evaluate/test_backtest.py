from datetime import date, datetime
from math import log2

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score
from support import NO_FORECASTS, NO_MODELS, orders

from regulars import RegularsError, Shop
from regulars.evaluate import scoring
from regulars.recommend.interactions import Interactions
from regulars.recommend.methods import NAMES
from regulars.recommend.methods.auto import Auto
from regulars.recommend.ranker import training
from regulars.recommend.ranker.training import train
from regulars.store.files import flattened


@pytest.fixture
def shop_settings():
    return NO_MODELS


def test_a_worked_example(shop):
    before = [("ann", "a"), ("bob", "a"), ("cy", "a"), ("bob", "b"), ("cy", "b"), ("cy", "c")]
    after = [("ann", "a"), ("ann", "c"), ("ann", "unseen"), ("stranger", "a")]
    shop.import_(
        orders(
            *((who, who, 0, product, 1, 1.0) for who, product in before),
            *((who, f"{who} later", 40, product, 1, 1.0) for who, product in after),
            ("ann", "returned", 40.1, "c", -1, 1.0),
        )
    )
    results = {row["goal"]: row for row in shop.evaluate(["best-sellers"], days=28).to_dicts()}
    assert results["any"]["cut"] == date(2024, 1, 14)  # the last day is 10 February
    assert results["any"]["cases"] == 1
    # The list is a, b, c; for "new" it is b, c.
    assert results["any"]["ndcg"] == pytest.approx((1 + 1 / 2) / (1 + 1 / log2(3) + 1 / 2))
    assert (results["any"]["precision"], results["any"]["recall"]) == pytest.approx((0.2, 2 / 3))
    assert results["new"]["ndcg"] == pytest.approx((1 / log2(3)) / (1 + 1 / log2(3)))
    assert results["again"]["ndcg"] == 1
    assert results["basket"]["cases"] == 1


def test_nothing_after_the_cut_can_change_the_lists(tmp_path, monkeypatch, demo_tables):
    monkeypatch.setattr("regulars.cluster.genetic._GENERATIONS", 10)  # any number would show a leak
    made_up, cut = demo_tables, datetime(2025, 9, 1)
    is_late = pl.col("ordered_at") >= cut
    # Later, every earlier sale comes back, and names, prices, countries, stock and views all change.
    returns = made_up.orders.filter(~is_late, pl.col("quantity") > 0).with_columns(
        -pl.col("quantity"), order_id="R" + pl.col("order_id"), ordered_at=pl.lit(datetime(2025, 10, 1))
    )
    late = made_up.orders.filter(is_late).with_columns(
        pl.col("unit_price") * 9, product_name=pl.lit("Renamed"), country=pl.lit("JP", pl.Categorical)
    )
    changed = (
        pl.concat([made_up.orders.filter(~is_late), *[late] * 20, returns]),
        made_up.products.with_columns(available=~pl.col("available")),
        made_up.events.filter(pl.col("occurred_at") < cut),
    )
    seen = []
    monkeypatch.setattr(scoring.Hits, "add", spy(scoring.Hits.add, seen))
    for name, tables in (("real", (made_up.orders, made_up.products, made_up.events)), ("changed", changed)):
        shop = Shop(tmp_path / name, settings=NO_MODELS)
        shop.import_(*tables)
        shop.evaluate(cut=cut.date(), goals=["any", "new"])
    assert len(seen) == 4 * len(NAMES)
    for real, other in zip(seen[: len(seen) // 2], seen[len(seen) // 2 :], strict=True):
        # Later orders decide only who is tested.
        assert real.height > 500
        assert_frame_equal(real, other.filter(pl.col("key").is_in(real["key"].implode())), check_exact=True)


def test_the_backtest_uses_trees_that_know_nothing_of_its_window(shop, demo_tables, monkeypatch):
    monkeypatch.setattr("regulars.recommend.ranker.training_data._MANY_CUSTOMERS", 100)
    shop, built = Shop(shop.path, settings=NO_FORECASTS), []
    shop.import_(demo_tables.orders)
    shop.build()
    monkeypatch.setattr(training, "train", lambda *inputs: built.append(inputs) or train(*inputs))
    shop.evaluate(["auto"], goals=["any"])
    assert not built
    shop.evaluate(["auto"], goals=["any"], cut="2025-10-01")
    [(data, catalogue, now)] = built
    ranker, earlier = train(data, catalogue, now)
    # Within the window, everyone buys other products.
    lines = data.lines._replace(product=data.lines.product.copy())
    is_late = lines.day >= earlier.day
    lines.product[is_late] = (lines.product[is_late] + 7) % data.products
    other_ranker, other = train(
        Interactions(data.histories._replace(lines=lines), data.products), catalogue, now
    )
    np.testing.assert_equal(earlier, other)
    assert len(earlier.forests.new.leaves) > 0
    # Orders without a time, on the earlier model's own day, were among its examples.
    assert not Auto.trees_before(flattened(earlier, "earlier"), earlier.day)
    assert not np.array_equal(ranker.forests.new.leaves, other_ranker.forests.new.leaves)


def spy(add, seen):
    def recording(tally, lists, rows, products, keys):
        seen.append(pl.DataFrame({"key": keys[lists.row], "product": lists.product, "score": lists.score}))
        add(tally, lists, rows, products, keys)

    return recording


def test_intervals_hold_their_means(demo_shop):
    results = demo_shop.evaluate(["trending", "most-bought"], goals=["any"])
    assert results.select(pl.col("ndcg").is_between("ndcg_low", "ndcg_high", closed="none").all()).item()
    assert results["ndcg_high"][0] < results["ndcg_low"][1]


def test_a_period_longer_than_the_history_is_refused_with_its_reason(shop):
    shop.import_(orders(("ann", "1", 0, "mug", 1, 2.0), ("ann", "2", 9, "mug", 1, 2.0)))
    with pytest.raises(RegularsError, match="needs orders on both sides"):
        shop.evaluate(days=28)
    assert shop.evaluate(["most-bought"], days=5, goals=["again"])["ndcg"].item() == 1


def periods(shop, **options):
    results = shop.evaluate(["most-bought"], goals=["any"], **options)
    return results.select("cut", "windows", "days", "cases", "too_few_cases").row(0)


def test_a_young_shop_keeps_most_of_its_history_for_training(shop):
    shop.import_(orders(*((f"c{n % 150}", str(n), n // 20, f"p{n % 3}", 1, 2.0) for n in range(34 * 20))))
    assert periods(shop) == (date(2024, 1, 27), 1, 8, 150, False)  # the last day is 3 February


def test_windows_are_pooled_until_there_are_cases_and_a_customer_counts_once(shop):
    # One order a day, by each of 120 customers in turn.
    shop.import_(orders(*((f"c{day % 120}", str(day), day, "tea", 1, 2.0) for day in range(731))))
    assert periods(shop) == (date(2025, 6, 19), 3, 28 + 56 + 112, 120, False)
    assert periods(shop, days=5) == (date(2025, 12, 12), 4, 20, 20, True)
    assert periods(shop, cut="2025-01-01") == (date(2025, 1, 1), 1, 28, 28, True)


def test_a_backtest_steps_over_a_gap(shop):
    before = [(f"c{n % 120}", str(n), n // 10, "tea", 1, 2.0) for n in range(1200)]
    after = [(f"new{n}", f"new{n}", 300, "tea", 1, 2.0) for n in range(20)]
    shop.import_(orders(*before, *after))
    assert periods(shop, days=14) == (date(2024, 4, 16), 1, 14, 120, False)  # until 29 April, day 119


def test_a_newcomers_second_order_is_a_case_that_only_their_first_predicts(shop):
    others = [(f"c{day}", str(day), day, product, 1, 2.0) for day in range(40) for product in "abc"[day % 3]]
    ann = [("ann", "first", 33, "b", 1, 2.0), *(("ann", "second", 36, product, 1, 2.0) for product in "bc")]
    shop.import_(orders(*others, *ann))
    results = shop.evaluate(["most-bought"], goals=["any", "new", "again"], n=1, cut="2024-01-31")
    assert results["cases"].to_list() == [1, 1, 1]
    assert results.filter(goal="any").select("precision", "recall").row(0) == (1, 0.5)


def test_the_command_says_when_cases_are_too_few(run):
    Shop("shop").import_(orders(*((f"c{day % 5}", str(day), day, "tea", 1, 2.0) for day in range(200))))
    code, _, notes = run("evaluate", "--method", "trending", "--goal", "any")
    assert code == 0
    assert "Tested on 3 periods" in notes
    assert "too few cases to tell the methods apart for: any." in notes


def test_five_folds_recover_planted_groups(shop):
    shop.import_(
        orders(*((f"c{c}", str(c), 0, f"p{c % 4}-{p}", 1, 2.0) for c in range(80) for p in range(6)))
    )
    results = shop.evaluate(["binary-cf"], protocol="five-fold").filter(segment="all")
    assert results["k"].to_list() == [3, 5, 7, 10]
    five = results.filter(k=5).row(0, named=True)
    assert five["recall"] == 1
    # Each of the 480 pairs is held out once, and is then found.
    assert five["precision"] * 5 * five["cases"] == pytest.approx(480, rel=0.02)
    assert five["f1"] == pytest.approx(2 * five["precision"] / (five["precision"] + 1), rel=0.01)


def test_seventy_thirty_by_hand(shop):
    # Only Ann's last order is held out. Best sellers then offer her a, b, c, d, of which she takes b and d.
    others = [(f"c{n}", f"c{n}", 0, product, 1, 1.0) for n in range(4) for product in "abcd"[: 4 - n]]
    early = [("ann", "1", 0, f"own{n}", 1, 1.0) for n in range(7)]
    late = [("ann", "2", 5, product, 1, 1.0) for product in ("b", "d", "own0")]
    shop.import_(orders(*others, *early, *late))
    five = shop.evaluate(["best-sellers"], protocol="70-30").filter(segment="all", k=5).row(0, named=True)
    assert (five["cases"], five["precision"], five["recall"], five["mae"]) == (1, 0.4, 1, None)
    assert five["auc"] == pytest.approx(roc_auc_score([0, 1, 0, 1], [4, 3, 2, 1]))
    assert five["map"] == pytest.approx((1 / 2 + 2 / 4) / 2)


def test_ratings_are_predicted_exactly_where_customers_are_alike(tmp_path):
    shop = Shop(
        tmp_path / "shop", settings={"recommend": {"method": "none", "neighbours": {"segments": "lifecycle"}}}
    )
    shop.import_(orders(*((f"c{c}", str(c), 0, f"p{p}", p + 1, 2.0) for c in range(60) for p in range(6))))
    results = shop.evaluate(["segment-cf"], protocol="five-fold").filter(segment="all")
    assert results["mae"].max() < 0.02
