import numpy as np
from support import NO_FORECASTS, orders

from regulars import Shop


def test_a_product_that_is_returned_and_bought_again_is_new_to_its_buyer(tmp_path):
    """Newcomers return their whole first order, and then order it again with another product."""
    draw, lines = np.random.default_rng(0), []
    for n, day in enumerate(np.sort(draw.integers(0, 200, 60)).tolist()):
        first, other = (f"p{number}" for number in draw.choice(6, 2, replace=False))
        lines += [(f"c{n}", f"{n}a", day, first, 1, 9.0), (f"c{n}", f"{n}r", day + 0.2, first, -1, 9.0)]
        lines += [(f"c{n}", f"{n}b", day + 7, product, 1, 9.0) for product in (first, other)]
    shop = Shop(tmp_path / "shop", settings=NO_FORECASTS)
    shop.import_(orders(*lines))
    assert shop.recommend("c0", goal="new").height == 4
