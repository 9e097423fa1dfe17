import pytest

from regulars.ingest.mapping.shapes.item_lists import find_style


@pytest.mark.parametrize(
    ("cell", "beside", "expected"),
    [
        ("2× Green tea, 1× Mug, large", [], {"Green tea": "2", "Mug, large": "1"}),
        ("Mug x 2; Tea (Qty: 1)", [], {"Mug": "2", "Tea": "1"}),
        ("Mug, large x2, Xbox x1", [], {"Mug, large": "2", "Xbox": "1"}),
        ("2 x Mug\n1 x Tea, green", [], {"Mug": "2", "Tea, green": "1"}),
        ("1 x Frame, 30 x 40 cm, 2 x 4x4 Truck", [], {"Frame, 30 x 40 cm": "1", "4x4 Truck": "2"}),
        ("Poster 30 x 40, framed x 2, Phone 15 x 1", [], {"Poster 30 x 40, framed": "2", "Phone 15": "1"}),
        ("1× Batteries, AA x 4, 3× Mug | Blue", [], {"Batteries, AA x 4": "1", "Mug | Blue": "3"}),
        ("1× Gift card - $25, 2× Mug", [], {"Gift card - $25": "1", "Mug": "2"}),
        ("Mug (2), Tea (1)", [], {"Mug": "2", "Tea": "1"}),
        ("2x Mug, Tea", ["Tea", "3x Mug"], {"Mug": "2", "Tea": None}),
        ("Mug\nTea", ["Mug", "Tea"], {"Mug": None, "Tea": None}),
    ],
)
def test_lists(cell, beside, expected):
    style = find_style([cell, *beside], is_plural=False)
    assert {item.name: item.units for item in style.items(cell)} == expected


@pytest.mark.parametrize(
    "names",
    [
        ["Mug, large", "Mug", "Tea, green", "Tea"],
        ["Poster 30 x 40", "Poster 50 x 70"],
        ["2 x 4 Lumber", "4x4 Truck", "3x Magnifier"],
        ["Set: 2x Mug, 1x Tea", "Mug", "Kettle", "Box 1"],
        ["Mug | Blue", "Mug | Red"],
        ["Dune (1)", "Dune (2)", "Dune (3)"],
    ],
)
def test_names_that_are_no_lists(names):
    assert find_style(names, is_plural=False) is None
