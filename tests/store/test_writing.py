from pathlib import Path

import polars as pl
import pytest
from support import needs

from regulars import RegularsError
from regulars.store.writing import explaining_full_disk

FULL = Path("/dev/full")


@pytest.mark.parametrize("columns", [1, 40, 100, 400])
def test_a_full_disk_is_named_whichever_part_of_a_parquet_file_meets_it(columns):
    needs(FULL.exists(), "a device that is always full")
    table = pl.DataFrame({f"column {number}": [number] for number in range(columns)})
    with pytest.raises(RegularsError, match="no room"), explaining_full_disk(FULL):
        table.write_parquet(FULL)
