import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from regulars import Shop
from regulars.pipeline import configuring
from regulars.store.writing import replace_file


def test_changes_made_at_once_are_all_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(configuring, "replace_file", lambda *given: time.sleep(0.05) or replace_file(*given))
    shop = Shop(tmp_path)
    shop.change_settings({"timezone": "UTC"})
    with ThreadPoolExecutor(2) as threads:
        threads.submit(shop.change_settings, {"name": "Mine"})
        threads.submit(Shop(tmp_path).set_origins, ["https://shop.example"])
    assert (shop.settings().name, shop.settings().serve.origins) == ("Mine", ["https://shop.example"])


@pytest.mark.parametrize("text", ['a"\n[serve]\nrate = 1 # \\', "a.b = 'é'", "a\x1b\x00\x7f"])
def test_any_text_is_stored_as_it_is(tmp_path, text):
    shop = Shop(tmp_path)
    shop.change_settings({"name": text, "customers.merge": {text: "b"}, "customers.exclude": [text]})
    saved = shop.settings()
    assert (saved.name, saved.customers.merge, saved.customers.exclude) == (text, {text: "b"}, [text])
