import polars as pl
import pytest
from support import orders

from regulars import RegularsError


@pytest.fixture
def crowd(shop):
    lines = [(f"c{n}", str(n), n % 5, f"p{n % 7}", 1, 10.0 + n) for n in range(400)]
    shop.import_(
        orders(
            *lines,
            email=[f"c{n}@example.com" for n in range(399)] + ["c0@example.com"],
            customer_name=["=cmd()"] * 400,
            accepts_marketing=["no"] * 20 + [None] * 80 + ["yes"] * 300,
        )
    )
    shop.set_audience("all", "true")
    return shop


def exported(shop, tmp_path, **options):
    mailing = shop.export_audience("all", tmp_path / "mail.csv", **options)
    return mailing, pl.read_csv(tmp_path / "mail.csv")


def test_those_who_declined_are_left_out_and_counted(crowd, tmp_path):
    mailing, file = exported(crowd, tmp_path)
    # The last customer said yes, but shares an address with one who said no.
    assert set(file["customer_id"]) == {f"c{n}" for n in range(20, 399)}
    assert "379 of 400 customers were exported; 21 declined marketing." in str(mailing)
    assert set(file["customer_name"]) == {"'=cmd()"}
    first = file.row(0, named=True)
    assert [first[f"product_{rank}_id"] for rank in (1, 2, 3)] == crowd.recommend(first["customer_id"], n=3)[
        "product_id"
    ].to_list()


def test_a_holdout_is_seeded_stable_and_warned_about(crowd, tmp_path):
    crowd.set_audience("all", holdout=0.1)
    mailing, file = exported(crowd, tmp_path)
    assert 20 < len(mailing.held_out) < 60
    assert set(mailing.held_out).isdisjoint(file["customer_id"])
    assert "too small" in str(mailing)
    narrower, _ = exported(crowd, tmp_path, where="monetary > 200")
    assert set(narrower.held_out) == {customer for customer in mailing.held_out if int(customer[1:]) > 190}
    crowd.set_audience("all", seed=1)
    assert exported(crowd, tmp_path)[0].held_out != mailing.held_out
    assert crowd.exports().select("recipients", "held_out").row(0) == (file.height, len(mailing.held_out))


def test_recent_recipients_can_be_skipped(crowd, tmp_path):
    _, first = exported(crowd, tmp_path, where="monetary > 300")
    mailing, second = exported(crowd, tmp_path, skip_recent=30)
    assert mailing.recently_mailed == first.height
    assert first.height + second.height == 379
    assert exported(crowd, tmp_path, skip_recent=30)[1].is_empty()


def test_a_failed_export_is_not_recorded(crowd, tmp_path):
    with pytest.raises(RegularsError, match="no folder"):
        crowd.export_audience("all", tmp_path / "missing" / "mail.csv")
    assert crowd.exports().is_empty()


def test_from_the_command_line(crowd, run):
    shop = ["--shop", crowd.path]
    assert "It holds 9 customers" in run("tags", "set", "rich", "monetary > 400", *shop)[1]
    assert "has 9 customers" in run("audiences", *shop, "set", "best", "rich")[1]
    assert "8 of 9 customers were exported" in run("audiences", "export", "best", "-o", "mail.xlsx", *shop)[2]
    assert pl.read_excel("mail.xlsx").height == 8
    for listing in (
        "tags",
        "audiences",
        "audiences exports",
        "movement",
        "customer c7",
        "customers --audience best",
    ):
        code, out, _ = run(*listing.split(), *shop)
        assert (code, len(out.splitlines()) > 2) == (0, True)
    assert run("audiences", "remove", "best", *shop)[0] == 0
    assert run("customers", "--audience", "best", *shop)[0] == 2
