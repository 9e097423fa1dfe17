"""New orders update the results with the models as they are, until those are due or learned from what is gone."""

import shutil
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from regulars import Shop
from regulars.demo import generate_shop
from regulars.pipeline.retraining import needs_retraining, trained_on
from regulars.pipeline.stages import fingerprints
from regulars.store.imports import corrections

MADE_UP = generate_shop(700, days=300, seed=2)
AT = pl.col("ordered_at")
LAST_DAY = MADE_UP.orders["ordered_at"].max() - timedelta(days=1)
EARLIER, LATEST = MADE_UP.orders.filter(AT <= LAST_DAY), MADE_UP.orders.filter(AT > LAST_DAY)
FORECASTS = ["p_order_next_90d", "expected_spend_90d", "expected_spend_365d", "next_order_on", "churn_risk"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("trained") / "shop")
    shop.import_(EARLIER, MADE_UP.events.filter(pl.col("occurred_at") <= LAST_DAY))
    shop.build()
    assert all(models(shop))
    return shop


@pytest.fixture
def shop(trained, tmp_path):
    return Shop(shutil.copytree(trained.path, tmp_path / "shop"))


@pytest.fixture
def no_training(monkeypatch):
    monkeypatch.setattr("lightgbm.train", lambda *_: pytest.fail("trees were grown"))


def models(shop):
    info = shop._snapshots.current().info
    return info.forecast_models, info.trees


def model_fingerprints(shop):
    found = fingerprints(shop._folder.imports(), shop.settings())
    return found["forecast_models"], found["trees"]


def test_a_days_orders_update_the_results_with_the_kept_models(trained, shop, monkeypatch):
    shop.import_(LATEST)
    with monkeypatch.context() as patched:
        patched.setattr("lightgbm.train", lambda *_: pytest.fail("trees were grown"))
        customers, revenue = shop.customers(), shop.forecast()
    assert models(shop) == models(trained)
    assert shop.status()["trained_at"] == trained.status()["trained_at"]
    assert abs(datetime.now() - shop.status()["trained_at"]) < timedelta(hours=1)
    assert shop.forecast_backtest() == trained.forecast_backtest()
    state = shop._snapshots.current().files.arrays("recommender/state")

    shop.build()
    assert {stage.run for stage in models(shop)}.isdisjoint(stage.run for stage in models(trained))
    built = shop.customers()
    assert_frame_equal(customers.drop(FORECASTS), built.drop(FORECASTS))
    assert np.corrcoef(customers["p_order_next_90d"], built["p_order_next_90d"])[0, 1] > 0.95
    assert_frame_equal(revenue, shop.forecast(), rel_tol=0.05)
    for name, array in shop._snapshots.current().files.arrays("recommender/state").items():
        if not any(trained in name for trained in ("forest", "selection", "earlier")):
            np.testing.assert_array_equal(state[name], array, name)


def test_kept_models_do_not_depend_on_the_products_numbers(trained, shop, no_training):
    """A product that sorts first moves every other product's number."""
    shop.import_(pl.DataFrame({"product_id": ["0"], "product_name": ["Zzz"], "available": [False]}))
    assert shop.status()["products"] == trained.status()["products"] + 1
    assert models(shop) == models(trained)
    assert_frame_equal(shop.customers(), trained.customers())
    lists, before = (each.recommend(all=True, n=5) for each in (shop, trained))
    assert (lists["product_id"] == before["product_id"]).mean() > 0.98


def test_a_refresh_takes_in_postings_and_later_settings_keep_the_models(trained, shop, no_training):
    line = {"product_id": EARLIER["product_id"][0], "quantity": 1, "unit_price": 5}
    shop.post_orders([{"order_id": "p1", "customer_id": "newcomer", "ordered_at": LAST_DAY, "lines": [line]}])
    shop.refresh()
    assert "newcomer" in shop.customers()["customer_id"]
    (shop.path / "regulars.toml").write_text('[segments]\nmethod = "quartile"')
    assert models(shop) == models(trained)
    shop.import_(LATEST)
    assert models(shop) == models(trained)


def test_the_reports_backtest_outlasts_a_refresh(shop, monkeypatch, no_training):
    monkeypatch.setattr("regulars.report.contents.Contents._run_backtest", lambda _: "as it was")
    assert shop.contents().backtest == "as it was"
    monkeypatch.setattr("regulars.report.contents.Contents._run_backtest", lambda _: "anew")
    shop.import_(LATEST)
    assert shop.contents().backtest == "as it was"


def test_a_backtest_grows_its_own_trees(shop, no_training):
    shop.import_(LATEST)
    shop.status()
    with pytest.raises(pytest.fail.Exception, match="trees were grown"):
        shop.evaluate(methods=["auto"])


def test_a_corrected_file_retrains_and_a_later_exports_edits_do_not(trained, shop, tmp_path):
    overlapping = MADE_UP.orders.filter(LAST_DAY - timedelta(days=3) < AT)
    overlapping.with_columns(pl.col("quantity") * 2, units="quantity").write_csv(
        file := tmp_path / "later.csv"
    )
    assert shop.import_(file, map={"quantity": "quantity"}).orders_replaced
    assert models(shop) == models(trained)
    shop.import_(file, map={"quantity": "units"})
    assert corrections(shop._folder.imports()) == [3]
    assert {stage.run for stage in models(shop)}.isdisjoint(stage.run for stage in models(trained))


def test_a_file_of_events_that_is_read_again_is_a_correction(shop, tmp_path):
    MADE_UP.events.tail(5).write_csv(file := tmp_path / "events.csv")
    for expected in ([], [3]):
        shop.import_(file)
        assert corrections(shop._folder.imports()) == expected


@pytest.mark.parametrize("change", ["forget", "undo"])
def test_no_model_outlasts_what_it_learned_from(shop, change):
    shop.import_(LATEST)
    if change == "undo":
        shop.undo()
    else:
        shop.forget(EARLIER["customer_id"].drop_nulls()[0])
    assert not list((shop.path / "builds").iterdir())


@pytest.mark.parametrize(
    ("settings", "changed"),
    [
        ('currency = "JPY"', [True, True]),
        ("[rates]\nGBP = 2", [True, True]),
        ('[customers]\nexclude = ["c1"]', [True, True]),
        ('[recommend]\nmethod = "trending"', [False, True]),
        ("[forecasts]\nenabled = false", [True, False]),
        ('lines_per_shard = 5000\n[segments]\nmethod = "quartile"', [False, False]),
    ],
)
def test_settings_outdate_the_models_that_read_them(shop, settings, changed):
    before = model_fingerprints(shop)
    (shop.path / "regulars.toml").write_text(settings)
    assert [now != then for now, then in zip(model_fingerprints(shop), before, strict=True)] == changed


def test_models_are_due_after_a_week_or_much_change(trained):
    history = trained._snapshots.current().info.history
    fresh, day = trained_on(history, ""), timedelta(days=1)

    def is_due(**changes):
        return needs_retraining(fresh, history.model_copy(update=changes))

    def sales_times(factor):
        return history.counts | {"sales": history.counts["sales"] * factor}

    assert [is_due(now=history.now + days * day) for days in (-1, 0, 7, 8)] == [True, False, False, True]
    assert [is_due(counts=sales_times(factor)) for factor in (0.85, 1.05, 1.15)] == [True, False, True]
    assert is_due(first=history.first - 30 * day)
    aged = (fresh.model_copy(update={"trained_at": fresh.trained_at - days * 86_400}) for days in (6, 8))
    assert [needs_retraining(stage, history) for stage in aged] == [False, True]


def test_a_shop_that_was_too_small_is_trained_once_it_can_be(tmp_path, monkeypatch):
    monkeypatch.setattr("regulars.pipeline.builder.needs_retraining", lambda *_: False)
    shop = Shop(tmp_path / "shop")
    shop.import_(EARLIER.sort(AT).head(20))
    assert (models(shop), shop.status()["trained_at"]) == ((None, None), None)
    shop.import_(EARLIER.join(EARLIER.sort(AT).head(20), on="order_id", how="anti"))
    assert corrections(shop._folder.imports()) == []
    assert all(models(shop))


def test_damaged_models_are_trained_again(trained, shop):
    next((shop._folder.latest_build().path / "recommender" / "trees").iterdir()).write_bytes(b"x")
    shop.import_(LATEST)
    assert models(shop)[1].run != models(trained)[1].run
