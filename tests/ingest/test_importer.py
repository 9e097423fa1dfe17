"""Two imports at once end as if they had taken turns."""

import io

import pytest
from importing import HEADER, ROWS, contents, imported, lines

from regulars import Shop
from regulars.errors import QuestionError, RegularsError
from regulars.store.folder import ShopFolder

LATER = HEADER + "3,2024-02-01,C1,Tea,1,1600\n"


@pytest.fixture
def overtake(monkeypatch):
    """Runs something just before the next import takes the shop's lock."""

    def before_the_lock(other):
        lock = ShopFolder.write_lock

        def overtaken(folder):
            monkeypatch.setattr(ShopFolder, "write_lock", lock)
            other()
            return lock(folder)

        monkeypatch.setattr(ShopFolder, "write_lock", overtaken)

    return before_the_lock


@pytest.mark.parametrize("lines_per_shard", [10**6, 1], ids=["in memory", "in chunks"])
def test_two_first_imports_in_different_currencies(tmp_path, overtake, lines_per_shard):
    settings, later = {"lines_per_shard": lines_per_shard}, LATER + "3,2024-02-01,C1,Cup,1,800\n" * 3
    in_turn, shop = (Shop(tmp_path / name, settings=settings) for name in ("in turn", "at once"))
    imported(in_turn, HEADER + ROWS, currency="EUR")
    imported(in_turn, later, "later.csv", currency="JPY")

    overtake(lambda: imported(Shop(shop.path, settings=settings), HEADER + ROWS, currency="EUR"))
    account = imported(shop, later, "later.csv", currency="JPY")
    assert (account.number, account.currency) == (2, "EUR")
    assert lines(shop, "rate")[-1] == pytest.approx(1 / 159, rel=0.01)
    assert contents(shop) == contents(in_turn)


def test_the_other_import_may_raise_a_question(shop, overtake):
    overtake(lambda: imported(Shop(shop.path), HEADER + ROWS))
    with pytest.raises(QuestionError) as asked:
        imported(shop, LATER, "later.csv", currency="JPY")
    assert asked.value.option == "shop_currency"


def test_a_stream_is_read_with_what_the_other_import_settled(shop, overtake):
    header = HEADER.replace("Qty", "Pcs")
    overtake(lambda: imported(Shop(shop.path), header + ROWS, map={"quantity": "Pcs"}))
    shop.import_(io.StringIO(header + "3,2024-02-01,C1,Tea,5,2\n"))
    assert lines(shop, "quantity", "amount")[-1] == (5, 10)


def test_a_customer_who_is_forgotten_meanwhile_stays_out(shop, overtake):
    imported(shop, HEADER + ROWS)
    overtake(lambda: Shop(shop.path).forget("C1"))
    imported(shop, LATER)
    assert lines(shop, "customer_id") == ["C2"]


def test_a_new_demo_does_not_take_back_a_real_import(shop, overtake):
    shop.demo(50)
    other = Shop(shop.path)
    overtake(lambda: (other.undo(), imported(other, HEADER + ROWS)))
    with pytest.raises(RegularsError, match="holds real imports"):
        shop.demo(50)
    assert lines(shop, "customer_id") == ["C1", "C2"]
