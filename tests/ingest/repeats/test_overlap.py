from datetime import date, timedelta

import pytest
from importing import CLEAN, CLEAN_LINES, HEADER, ROWS, counts, imported, lines, saved

MUG, TENT = ROWS.splitlines(keepends=True)
PEG = "2,2024-01-19 14:00,C2,Peg,1,1\n"
LATER = "3,2024-01-20 09:00,C3,Peg,1,2\n"


def changes(account):
    return account.orders_added, account.orders_replaced, account.orders_unchanged


def together(shop, *contents):
    return shop.import_(*(saved(shop, content, f"part{n}.csv") for n, content in enumerate(contents)))


def test_identical_lines_stay_and_a_repeated_file_changes_nothing(shop):
    assert changes(imported(shop, CLEAN + TENT)) == (2, 0, 0)
    assert changes(imported(shop, HEADER + TENT + MUG + TENT)) == (0, 0, 2)
    assert lines(shop, "amount") == [15, 1249, 1249]


def test_a_changed_order_replaces_its_copy_until_undone(shop):
    imported(shop, CLEAN)
    assert changes(imported(shop, HEADER + MUG + PEG + LATER)) == (1, 1, 1)
    assert lines(shop, "amount") == [15, 1, 2]
    shop.undo()
    assert lines(shop) == CLEAN_LINES


def test_an_order_that_was_cancelled_since(shop):
    imported(shop, CLEAN)
    imported(shop, HEADER.replace("\n", ",Status\n") + TENT.replace("\n", ",cancelled\n"))
    assert lines(shop) == CLEAN_LINES[:1]


def test_a_guest_gains_an_email_and_keeps_it(shop):
    as_guest = CLEAN.replace("C2", "")
    imported(shop, as_guest)
    assert changes(imported(shop, CLEAN.replace("C2", "bo@example.com"))) == (0, 1, 1)
    imported(shop, as_guest)
    assert lines(shop, "customer_id") == ["C1", "bo@example.com"]


def test_a_file_of_returns_never_replaces_a_sale(shop):
    imported(shop, CLEAN)
    for _ in range(2):
        imported(shop, HEADER + TENT.replace(",1,", ",-1,"))
    assert lines(shop, "amount") == [15, -1249, 1249]


def test_one_number_for_two_customers_or_two_stores(shop):
    imported(shop, CLEAN)
    assert changes(imported(shop, HEADER + TENT.replace("C2", "C3"))) == (1, 0, 0)
    assert changes(imported(shop, CLEAN, source="outlet")) == (2, 0, 0)
    assert len(lines(shop)) == 5


@pytest.mark.parametrize("step", [1, -1])
def test_of_overlapping_files_in_one_call_the_newer_wins(shop, step):
    account = together(shop, *[CLEAN, HEADER + MUG + PEG + LATER][::step])
    assert changes(account) == (3, 1, 1)
    assert lines(shop, "amount") == [15, 1, 2]


def test_files_that_overlap_by_one_order(shop):
    assert changes(together(shop, CLEAN, HEADER + TENT + LATER)) == (3, 0, 1)


@pytest.mark.parametrize("rest", [PEG, "2,,,Peg,1,1\n", ",,,Peg,1,1\n"])
def test_an_order_that_goes_on_in_the_next_file_loses_nothing(shop, rest):
    account = together(shop, CLEAN, HEADER + rest + LATER + "Total,,,,2,3\n")
    assert changes(account) == (3, 0, 0)
    assert lines(shop, "customer_id", "amount") == [("C1", 15), ("C2", 1), ("C2", 1249), ("C3", 2)]
    assert [file.rows for file in account.files] == [2, 3]
    assert shop.set_aside().select("file", "row").rows() == [("part1.csv", 4)]


def test_a_split_order_has_its_discount_taken_once(shop):
    header = HEADER.replace("\n", ",Order discount\n")
    together(shop, header + "1,2024-01-05,C1,Mug,1,30,10\n", header + "1,2024-01-05,C1,Peg,1,70,10\n")
    assert lines(shop, "amount") == [27, 63]


def test_a_second_download_of_one_part_is_not_added(shop):
    assert counts(together(shop, CLEAN, HEADER + PEG + LATER, CLEAN)) == {"sale": 6}
    assert lines(shop, "amount") == [15, 1, 1249, 2]


def test_a_missing_month_is_reported(shop):
    def month(number):
        days = [date(2024, number, 1) + timedelta(day) for day in range(29)]
        return HEADER + "".join(f"{day:%j},{day},C1,Mug,1,5\n" for day in days)

    assert imported(shop, month(2)).gaps == imported(shop, month(3)).gaps == []
    account = imported(shop, month(5))
    assert account.gaps == [(date(2024, 3, 30), date(2024, 4, 30))]
    assert "Is an export missing?" in str(account)


def test_a_closure_within_one_file_is_no_missing_export(shop):
    days = [date(2024, 1, 1) + timedelta(day) for day in (*range(20), *range(40, 60))]
    account = imported(shop, HEADER + "".join(f"{day:%j},{day},C1,Mug,1,5\n" for day in days))
    assert account.remarks()[-1] == "No orders from 2024-01-21 to 2024-02-09."


def keyed(**keys):
    return f"Order,Date,Product,Price,{','.join(keys)}\n7,2024-01-05,Mug,5,{','.join(keys.values())}\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"email": "a@example.com"}, {"customer_id": "C1", "email": "a@example.com"}),
        ({"customer_id": "C1", "email": "a@example.com"}, {"email": "a@example.com"}),
        ({"phone": "+4412"}, {"email": "a@example.com", "phone": "+4412"}),
        (
            {"email": "a@example.com", "customer_name": "Ann"},
            {"email": "b@example.com", "customer_name": "Ann"},
        ),
    ],
)
def test_an_order_is_replaced_when_its_customers_key_changes(shop, before, after):
    for keys in (before, after):
        account = imported(shop, keyed(**keys), map={name: name for name in keys})
    assert (changes(account), account.notes) == ((0, 1, 0), [])
    assert lines(shop, "customer_id") == [next(iter(after.values()))]


def test_a_change_of_email_that_no_file_shows_is_pointed_out_and_can_be_mended(shop):
    imported(shop, keyed(email="a@example.com"))
    assert "another customer's order: 7." in str(imported(shop, keyed(email="b@example.com")))
    shop.undo()
    (shop.path / "regulars.toml").write_text('[customers]\nmerge = {"a@example.com" = "b@example.com"}')
    assert changes(imported(shop, keyed(email="b@example.com"))) == (0, 1, 0)


def test_namesakes_without_order_numbers_stay_apart(shop):
    for row in ("C1,2024-01-05 10:00", "C2,2024-01-05 11:00"):
        account = imported(shop, f"Customer,Date,Customer name,Product,Price\n{row},Ann Lee,Mug,5\n")
    assert (changes(account), account.notes) == ((1, 0, 0), [])


def test_overlapping_lists_of_returns_count_once(shop):
    imported(shop, CLEAN)
    files = [saved(shop, "Order,Product,Qty\n1,Café mug,1\n", f"returns {n}.csv") for n in range(2)]
    for _ in range(2):
        assert shop.import_(*files).refunded == 7.5
        assert shop.sales()["returns"].to_list() == [7.5]


def test_a_refund_can_name_its_sale_in_any_file(shop):
    rows = "1,2024-01-05,,Mug,2,5,\n2,2024-01-09,,Mug,-1,5,1\n"
    imported(shop, HEADER.replace("\n", ",Of\n") + rows, map={"parent_order_id": "Of"})
    assert lines(shop, "order_id", "amount") == [("1", 10), ("1", -5)]


@pytest.mark.parametrize(
    ("change", "note"), [(("\n2,", "\n#2,"), "another number: #2."), (("01-19", "01-18"), "another day: 2.")]
)
def test_an_order_that_only_resembles_another_is_added_and_pointed_out(shop, change, note):
    imported(shop, CLEAN + LATER)
    account = imported(shop, CLEAN.replace(*change) + LATER)
    assert changes(account) == (1, 0, 2)
    assert note in str(account)


@pytest.mark.parametrize("step", [1, -1])
def test_a_return_listed_with_and_without_its_date_counts_once(shop, step):
    imported(shop, CLEAN)
    lists = ["Order,Product,Qty\n1,Café mug,1\n", "Order,Return date,Product,Qty\n1,2024-01-09,Café mug,1\n"]
    for content in lists[::step]:
        imported(shop, content, "returns.csv")
    assert shop.sales()["returns"].to_list() == [7.5]


def lone(*products):
    return "Date,Product,Qty,Price\n" + "".join(f"2024-01-05,{product},5\n" for product in products)


def test_lines_without_number_customer_or_time_are_compared_by_their_products(shop):
    morning, afternoon = ["Mug,1", "Tent,1"], ["Peg,1", "Mug,3"]
    imported(shop, lone(*morning))
    account = imported(shop, lone(*afternoon))
    assert (changes(account), account.notes) == ((2, 0, 0), [])
    assert changes(imported(shop, lone(*afternoon))) == (0, 0, 2)
    assert changes(imported(shop, lone("Pot,1", "Mug,2", "Tent,1", *afternoon))) == (1, 1, 3)
    assert sorted(lines(shop, "product_id", "quantity")) == [
        ("Mug", 2), ("Mug", 3), ("Peg", 1), ("Pot", 1), ("Tent", 1)
    ]  # fmt: skip


def test_a_list_of_returns_may_spell_a_product_in_another_case(shop):
    imported(shop, HEADER + "1,2024-01-05,C1,AB1,2,5\n2,2024-01-05,C1,xY1,1,7\n2,2024-01-05,C1,XY1,1,100\n")
    account = imported(shop, "Order,Product,Qty\n1,ab1,1\n2,xY1,1\n", "returns.csv")
    assert (account.refunded, account.notes) == (12, [])
    imported(shop, "Order,Product,Qty\n1,AB1,1\n", "returns.csv")
    assert shop.sales()["returns"].to_list() == [12]
