import json
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score
from support import START, orders

from regulars import Shop
from regulars.customers.forecasts import forecaster
from regulars.history.history import Shard

DAYS, CUSTOMERS, LEAVING = 600, 1500, 1 / 500
CUT = DAYS - 90


def shop_of(path, lines):
    shop = Shop(path / "shop", settings={"recommend": {"method": "none"}})
    shop.import_(lines if isinstance(lines, pl.DataFrame) else orders(*lines))
    return shop


@pytest.fixture(scope="module")
def simulated():
    """Order lines, and each customer's true rate (0 once gone) and order value."""
    random = np.random.default_rng(0)
    lines, truth = [(None, f"guest{day}", day, "mug", 1, 5) for day in (CUT, DAYS)], []
    for number in range(CUSTOMERS):
        first, rate, value = random.integers(DAYS), random.gamma(1.5, 1 / 70), random.lognormal(3.5, 0.6)
        gone, days = first + random.exponential(1 / LEAVING), np.arange(first, DAYS + 1)
        for day in days[(days == first) | (random.random(len(days)) < rate) & (days < gone)].tolist():
            price = round(value * random.gamma(8, 1 / 8) / 2, 2)
            lines.append((f"c{number}", f"{number}-{day}", day, "mug", 2, price))
        truth.append((f"c{number}", rate * (gone > DAYS), value))
    return lines, pl.DataFrame(truth, schema=["customer_id", "true_rate", "true_value"], orient="row")


@pytest.fixture(scope="module")
def simulated_shop(tmp_path_factory, simulated):
    return shop_of(tmp_path_factory.mktemp("simulated"), simulated[0])


def test_forecasts_match_the_true_rates(simulated, simulated_shop):
    table = simulated_shop.customers().join(simulated[1], on="customer_id")
    rate, value = table["true_rate"].to_numpy(), table["true_value"].to_numpy()

    def within(days):
        return rate / (rate + LEAVING) * -np.expm1(-(rate + LEAVING) * days)

    for chance, truth in ((table["p_order_next_90d"], within(90)), (1 - table["churn_risk"], within(365))):
        for group in np.array_split(chance.arg_sort().to_numpy(), 4):
            assert chance[group].mean() == pytest.approx(truth[group].mean(), abs=0.06)
    for days in (90, 365):
        spend = rate * value * -np.expm1(-LEAVING * days) / LEAVING
        assert table[f"expected_spend_{days}d"].sum() == pytest.approx(spend.sum(), rel=0.15)
    waits = (table["next_order_on"] - (START + timedelta(days=DAYS)).date()).dt.total_days()
    dated = waits.is_not_null().to_numpy()
    assert waits.min() >= 1
    assert within(waits.fill_null(0).to_numpy())[dated].sum() / within(365)[dated].sum() == pytest.approx(
        0.5, abs=0.06
    )


def test_the_columns_agree_with_each_other(simulated_shop):
    table = simulated_shop.customers()
    assert table.schema["next_order_on"] == pl.Date
    assert (table["p_order_next_90d"] + table["churn_risk"]).max() <= 1.0001
    assert (table["expected_spend_365d"] >= table["expected_spend_90d"]).all()
    assert (table["next_order_on"].is_null() == (table["churn_risk"] > 0.5)).all()


def test_a_one_time_buyer_from_long_ago_is_probably_gone(simulated_shop):
    gone = simulated_shop.customers(where="frequency = 1 AND recency > 400")
    assert gone["churn_risk"].min() > 0.7
    assert gone["p_order_next_90d"].max() < 0.15


def test_the_backtest_scores_what_a_shop_without_the_last_90_days_forecasts(tmp_path, simulated):
    lines = simulated[0]
    # Whole and partial returns, after the cut, of sales before it.
    sold = [line for line in lines if line[0] and CUT - 30 < line[2] <= CUT]
    returns = [(who, f"r{n}", CUT + 1, f"jug{n}", -1 - n % 2, 40) for n, (who, *_) in enumerate(sold)]
    lines = lines + [(who, f"j{n}", day, f"jug{n}", 2, 40) for n, (who, _, day, *_) in enumerate(sold)]
    earlier = shop_of(tmp_path / "earlier", [line for line in lines if line[2] <= CUT]).customers()
    spent = dict.fromkeys(earlier["customer_id"], 0)
    for who, _, day, _, quantity, price in lines:
        if day > CUT and who in spent:
            spent[who] += quantity * price
    actual, expected = np.array(list(spent.values())), earlier["expected_spend_90d"].to_numpy()

    tested = shop_of(tmp_path, lines + returns).forecast_backtest()
    assert (tested["customers"], tested["buyers"]) == (len(actual), (actual > 0).sum())
    assert tested["auc"] == pytest.approx(roc_auc_score(actual > 0, earlier["p_order_next_90d"]), abs=2e-4)
    assert tested["rank_correlation"] == pytest.approx(spearmanr(expected, actual).statistic, abs=2e-4)
    assert tested["mae"] == pytest.approx(np.abs(expected - actual).mean(), abs=1e-3)
    assert tested["forecast_total"] == pytest.approx(expected.sum(), abs=0.5)
    assert tested["actual_total"] == pytest.approx(actual.sum())
    assert sum(group["customers"] for group in tested["calibration"]) == len(actual)
    assert tested["year"]["days"] == 365


def test_sharding_and_row_order_change_nothing(simulated_shop, monkeypatch):
    monkeypatch.setattr(forecaster, "SAMPLE_SIZE", 900)
    whole = simulated_shop._snapshots.current().history
    shuffled = whole.shard(0).sales.sample(fraction=1, shuffle=True, seed=1)
    split = replace(
        whole, shards=4, shard=lambda n: Shard(n, lambda _: shuffled.filter(pl.col("shard_hash") % 4 == n))
    )
    one, four = forecaster.fit_forecaster(whole), forecaster.fit_forecaster(split)
    tables = [
        pl.concat(history.map(made.predict)).sort("customer_id")
        for history, made in ((whole, one), (split, four))
    ]
    assert_frame_equal(*tables, check_exact=True)
    assert tables[0].height == CUSTOMERS
    assert one.backtest == four.backtest
    assert one.backtest["sampled"]


def test_a_shop_of_one_time_buyers(tmp_path):
    shop = shop_of(tmp_path, [(f"c{n}", f"o{n}", n // 2, "mug", 1, 20) for n in range(800)])
    assert shop.customers()["p_order_next_90d"].max() < 0.02
    assert shop.customers()["next_order_on"].count() == 0
    assert json.loads(json.dumps(shop.forecast_backtest(), allow_nan=False))["auc"] is None


def test_a_short_history_without_prices(tmp_path):
    shop = shop_of(
        tmp_path,
        orders(*[(f"c{n % 40}", f"o{n}", n // 2, "mug", 1, 1) for n in range(160)]).drop("unit_price"),
    )
    assert shop.customers()["p_order_next_90d"].min() > 0.5
    assert "expected_spend_90d" not in shop.customers()
    assert shop.forecast_backtest() is None
    notes = " ".join(shop.status()["forecast_notes"])
    assert all(
        words in notes for words in ("simple model", "not enough history to backtest", "extrapolation")
    )


@pytest.mark.parametrize(("customers", "days"), [(0, 300), (3, 300), (100, 20)])
def test_not_enough_history(tmp_path, customers, days):
    lines = [(f"c{n % customers}" if customers else None, f"o{n}", n % days, "mug", 1, 5) for n in range(300)]
    shop = shop_of(tmp_path, lines)
    assert "churn_risk" not in shop.customers()
    assert "not enough history" in shop.status()["forecast_notes"][0]


def test_a_small_shop_does_not_load_lightgbm(tmp_path):
    shop = shop_of(tmp_path, [(f"c{n % 40}", f"o{n}", n, "mug", 1, 5) for n in range(400)])
    script = (
        "import sys, regulars; shop = regulars.Shop(sys.argv[1], settings={'recommend': {'method': 'none'}}); "
        "assert shop.forecast_backtest() and 'lightgbm' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, shop.path], check=True)
