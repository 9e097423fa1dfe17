import polars as pl

from regulars.ingest.mapping.presets.preset import number
from regulars.ingest.readers.frames import frame_table


def test_a_presets_own_figures_are_read_with_any_grouping():
    read = {
        "Rp1.234.567,50": 1234567.5,
        "1.234.567 ₫": 1234567,
        "$1,234,567.50": 1234567.5,
        "-1.234,5 €": -1234.5,
        "1 234,50": 1234.5,
        "1,234": 1234,
        "12.345": 12.345,
    }
    table = frame_table("orders", pl.DataFrame({"Total": list(read)}))
    assert table.cells.select(number(table, "Total")).to_series().to_list() == list(read.values())
