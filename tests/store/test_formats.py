"""What a released version stored opens, whole, in this one. The archives never change."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support import revenue

from regulars import RegularsError, Shop
from regulars.store.migrations import FORMAT_VERSION


def test_a_shop_of_format_1_opens_whole(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    shop = Shop(tmp_path / "shop")
    # The figures that version 0.1.0 gave for this shop.
    assert (shop.imports().height, shop.customers().height) == (2, 59)
    assert revenue(shop) == pytest.approx(29_935.45)
    assert shop.audiences().filter(audience="spenders").select("customers", "holdout").row(0) == (35, 0.2)
    assert shop.exports().select("recipients", "held_out").row(0) == (16, 3)
    assert shop.forget("C12").already
    assert shop.recommend("C1").height == 10
    assert shop.set_available({"P": False})["added"] == 1
    with closing(sqlite3.connect(shop.path / "regulars.db")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (FORMAT_VERSION,)
    # The first build gave its imports checksums.
    stored = next(shop.path.glob("imports/*/products.parquet"))
    stored.write_bytes(stored.read_bytes().replace(b"Polars", b"Solars"))
    with pytest.raises(RegularsError, match="not as it was written"):
        shop.build()
