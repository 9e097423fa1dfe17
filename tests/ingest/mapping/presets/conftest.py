import pytest


@pytest.fixture
def export(tmp_path):
    """Writes lines of text as a file."""

    def export(*lines, name="export.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes("\r\n".join([*lines, ""]).encode(encoding))
        return path

    return export


@pytest.fixture
def tally():
    """A file's account as {reason, kind of charge or kind: (rows, amount)}."""
    return lambda file: {item.detail or item.kind: (item.rows, item.amount) for item in file.items}


@pytest.fixture
def by_product(shop):
    return lambda: dict(shop.sales("product").select("product_id", "net_revenue").rows())
