"""What only a large shop does, on a small one with small limits."""

import json
import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from regulars import Shop
from regulars.store.listings import write_listing


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    settings = {"recommend": {"method": "most-bought"}, "forecasts": {"enabled": False}}
    made = [
        Shop(tmp_path_factory.mktemp("shop"), settings={**settings, "lines_per_shard": size})
        for size in (10**6, 900)
    ]
    for shop in made:
        shop.demo(300)
    return made


def test_lists_come_in_parts_and_make_one_file(shops, tmp_path, monkeypatch):
    whole = shops[0].recommend(all=True)
    assert whole["customer_id"].unique(maintain_order=True).equals(shops[0].customers()["customer_id"])
    monkeypatch.setattr("regulars.serving.all_lists._ROWS_AT_ONCE", 400)
    parts = list(shops[1].recommend_all())
    assert max(part.height for part in parts) < 600
    readers = {
        "csv": pl.read_csv,
        "parquet": pl.read_parquet,
        "json": lambda path: pl.DataFrame(json.loads(path.read_text())),
    }
    for ending, read in readers.items():
        assert write_listing([whole.clear(), *parts], tmp_path / f"lists.{ending}") == whole.height
        assert_frame_equal(read(tmp_path / f"lists.{ending}"), whole, abs_tol=1e-5)


@pytest.mark.parametrize("most_lines", [2_000, 500])
def test_a_backtest_on_a_sample_does_not_depend_on_the_shards(shops, monkeypatch, most_lines):
    def tested(shop):
        return shop.evaluate(["most-bought"], goals=["any"], days=180)

    everyone = tested(shops[0])["cases"].item()
    monkeypatch.setattr("regulars.evaluate.backtest.MOST_LINES", most_lines)
    assert_frame_equal(tested(shops[0]), tested(shops[1]))
    assert 0 < tested(shops[0])["cases"].item() < 0.7 * everyone


def test_movement_and_conditions_on_purchases_do_not_depend_on_the_shards(shops, monkeypatch):
    monkeypatch.setattr("regulars.audiences.purchases._SHARDS_KEPT", 1)
    for results in (Shop.movement, lambda shop: shop.customers(where="spent(200) > 50 AND orders(400) >= 2")):
        assert results(shops[0]).height > 5
        assert_frame_equal(*map(results, shops))


def test_an_import_leaves_none_of_its_texts_in_memory(tmp_path):
    """In a process of its own, since any categorical column that lives would keep them all."""
    (tmp_path / "orders.csv").write_text("order_id,date,customer_id,product_id\n1,2024-01-05,C1,P1\n")
    script = """
import polars as pl, regulars, regulars.pipeline.own_histories
regulars.Shop("shop").import_("orders.csv")
print(pl.Series(["new"], dtype=pl.Categorical).to_physical().item())
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True)
    assert int(done.stdout) == 0
