"""A mistake names the argument that settles it, in the words of each interface."""

import pytest
from support import PLAIN_LISTS, orders

from regulars import RegularsError, Shop
from regulars.messages import CommandLine
from regulars.web.interfaces import Dashboard


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("mistakes") / "shop", settings=PLAIN_LISTS)
    shop.import_(orders(*[(f"c{n % 9}", str(n), 3 * n, "MKT"[n % 3], 1, 5.0 + n) for n in range(40)]))
    return shop


def refusal(call, *arguments, **options):
    with pytest.raises(RegularsError) as refused:
        call(*arguments, **options)
    return refused.value


@pytest.mark.parametrize(
    ("method", "arguments", "option", "value", "flag"),
    [
        ("recommend", (), "n", 0, "-n"),
        ("recommend", (), "per_category", 0, "--per-category"),
        ("rules", (), "support", 3, "--support"),
        ("rules", (), "confidence", -1, "--confidence"),
        ("rules", (), "n", 0, "-n"),
        ("evaluate", (), "days", 0, "--days"),
        ("segments", (), "k", 99, "-k"),
        ("segments", (), "scale", "metres", "--scale"),
        ("movement", (), "since", "2030-01-01", "--since"),
        ("customers", (), "look_alikes", 0, "--look-alikes"),
        ("set_audience", ("big", "monetary > 9"), "holdout", 2, "--holdout"),
        ("export_audience", ("win_back", None), "products", -1, "--products"),
        ("export_audience", ("win_back", None), "skip_recent", -1, "--skip-recent"),
    ],
)
def test_a_bad_value_names_its_argument_and_its_flag(shop, method, arguments, option, value, flag):
    error = refusal(getattr(shop, method), *arguments, **{option: value})
    assert error.option == option
    assert f"`{option}`" in str(error)
    assert f" {flag}" in CommandLine().render(error)


def test_the_dashboard_names_only_the_day_that_it_asks_for(shop):
    said = Dashboard().render(refusal(shop.movement, "2030-01-01"))
    assert said == "Give “Who moved since the end of” a day before the end of the data."


def test_a_mistake_in_the_settings_is_laid_where_it_was_made(tmp_path):
    shop = Shop(tmp_path, settings={"nam": "Ours"})
    assert str(refusal(shop.settings)) == "`settings`, nam: there is no such setting."
    (tmp_path / "regulars.toml").write_text("curency = 'EUR'")
    assert str(refusal(shop.settings)).endswith("regulars.toml, curency: there is no such setting.")
