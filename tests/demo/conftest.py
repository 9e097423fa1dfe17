import polars as pl
import pytest

from regulars.demo import generate_shop


@pytest.fixture(scope="session")
def demo():
    return generate_shop(6000, products=400)


@pytest.fixture(scope="session")
def demo_sales(demo):
    """The merchandise that known customers bought, in time order."""
    return demo.orders.filter(
        pl.col("quantity") > 0, pl.col("category").is_not_null(), pl.col("customer_id").is_not_null()
    )
