import shutil
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from support import START, orders

from regulars import RegularsError, Shop
from regulars.audiences import policy
from regulars.audiences.content import first_name
from regulars.audiences.holdout import draw_controls


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("policy"))
    (shop.path / "regulars.toml").write_text(
        'recommend.method = "trending"\nforecasts.enabled = false\nserve.origins = ["https://shop.example"]'
    )
    lines = [(f"c{n}", str(n), n, f"p{n % 4}", 1, 1.0 + n) for n in range(200)]
    emails = [f"c{n}@example.com" for n in range(196)] + [
        None,
        "ann@example",
        "a b@example.com",
        "c0@example.com",
    ]
    catalogue = pl.DataFrame({"product_id": [f"p{n}" for n in range(4)], "price": 5.5}).with_columns(
        product_name="product_id",
        url="/" + pl.col("product_id"),
        image_url=pl.lit("https://cdn.example/p.png"),
    )
    shop.import_(orders(*lines, email=emails, customer_name=["Ann Lee"] * 200), catalogue)
    shop.set_audience("old", "monetary <= 150", holdout=0.2)
    shop.set_audience("new", "monetary > 50", holdout=0.4)
    shop.set_audience("all", "true")
    return shop.path


@pytest.fixture
def shop(built, tmp_path):
    return Shop(shutil.copytree(built, tmp_path / "shop"))


@pytest.fixture
def on_day(monkeypatch):
    return lambda day: monkeypatch.setattr(policy, "utc_now", lambda: START + timedelta(days=day))


def export(shop, name, **options):
    mailing = shop.export_audience(name, None, products=0, **options)
    return set(mailing.table["customer_id"]), set(mailing.held_out)


def test_no_list_mails_a_control_or_breaks_the_gap(shop, on_day):
    on_day(300)
    (old, old_held), (new, new_held) = export(shop, "old"), export(shop, "new")
    assert (len(old_held), old & new, (old | new) & (old_held | new_held)) == (30, set(), set())
    on_day(306)
    assert export(shop, "all")[0] == set()
    on_day(307)
    everyone, _ = export(shop, "all")
    assert everyone - {"c0", "c199"} == (old | new) - {"c0", "c199"}
    on_day(314)
    assert export(shop, "new")[1] - {"c199"} == (new_held | {id for id in old_held if int(id[1:]) >= 50}) - {
        "c199"
    }
    assert shop.experiments()["experiment"].to_list() == ["old", "new"]
    # Those who were drawn at a fifth do not count in a comparison at two fifths.
    assert shop.experiment("new").table["customers"].to_list() == [len(new_held), len(new)]
    shop.set_audience("new", holdout=0)
    on_day(391)
    assert len(export(shop, "all")[0]) == 196


def test_a_hold_out_from_before_the_one_draw_keeps_its_sides(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "store" / "format-2.zip", tmp_path)
    shop = Shop(
        tmp_path / "shop", settings={"recommend": {"method": "none"}, "forecasts": {"enabled": False}}
    )
    before, at = shop.fetch_export(1, None), shop.exports()["exported_at_utc"].item()
    shop.set_audience("all", "true", holdout=0.5)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(policy, "utc_now", lambda: at + timedelta(days=10))
        mailed, held = export(shop, "all")
    assert (len(before.held_out), before.table.height) == (4, 8)
    assert (set(before.held_out) <= held, set(before.table["customer_id"]) <= mailed) == (True, True)


def test_a_draw_is_exact_and_gives_everyone_the_same_chance():
    people = pl.Series([f"c{n}" for n in range(8)])
    draws = pl.DataFrame([draw_controls(people, 0.2, seed).to_list() for seed in range(400)], orient="row")
    assert set(draws.sum_horizontal()) == {1, 2}
    assert draws.mean().row(0) == pytest.approx([0.2] * 8, abs=0.06)


def test_a_file_has_valid_emails_and_all_that_a_mail_shows(shop):
    mailing = shop.export_audience("all", None, products=1)
    assert mailing.left_out == {"no_email": 3, "same_address": 1}
    row = mailing.table.row(0, named=True)
    assert (row["first_name"], row["product_1_price"]) == ("Ann", 5.5)
    assert row["product_1_url"] == f"https://shop.example/{row['product_1_id']}"
    assert row["product_1_image_url"] == "https://cdn.example/p.png"


def test_first_names():
    names = {
        "Dr. Ann Lee": "Ann",
        "Lee, Ann": "Ann",
        "ANN LEE": "Ann",
        "A. Lee": None,
        "DeShawn Lee, Jr.": "DeShawn",
    }
    assert pl.select(first_name(pl.lit(pl.Series(list(names))))).to_series().to_list() == list(names.values())


def test_whoever_has_just_ordered_leaves_under_any_id(shop, on_day):
    on_day(900)
    shop.set_audience("lapsed", "recency > 190")
    # The address of c0 ordered on the last day, as c199.
    assert export(shop, "lapsed")[0] == {f"c{n}" for n in range(1, 9)}
    order = {"order_id": "x", "customer_id": "newcomer", "email": "c5@example.com"}
    order["lines"] = [{"product_id": "p1", "unit_price": 5}]
    shop.post_orders(
        [{**order, "ordered_at": START + timedelta(days=2), "lines": [{"product_id": "p1", "unit_price": 5}]}]
    )
    assert "c5" in export(shop, "lapsed")[0]
    shop.post_orders(
        [
            {
                **order,
                "ordered_at": START + timedelta(days=910),
                "lines": [{"product_id": "p1", "unit_price": 5}],
            }
        ]
    )
    on_day(911)
    assert "c5" not in export(shop, "all")[0]


def test_an_export_is_had_again_in_either_format_and_withdrawn(shop, tmp_path):
    first = shop.export_audience("old", tmp_path / "a.csv", skip_recent=30)
    second = shop.export_audience("old", tmp_path / "a.xlsx", skip_recent=30)
    assert (second.table.equals(first.table), second.number, shop.exports().height) == (True, first.number, 1)
    assert shop.fetch_export(first.number, tmp_path / "b.csv").held_out == first.held_out
    assert (tmp_path / "b.csv").read_text() == (tmp_path / "a.csv").read_text()
    assert len(export(shop, "all")[0]) == 46
    shop.withdraw_export(first.number)
    assert len(export(shop, "all")[0]) == 196
    with pytest.raises(RegularsError, match="was withdrawn"):
        shop.fetch_export(first.number, None)


def test_links_get_the_shops_address_and_never_that_of_a_test_site(shop):
    shop.set_origins(["http://localhost:3000"])
    mailing = shop.export_audience("all", None)
    assert mailing.table["product_1_url"].str.starts_with("/p").all() and "shop's address" in str(mailing)
    with pytest.raises(RegularsError, match="shop's address"):
        shop.set_campaign("win_back", on=True)
    shop.set_origins(["http://localhost:3000", "https://shop.example"])
    assert shop.export_audience("all", None).table["product_1_url"][0].startswith("https://shop.example/p")
    shop.change_settings({"site": "www.shop.example/"})
    assert (
        shop.export_audience("all", None).table["product_1_url"][0].startswith("https://www.shop.example/p")
    )
