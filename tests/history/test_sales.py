import pytest
from support import orders


@pytest.fixture
def traded(shop):
    lines = [
        ("ann", "1", 14, "tent", 2, 100.0),  # 15 January
        ("ann", "1", 14, "POST", 1, 5.0),
        (None, "2", 20, "mug", 1, 10.0),
        ("ann", "R", 35, "tent", -1, 100.0),  # February
        ("ann", "3", 65, "mug", 3, 10.0),  # March
        ("bob", "4", 70, "mug", 2, 10.0),
    ]
    shop.import_(orders(*lines, country=["DE", "DE", "FR", "DE", "DE", "FR"]))
    return shop


def test_months(traded):
    months = traded.sales().to_dict(as_series=False)
    assert months["month"] == ["2024-01", "2024-02", "2024-03"]
    assert months["partial"] == [True, False, True]
    assert months["net_revenue"] == [110, 0, 50]
    assert months["orders"] == [2, 0, 2]
    assert months["order_value"] == [55, None, 25]
    assert (months["new_customers"], months["returning_customers"]) == ([1, 0, 1], [0, 0, 1])
    assert (months["new_revenue"], months["returning_revenue"]) == ([100, 0, 20], [0, 0, 30])
    assert months["guest_revenue"] == [10, 0, 0]
    assert months["return_rate"] == [pytest.approx(100 / 210), None, 0]
    assert (months["refunds_issued"], months["charges"]) == ([0, 100, 0], [5, 0, 0])


def test_countries_and_products(traded):
    assert traded.sales("country").select("country", "net_revenue", "orders").rows() == [
        ("DE", 130, 2),
        ("FR", 30, 2),
    ]
    assert traded.sales("product").select("product_id", "units", "customers").rows() == [
        ("tent", 1, 1),
        ("mug", 6, 2),
    ]


def test_cohorts(traded):
    assert traded.cohorts().select("cohort", "months_later", "retention", "partial").rows() == [
        ("2024-01", 0, 1, False),
        ("2024-01", 1, 0, False),
        ("2024-01", 2, 1, True),
        ("2024-03", 0, 1, True),
    ]


@pytest.mark.parametrize(("step", "partial"), [(1, True), (2, False)])
def test_a_quiet_last_day_leaves_a_month_whole_only_in_a_quiet_shop(shop, step, partial):
    shop.import_(orders(*(("ann", str(day), day, "mug", 1, 2.0) for day in range(1, 30, step))))
    assert shop.sales()["partial"].to_list() == shop.cohorts()["partial"].to_list() == [partial]
