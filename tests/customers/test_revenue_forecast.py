"""The shop's forecast, on made-up shops whose true rates are known."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import public_file
from threadpoolctl import threadpool_limits

from regulars import Shop
from regulars.customers.forecasts.daily_sales import tally
from regulars.customers.forecasts.notes import on_revenue
from regulars.customers.forecasts.outlook import BUYERS, Outlook
from regulars.customers.forecasts.purchase_days import PurchaseDays, purchase_entries
from regulars.customers.forecasts.revenue import ShopModel
from regulars.errors import RegularsError
from regulars.schema import MONEY_UNIT

FIRST_DAY, PRICE = date(2022, 1, 1), 40


def lines(rows):
    """From tuples of (customer, day, price). A day is a date, or a number from `FIRST_DAY`."""
    dated = [
        (who, f"o{n}", datetime.combine(as_date(day), datetime.min.time()), "mug", 1, float(price))
        for n, (who, day, price) in enumerate(rows)
    ]
    columns = ["customer_id", "order_id", "ordered_at", "product_id", "quantity", "unit_price"]
    return pl.DataFrame(dated, columns, schema_overrides={"customer_id": pl.String}, orient="row")


def as_date(day):
    return day if isinstance(day, date) else FIRST_DAY + timedelta(int(day))


def shop_of(path, rows, **settings):
    shop = Shop(path, settings={"recommend": {"method": "none"}, **settings})
    shop.import_(rows if isinstance(rows, pl.DataFrame) else lines(rows))
    return shop


class Fitted:
    """The model alone, which is quicker than a shop with its imports and backtests."""

    def __init__(self, rows):
        money, is_guest = (pl.col("unit_price") * MONEY_UNIT).cast(pl.Int64), pl.col("customer_id").is_null()
        sales = lines(rows).with_columns(
            amount=money, net_amount=money, shard_hash=0, undone_at=pl.lit(None, pl.Datetime)
        )
        self.today = sales["ordered_at"].max().date()
        known = purchase_entries(sales.remove(is_guest).cast({"customer_id": pl.Categorical}), self.today)
        guests = purchase_entries(sales.filter(is_guest).with_row_index("order_key"), self.today, "order_key")
        self.purchases = PurchaseDays(known)
        with threadpool_limits(1, "blas"):
            self.model = ShopModel.fit(self.purchases, tally(known, guests, [0]), 0, self.today)
        self.notes = " ".join(on_revenue(self.model))

    def revenue(self, buyers="all", after=0, until=90):
        return Outlook.of(self.model).period(after, until)[BUYERS.index(buyers), 0]

    def customers(self):
        table = self.model.predict(self.purchases.transactions(0))
        return table.with_columns(customer=self.purchases.ids.gather(table["customer"]))


def trade(days, *, regulars=4.0, newcomers=0.0, guests=0.0, season=lambda day: 1):
    """So many orders a day, times the `season` of that date, by 400 regulars, one-time buyers and guests."""
    random, rows = np.random.default_rng(0), []
    for day in range(days):
        counts = random.poisson(np.array([regulars, newcomers, guests]) * season(as_date(day)))
        buyers = [f"r{n}" for n in random.choice(400, counts[0], replace=False)]
        buyers += [f"n{day}-{n}" for n in range(counts[1])] + [None] * counts[2]
        rows += [(who, day, round(random.gamma(8, PRICE / 8), 2)) for who in buyers]
    return rows


def christmas(day):
    return 3 if day.month >= 11 else 1


def figures(shop, column="forecast"):
    return dict(shop.forecast().select("buyers", column).rows())


def notes(shop):
    return " ".join(shop.status()["forecast_notes"])


@pytest.fixture(scope="module")
def seasonal(tmp_path_factory):
    """Two years, up to the end of a peak."""
    rows = trade(730, newcomers=3, guests=2, season=christmas)
    return shop_of(tmp_path_factory.mktemp("seasonal"), rows), rows


def test_the_peak_is_not_projected_into_january(seasonal):
    shop = seasonal[0]
    table = shop.forecast()
    assert table.columns == ["period_start", "period_end", "buyers", "forecast", "low", "high", "last_year"]
    assert table["period_start", "period_end"].unique().rows() == [(date(2024, 1, 1), date(2024, 3, 30))]
    truth = {"returning": 4, "new": 3, "guests": 2, "all": 9}
    assert figures(shop) == pytest.approx({kind: 90 * PRICE * rate for kind, rate in truth.items()}, rel=0.15)
    assert all(
        low < 90 * PRICE * truth[kind] < high for kind, low, high in table["buyers", "low", "high"].rows()
    )
    assert figures(shop, "high")["all"] < 1.5 * figures(shop, "low")["all"]
    assert "expected again" not in notes(shop)


def test_the_months_hold_the_next_peak(seasonal):
    months = seasonal[0].forecast("month").filter(buyers="all")
    assert months["period_start"].to_list() == [date(2024, month, 1) for month in range(1, 13)]
    assert months["period_end"][-1] == date(2024, 12, 30)
    truth = [9 * PRICE * christmas(end) * end.day for end in months["period_end"]]
    errors = months["forecast"].to_numpy() / truth - 1
    assert np.abs(errors).mean() < 0.1
    assert np.abs(errors).max() < 0.3


@pytest.mark.parametrize(("by", "column"), [(None, "expected_spend_90d"), ("month", "expected_spend_365d")])
def test_customers_add_up_to_the_returning_line_and_the_lines_to_all(seasonal, by, column):
    sums = dict(seasonal[0].forecast(by).group_by("buyers").agg(pl.sum("forecast")).rows())
    assert sums["returning"] == pytest.approx(seasonal[0].customers()[column].sum(), abs=0.07)
    assert sums["all"] == pytest.approx(sums["returning"] + sums["new"] + sums["guests"], abs=1e-6)


def test_last_year_is_what_the_same_dates_brought(seasonal):
    shop, rows = seasonal
    known, sums = {who for who, day, _ in rows if day < 365}, dict.fromkeys(("returning", "new", "guests"), 0)
    for who, day, price in rows:
        if date(2023, 1, 1) <= as_date(day) <= date(2023, 3, 30):
            sums["guests" if who is None else "returning" if who in known else "new"] += price
    assert figures(shop, "last_year") == pytest.approx({**sums, "all": sum(sums.values())})
    months = shop.forecast("month").filter(buyers="all")["last_year"][:11]
    assert months.to_list() == pytest.approx(shop.sales()["net_revenue"][12:23].to_list())


def test_one_year_is_enough_to_leave_the_peak_behind():
    assert Fitted(trade(365, season=christmas)).revenue("returning") == pytest.approx(
        90 * PRICE * 4, rel=0.25
    )


@pytest.mark.parametrize("days", [240, 600])
def test_a_missing_export_does_not_lower_the_forecast(days):
    rows = [row for row in trade(days, newcomers=2) if not 120 <= row[1] < 212]
    fitted, seen = Fitted(rows), {who for who, *_ in rows if who.startswith("r")}
    assert fitted.revenue() == pytest.approx(90 * PRICE * 6, rel=0.15)
    assert fitted.revenue("returning") == pytest.approx(90 * PRICE * 4 * len(seen) / 400, rel=0.2)
    assert "no orders from 2022-05-01 to 2022-07-31" in fitted.notes


def test_a_shop_that_closes_every_winter_is_expected_to_close_again():
    fitted = Fitted(trade(1030, season=lambda day: 4 <= day.month <= 10))
    january, june = ((date(2025, month, 1) - fitted.today).days for month in (1, 6))
    assert fitted.revenue(after=january, until=january + 30) < PRICE
    assert fitted.revenue(after=june, until=june + 29) == pytest.approx(29 * PRICE * 4, rel=0.2)
    assert "missing export" not in fitted.notes


@pytest.mark.parametrize(("begins", "days"), [(0, 365), (130, 470), (440, 470)])
def test_a_launch_or_a_campaign_is_not_expected_again(begins, days):
    def rush(day):
        return 6 if begins <= (day - FIRST_DAY).days < begins + 20 else 1

    fitted = Fitted(trade(days, regulars=0, newcomers=8, season=rush))
    assert fitted.revenue() == pytest.approx(90 * PRICE * 8, rel=0.15)
    assert "launch or a campaign" in fitted.notes


def test_growth_is_carried_forward():
    def growth(day):
        return 2 ** ((day - FIRST_DAY).days / 365)

    truth = sum(6 * PRICE * growth(as_date(day)) for day in range(600, 690))
    assert Fitted(trade(600, regulars=0, newcomers=6, season=growth)).revenue() == pytest.approx(
        truth, rel=0.12
    )


def test_a_shop_that_has_all_but_stopped_selling():
    fitted = Fitted(trade(500, regulars=12, season=lambda day: 1 if day < as_date(380) else 0.03))
    assert fitted.revenue() < 0.1 * 90 * PRICE * 12


def test_one_huge_order_changes_nobody_elses_forecast():
    rows = trade(400)
    plain, swayed = Fitted(rows), Fitted([*rows, ("huge", 350, 795_000)])
    assert_frame_equal(plain.customers(), swayed.customers().remove(customer="huge"))
    assert swayed.customers()["expected_spend_90d"].sum() == pytest.approx(
        plain.revenue("returning"), rel=0.02
    )
    assert swayed.revenue() == pytest.approx(plain.revenue(), rel=0.02)
    assert "One order is far larger" in swayed.notes


def test_a_customer_who_always_orders_much_is_expected_to():
    days = np.random.default_rng(1).choice(400, 25, replace=False)
    customers = Fitted([*trade(400), *(("trader", day, 5000) for day in days)]).customers()
    spend = dict(customers["customer", "expected_spend_90d"].rows())
    assert spend.pop("trader") == pytest.approx(25 * 5000 * 90 / 400, rel=0.5)
    assert sum(spend.values()) == pytest.approx(90 * PRICE * 4, rel=0.3)


def test_yearly_subscribers_are_expected_when_they_are_due(tmp_path):
    starts = {f"s{n}": FIRST_DAY + timedelta(3 * n) for n in range(120)}
    rows = [(who, day.replace(year=year), 100) for who, day in starts.items() for year in range(2022, 2026)]
    shop = shop_of(tmp_path, rows)
    table, end = shop.customers(), shop.forecast()["period_end"][0]
    due = {who: day.replace(year=2026) for who, day in starts.items()}
    assert table["churn_risk"].max() < 0.05
    assert dict(table["customer_id", "next_order_on"].rows()) == due
    assert all(
        (chance > 0.9) == (due[who] <= end) for who, chance in table["customer_id", "p_order_next_90d"].rows()
    )
    assert figures(shop)["returning"] == pytest.approx(
        100 * sum(day <= end for day in due.values()), rel=0.05
    )


def test_monthly_subscribers_who_stopped_paying_are_not_expected(tmp_path):
    months = pl.date_range(FIRST_DAY, date(2023, 6, 1), "1mo", eager=True)
    rows = [(f"s{n}", day, 20) for n in range(100) for day in months[: 18 if n >= 30 else 4 + n % 12]]
    shop = shop_of(tmp_path, rows)
    chance = dict(shop.customers()["customer_id", "p_order_next_90d"].rows())
    assert max(chance[f"s{n}"] for n in range(30)) < 0.1
    assert min(chance[f"s{n}"] for n in range(30, 100)) > 0.9
    returning = shop.forecast("month").filter(buyers="returning")["forecast"]
    # About 2% left in each month.
    assert returning[:4].to_list() == pytest.approx([0, 1370, 1340, 1310], abs=50)


def test_the_range_allows_for_customers_who_stop_later_than_a_short_history_shows():
    # A fifth come back twice, at random within 200 days of their first order, and then never.
    draw, rows = np.random.default_rng(0), []
    for n in range(1500):
        first = int(draw.integers(150))
        rows += [
            (f"c{n}", first + int(wait), PRICE) for wait in [0, *draw.integers(1, 200, 2 * (n % 5 == 0))]
        ]
    outlook = Outlook.of(Fitted([row for row in rows if row[1] < 150]).model)
    _, low, high = outlook.period(0, 365)[BUYERS.index("returning")]
    assert low < PRICE * sum(day >= 150 for _, day, _ in rows) < high


def test_rare_repeats_in_a_young_shop_are_not_carried_through_the_year():
    # One in ten comes back, after two months on average.
    draw, rows = np.random.default_rng(0), []
    for n, first in enumerate(draw.integers(150, size=2000)):
        rows += [(f"c{n}", first + wait, PRICE) for wait in [0, *draw.geometric(1 / 60, int(n % 10 == 0))]]
    forecast = Fitted([row for row in rows if row[1] < 150]).revenue("returning", 0, 365)
    assert forecast == pytest.approx(PRICE * sum(day >= 150 for _, day, _ in rows), rel=0.5)


def test_on_superstore_customers_add_up_better_than_the_same_days_last_year():
    table = pl.read_csv(public_file("superstore.csv"), infer_schema=False, encoding="utf8-lossy")
    day = pl.col("Order Date").str.to_date("%m/%d/%Y")
    rows = table.drop_nulls("Sales").select("Customer ID", day, pl.col("Sales").cast(pl.Float64)).rows()
    errors = []
    for cut in pl.date_range(date(2016, 1, 1), date(2018, 10, 1), "3mo", eager=True):
        past = [row for row in rows if row[1] < cut]
        known = {row[0] for row in past}
        spent = sum(price for who, day, price in rows if who in known and 0 <= (day - cut).days < 90)
        errors.append(abs(Fitted(past).revenue("returning") / spent - 1))
    assert np.mean(errors) < 0.15


def test_a_few_weeks_of_guests_give_a_wide_range(tmp_path):
    shop = shop_of(tmp_path, trade(24, regulars=0, guests=5))
    low, middle, high = (figures(shop, column)["all"] for column in ("low", "forecast", "high"))
    assert middle == figures(shop)["guests"] == pytest.approx(90 * PRICE * 5, rel=0.25)
    assert high > 2 * low
    assert shop.forecast()["last_year"].count() == 0
    assert "less than a year" in notes(shop)
    assert "expect net revenue of about" in shop.report().read_text()


@pytest.mark.parametrize(
    ("rows", "settings", "by", "words"),
    [
        (lines(trade(10)), {}, None, "not enough history"),
        (lines(trade(100)).drop("unit_price"), {}, None, "no prices"),
        (lines(trade(20)), {"forecasts": {"enabled": False}}, None, "turned off"),
        (lines(trade(20)), {}, "week", "Choose from: month"),
    ],
)
def test_where_there_is_no_forecast_the_error_says_why(tmp_path, rows, settings, by, words):
    with pytest.raises(RegularsError, match=words):
        shop_of(tmp_path, rows, **settings).forecast(by)


def test_a_rise_among_the_same_customers_is_the_season_and_not_growth():
    def through_the_year(day):
        return 1 + 2 * day.timetuple().tm_yday / 365

    autumn = sum(8 * PRICE * through_the_year(as_date(day)) for day in range(275, 365))
    regulars = Fitted(trade(365, regulars=8, season=through_the_year))
    strangers = Fitted(trade(365, regulars=0, newcomers=8, season=through_the_year))
    assert regulars.revenue() < 0.7 * autumn
    assert strangers.revenue() > 0.9 * autumn
