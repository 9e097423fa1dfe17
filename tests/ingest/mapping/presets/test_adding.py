"""A platform takes one new file, and no change to any other."""

from regulars.ingest.mapping import presets

MODULE = """
from regulars.ingest.mapping.presets.preset import Preset

COLUMNS = {"order_id": "Slip", "ordered_at": "Rung up", "product_id": "Ware", "line_total": "Takings"}
PRESETS = [Preset(name="Market stall", signature=("Slip", "Takings"), columns=COLUMNS, date_order="dmy")]
"""


def test_a_new_module_is_found_and_used(shop, export, tmp_path, monkeypatch):
    (tmp_path / "stall.py").write_text(MODULE)
    monkeypatch.setattr(presets, "__path__", [*presets.__path__, str(tmp_path)])
    for cached in ("all_presets", "_signature_headers"):
        monkeypatch.setattr(presets, cached, getattr(presets, cached).__wrapped__)
    account = shop.import_(export("Day's report", "Slip,Rung up,Ware,Takings", "1,02/03/2024,Mug,7.50"))
    assert (account.files[0].preset, account.files[0].items[0].amount) == ("Market stall", 7.5)
    assert str(account.first_day) == "2024-03-02"
