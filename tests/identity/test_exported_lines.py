"""A build's index finds what a scan of the imports finds, also when a refresh takes most of it over."""

import polars as pl
from polars.testing import assert_frame_equal
from support import PLAIN_LISTS, orders

from regulars import Shop
from regulars.identity.exported_lines import ScannedLines
from regulars.store.imports import StoredImports

LINES = [(f"c{n % 9}", str(n), n, "MKT"[n % 3], 1, 5.0) for n in range(120)]


def test_the_index_follows_added_changed_and_cancelled_orders(tmp_path):
    shop = Shop(tmp_path / "shop", settings={**PLAIN_LISTS, "lines_per_shard": 1000})
    steps = [  # each import, and how many of all are then in the main index
        (orders(*LINES, status=["paid"] * 120), 1),
        (orders(LINES[119], ("new", "120", 120, "M", 1, 5.0), status=["paid"] * 2), 1),
        (
            orders(
                ("c1", "118", 118, "M", 7, 5.0),
                *LINES[119:],
                ("new", "120", 120, "T", 1, 5.0),
                ("c1", "121", 121, "M", 1, 5.0),
                status=["paid", "cancelled", "paid", "paid"],
            ),
            1,
        ),
        (orders(*((f"d{n}", str(n), n, "M", 1, 5.0) for n in range(130, 150))), 4),
    ]
    for lines, in_main in steps:
        shop.import_(lines)
        snapshot, scanned = shop._snapshots.current(), ScannedLines(StoredImports(shop._folder.imports()))
        assert len(snapshot.info.signals.indexed) == in_main
        for sought in ((["c1", "c2", "new"], []), ([], ["5", "118", "119", "120", "121"])):
            found = snapshot.exported_lines.find(*sought)
            assert_frame_equal(found, scanned.find(*sought).select(found.columns), check_row_order=False)
    assert found.filter(pl.col("order_id") == "118")["quantity"].to_list() == [7]


def test_an_index_of_several_shards_knows_each_order_as_of_its_latest_copy(tmp_path):
    shop = Shop(tmp_path / "shop", settings={**PLAIN_LISTS, "lines_per_shard": 200})
    lines = [(f"c{n % 50}", str(n), n // 10, "M", 1, 5.0) for n in range(600)]
    for part in (lines[:400], lines[300:]):
        shop.import_(orders(*part))
    snapshot, everyone = shop._snapshots.current(), [f"c{n}" for n in range(50)]
    found = snapshot.exported_lines.find(everyone, [])
    scanned = ScannedLines(StoredImports(shop._folder.imports())).find(everyone, [])
    assert (snapshot.history.shards, len(snapshot.info.signals.indexed)) == (4, 2)
    assert found["known_at"].value_counts()["count"].to_list() == [300, 300]
    assert_frame_equal(found, scanned.select(found.columns), check_row_order=False)
