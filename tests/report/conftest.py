import re
from html import unescape

import pytest


@pytest.fixture(scope="session")
def text_of():
    """Gives the words that a reader of a shop's report sees."""

    def text_of(shop):
        page = shop.report(shop.path.parent / "report.html").read_text(encoding="utf-8")
        page = re.sub(r"<(script|style)\b.*?</\1>", "", page, flags=re.DOTALL)
        return " ".join(unescape(re.sub(r"<[^>]*>", "", page)).split())

    return text_of
