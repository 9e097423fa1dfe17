from datetime import date, timedelta

import polars as pl
import pytest
from importing import (
    CLEAN,
    CLEAN_LINES,
    HEADER,
    ROWS,
    counts,
    import_error,
    imported,
    lines,
    question,
    saved,
    table,
)
from support import revenue
from xlsxwriter import Workbook

from regulars import RegularsError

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
    imported(shop, CLEAN, source="shop")
    assert changes(imported(shop, HEADER + TENT.replace("C2,Tent,1", "C3,Tent,2"), source="shop")) == (
        1,
        0,
        0,
    )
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


def test_a_change_of_email_that_no_file_shows_is_asked_about(shop):
    imported(shop, keyed(email="a@example.com"))
    assert question(shop, keyed(email="b@example.com")) == ("repeats", ("replace", "add"))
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
    "change", [("\n2,", "\n#2,"), ("\n2,", "\nWEB-77,"), ("01-19 14", "01-18 23"), ("C2", "bo@example.com")]
)
def test_an_order_is_found_under_another_number_time_zone_or_email(shop, change):
    imported(shop, CLEAN + LATER)
    assert changes(imported(shop, CLEAN.replace(*change) + LATER)) == (0, 1, 2)


@pytest.mark.parametrize(("answer", "orders"), [("replace", 3), ("add", 5)])
def test_a_doubt_is_asked_about_once_for_a_layout(shop, answer, orders):
    imported(shop, CLEAN + LATER)
    moved = CLEAN.replace("01-19", "01-17") + LATER
    assert question(shop, moved) == ("repeats", ("replace", "add"))
    imported(shop, moved, repeats=answer)
    imported(shop, moved.replace("01-05", "01-08"))
    assert len(lines(shop)) == orders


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


def test_a_line_that_may_repeat_one_of_its_day_is_asked_about(shop):
    imported(shop, lone("Mug,1", "Mug,2", "Tent,1"))
    for line in ("Mug,1", "Mug,7"):
        assert question(shop, lone(line)) == ("repeats", ("replace", "add"))
    imported(shop, lone("Mug,7"), repeats="add")
    assert sum(lines(shop, "quantity")) == 11


CUT = [
    "1,2024-01-05 09:00,C1,Mug,1,10\n",
    "2,2024-01-05 10:00,C2,Mug,1,10\n",
    "2,2024-01-05 10:00,C2,Tent,1,100\n",
]
CUT += ["2,2024-01-05 10:00,C2,Peg,1,1\n", "3,2024-01-05 11:00,C3,Mug,1,10\n"]


@pytest.mark.parametrize("step", [1, -1])
def test_an_order_that_is_cut_across_two_calls_is_joined_and_stays_so(shop, step):
    pieces = [HEADER + "".join(CUT[:3]), HEADER + "".join(CUT[3:])][::step]
    for piece in [*pieces, *pieces]:
        imported(shop, piece)
    assert (sum(lines(shop, "amount")), shop.sales()["orders"].sum()) == (131, 3)


def test_a_cut_order_with_a_discount_must_be_imported_in_one_call(shop):
    header = HEADER.replace("\n", ",Order discount\n")
    pieces = [
        header + "".join(row.replace("\n", ",11.1\n" if row[0] == "2" else ",0\n") for row in rows)
        for rows in (CUT[:3], CUT[3:])
    ]
    imported(shop, pieces[0])
    assert "Import both files in one call" in str(import_error(shop, pieces[1]))
    together(shop, *pieces)
    assert sum(lines(shop, "amount")) == pytest.approx(119.9)


@pytest.mark.parametrize("step", [1, -1])
def test_a_customers_day_without_numbers_goes_on_in_the_next_file(shop, step):
    for row in ["2024-01-05 09:00,C1,Mug,10", "2024-01-05 19:00,C1,Mug,100"][::step] * 2:
        imported(shop, f"Date,Customer,Product,Price\n{row}\n")
    assert shop.customers().select("frequency", "monetary").rows() == [(1, 110)]


STATUS = HEADER.replace("\n", ",Status\n")
OLDER = (
    STATUS + "1,2024-01-05,C1,Mug,1,100,paid\n2,2024-01-06,C2,Mug,1,50,paid\n3,2024-01-07,C3,Mug,1,10,paid\n"
)
UNDONE = OLDER.replace("100,paid", "100,refunded").replace("50,paid", "50,cancelled")


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("later_order", ["4,2024-01-09,C4,Mug,1,1,paid\n", ""])
def test_an_older_export_does_not_bring_back_what_was_refunded_or_cancelled(shop, step, later_order):
    for content in [OLDER, UNDONE + later_order][::step]:
        account = imported(shop, content)
    assert revenue(shop) == (11 if later_order else 10)
    assert (account.money_changed, account.orders_outdated) == ((-150, 0) if step == 1 else (0, 2))


def test_an_unchanged_copy_still_outdates_an_export_between(shop):
    def export(quantity, last_day):
        return HEADER + f"1,2024-01-05,C1,Mug,{quantity},5\n{last_day},2024-01-{last_day},C2,Peg,1,1\n"

    for quantity, last_day in ((1, 10), (1, 30), (2, 20)):
        imported(shop, export(quantity, last_day))
    assert lines(shop, "quantity")[0] == 1
    imported(shop, export(2, 20), repeats="replace")
    assert lines(shop, "quantity")[0] == 2


def test_the_platforms_time_of_change_counts_before_the_end_of_the_export(shop):
    header = HEADER.replace("\n", ",Updated at\n")
    imported(shop, header + "1,2024-01-05,C1,Mug,3,5,2024-01-20 10:00\n")
    imported(
        shop, header + "1,2024-01-05,C1,Mug,1,5,2024-01-06 10:00\n2,2024-01-25,C2,Peg,1,1,2024-01-25 10:00\n"
    )
    assert lines(shop, "quantity") == [3, 1]


def test_changed_orders_are_listed_with_their_money(shop, run):
    imported(shop, OLDER)
    account = imported(shop, UNDONE.replace("C3,Mug,1", "C3,Mug,3"))
    listed = shop.changed_orders().select("order_id", "change", "before", "after")
    assert listed.rows() == [("1", "replaced", 100, 0), ("2", "replaced", 50, 0), ("3", "replaced", 10, 30)]
    assert "Stored orders changed by −130.00." in str(account)
    assert shop.changed_orders(1).is_empty()
    assert run("imports", "--changed", "--format", "csv", "--shop", shop.path)[1].count("replaced") == 3


@pytest.mark.parametrize("numbered", [True, False])
def test_a_file_with_corrected_options_replaces_what_it_brought(shop, numbered):
    rows = [f"{n},{n % 12 + 1:02}/{n // 12 + 1:02}/2024,C{n % 7},Mug,9,5\n" for n in range(40)]
    content = ("Order" if numbered else "Row") + ",Date,Customer,Product,Price,Paid\n" + "".join(rows)
    imported(shop, content, date_order="mdy")
    account = imported(shop, content, "again.csv", date_order="dmy", map={"unit_price": "Paid"})
    assert (changes(account), account.money_changed, sum(lines(shop, "amount"))) == ((0, 40, 0), -160, 200)
    assert shop.changed_orders()["difference"].sum() == -160
    assert max(lines(shop, "ordered_at")).month == 4
    shop.undo()
    assert sum(lines(shop, "amount")) == 360


def test_a_file_that_is_read_in_another_time_zone_replaces_its_orders_and_events(shop):
    moments = [f"2024-01-{day:02}T23:30:00Z" for day in range(1, 20)]
    sold = saved(shop, "Date,Customer,Product,Price\n" + "".join(f"{at},C1,Mug,5\n" for at in moments))
    seen = saved(
        shop, "Time,Customer,Product,Event\n" + "".join(f"{at},C1,Mug,view\n" for at in moments), "e.csv"
    )
    shop.import_(sold, seen)
    (shop.path / "regulars.toml").write_text('timezone = "Asia/Tokyo"')
    shop.import_(sold, seen)
    assert (
        {at.hour for at in lines(shop, "ordered_at")}
        == {at.hour for (at,) in table(shop, "events", "occurred_at")}
        == {8}
    )
    assert len(lines(shop)) == 19


def test_naming_the_store_afterwards_brings_back_what_the_file_had_replaced(shop):
    imported(shop, HEADER + "1,2024-01-05,,Mug,1,5\n")
    other_store = HEADER + "1,2024-01-05,,Mug,3,5\n"
    imported(shop, other_store)
    imported(shop, other_store, source="outlet")
    assert lines(shop, "amount") == [5, 15]


def test_sheets_of_one_workbook_do_not_replace_each_other(shop, tmp_path):
    with Workbook(tmp_path / "orders.xlsx") as workbook:
        for name, row in (("January", MUG), ("February", TENT)):
            pl.read_csv((HEADER + row).encode()).write_excel(workbook, name)
    for name in ("January", "February"):
        shop.import_(tmp_path / "orders.xlsx", sheet=name)
    assert lines(shop) == CLEAN_LINES


def period(*numbers):
    return HEADER + "".join(f"{n},2024-01-{n:02} 10:00,C{n},Mug,1,10\n" for n in numbers)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(("answer", "total"), [("remove", 70), ("keep", 100)])
def test_orders_that_a_later_export_lacks_are_asked_about_once(shop, step, answer, total):
    first, second = [period(*range(1, 9)), period(1, 2, 4, 5, 7, 8, 9)][::step]
    imported(shop, first)
    assert question(shop, second) == ("missing", ("remove", "keep"))
    imported(shop, second, missing=answer)
    imported(shop, period(1, 2, 4, 7, 8, 9, 10))
    imported(shop, period(*range(1, 8)))
    assert revenue(shop) == total


def test_exports_that_share_a_period_but_few_orders_lack_nothing(shop):
    imported(shop, period(*range(1, 20, 2)))
    assert changes(imported(shop, period(3, *range(2, 21, 2)))) == (10, 0, 1)


def test_numbers_that_restart_for_each_customer_are_no_copies(shop):
    def export(numbers):
        return HEADER + "".join(f"{n},2024-01-{n:02},C{c},Mug,1,5\n" for c in range(300) for n in numbers)

    imported(shop, export([1, 2]))
    assert changes(imported(shop, export([2, 3]))) == (300, 0, 300)


def test_a_mistyped_year_does_not_make_an_export_the_later_one(shop):
    imported(shop, period(*range(1, 26)) + "99,2025-01-20 10:00,C1,Mug,1,10\n")
    account = imported(shop, period(*range(1, 29)).replace("C7,Mug,1", "C7,Mug,2"))
    assert changes(account) == (3, 1, 24)


def test_a_cut_order_is_joined_although_its_file_overlaps_a_third(shop):
    for rows in (CUT[3:], CUT[:1], CUT[:3]):
        imported(shop, HEADER + "".join(rows))
    assert sum(lines(shop, "amount")) == 131


def daily(days, edited=()):
    return HEADER + "".join(f"{n},2024-01-{n:02} 10:00,C{n},Mug,{1 + (n in edited)},5\n" for n in days)


OLD_EXPORT, FIRST_PIECE, LAST_PIECE = daily(range(1, 8)), daily(range(1, 5), [2]), daily(range(5, 12))


@pytest.mark.parametrize(
    ("files", "answer"),
    [((OLD_EXPORT, LAST_PIECE, FIRST_PIECE), "replace"), ((FIRST_PIECE, LAST_PIECE, OLD_EXPORT), "keep")],
    ids=["the piece comes last", "the old export comes last"],
)
def test_a_piece_that_ends_before_an_older_export_asks(shop, files, answer):
    for content in files[:2]:
        imported(shop, content)
    assert question(shop, files[2]) == ("repeats", ("replace", "keep"))
    imported(shop, files[2], repeats=answer)
    assert sum(lines(shop, "amount")) == 60


def test_the_next_piece_shows_that_the_first_may_have_lost_its_edits(shop):
    imported(shop, OLD_EXPORT)
    with pytest.raises(RegularsError, match="may be a piece"):
        together(shop, FIRST_PIECE, LAST_PIECE)
    assert imported(shop, FIRST_PIECE).orders_outdated == 1
    assert question(shop, LAST_PIECE) == ("repeats", ("keep",))
    imported(shop, FIRST_PIECE, repeats="replace")
    imported(shop, LAST_PIECE)
    assert sum(lines(shop, "amount")) == 60


def test_misread_dates_do_not_make_a_corrected_file_a_later_one(shop):
    content = HEADER + "1,01/11/2024 10:15,C1,Mug,1,5\n2,01/12/2024 10:15,C2,Mug,1,5\n"
    imported(shop, content, date_order="dmy")
    imported(shop, content, date_order="mdy")
    imported(shop, content.replace("C1,Mug,1", "C1,Mug,2") + "3,01/20/2024 10:15,C2,Mug,1,5\n")
    assert lines(shop, "amount") == [10, 5, 5]
