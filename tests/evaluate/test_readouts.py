from datetime import datetime, timedelta

import polars as pl
import pytest

from regulars.errors import RegularsError
from regulars.evaluate.experiments.arms import arm_shares
from regulars.evaluate.experiments.assignment import audience_assignment, storefront_assignment
from regulars.evaluate.experiments.readout import compare_arms, read_out
from regulars.metrics.sequential import SampleStats
from regulars.report import earnings
from regulars.schema import TIME
from regulars.store.database.storefront.experiments import EXPOSURES, Experiment


def day(number):
    return datetime(2024, 5, 1) + timedelta(days=number)


def read(assignment, orders=(), clicks=(), now=20):
    schema = {"customer_id": pl.String, "ordered_at": TIME, "revenue": pl.Float64}
    bought = pl.DataFrame([(who, day(at), paid) for who, at, paid in orders], schema, orient="row")
    schema = {"customer_id": pl.String, "occurred_at": TIME}
    clicked = pl.DataFrame([(who, day(at)) for who, at in clicks], schema, orient="row")
    return read_out(assignment, bought, clicked.with_columns(clicks=1), day(now))


def storefront(exposures, stop=None):
    experiment = Experiment("test", {"auto": 0.5, "hold-out": 0.5}, "", day(0), stop and day(stop))
    rows = [(who, arm, day(at)) for who, arm, at in exposures]
    return storefront_assignment(experiment, pl.DataFrame(rows, EXPOSURES, orient="row"))


def audience(*exports):
    """Each export is (day, mailed, held out)."""
    rows = [
        (number, str(who), bool(held), day(at))
        for number, (at, *sides) in enumerate(exports)
        for held, side in enumerate(sides)
        for who in side
    ]
    return audience_assignment(
        "list", pl.DataFrame(rows, ["export", "customer_id", "held_out", "at"], orient="row")
    )


def crowd(auto, held):
    sizes = {"auto": auto, "hold-out": held}
    return [(f"{arm}{number}", arm, 1) for arm, size in sizes.items() for number in range(size)]


def buyers(arm, count, paid=10):
    return [(f"{arm}{number}", 2, paid) for number in range(count)]


def test_only_what_follows_the_exposure_and_precedes_the_stop_counts():
    assignment = storefront(
        [("a", "auto", 1), ("b", "auto", 3), ("c", "hold-out", 1), ("d", "hold-out", 2), ("e", "auto", 11)],
        10,
    )
    orders = [("a", 2, 30), ("a", 9, 12), ("b", 2, 99), ("c", 11, 99), ("d", 2, 8), ("e", 12, 9), ("x", 5, 9)]
    readout = read(assignment, orders, [("a", 0.5), ("a", 2), ("a", 3), ("b", 11), ("x", 2)])
    columns = (
        "customers",
        "clicks",
        "click_rate",
        "conversion",
        "revenue_per_customer",
        "revenue_difference",
    )
    assert readout.table.select(columns).rows() == [(2, 2, 0.5, 0.5, 21, None), (2, 0, 0, 0.5, 4, -17)]
    assert (readout.state, readout.decided, readout.warnings) == ("stopped", False, [])
    assert readout.verdict == "No verdict: too few to compare, with 2 of 4 having ordered."


def test_an_order_with_only_a_date_counts_on_the_day_of_joining():
    assignment = storefront([(who, "auto", 1.5) for who in "abc"])
    readout = read(assignment, [("a", 1, 30), ("b", 1.25, 99), ("c", 0, 99)])
    assert readout.table.select("buyers", "revenue_per_customer").row(0) == (1, 10)
    assert readout.warnings == []


def test_a_clear_difference_names_the_better_arm():
    readout = read(storefront(crowd(2000, 2000)), buyers("auto", 300) + buyers("hold-out", 160))
    assert readout.decided
    assert readout.verdict.startswith(
        "More customers order with the lists than without recommendations: 15.0% against 8.0%."
    )
    held = readout.table.row(1, named=True)
    assert held["conversion_difference_low"] < -0.07 < held["conversion_difference_high"] < 0
    assert f"between {-100 * held['conversion_difference_high']:.1f} and" in readout.verdict
    assert "-7.0 (-" in str(readout)


def test_a_small_difference_could_be_chance():
    readout = read(storefront(crowd(2000, 2000)), buyers("auto", 200) + buyers("hold-out", 160))
    assert not readout.decided
    assert readout.verdict.startswith("No verdict yet: the difference could be chance.")


def test_more_arms_need_more_evidence():
    two = {"a": SampleStats(20_000, 1000), "b": SampleStats(20_000, 1150)}
    assert compare_arms(two)["b"].conversion.sign == 1
    assert compare_arms({**two, "c": two["a"], "d": two["a"]})["b"].conversion.sign == 0


def test_uneven_assignment_withholds_the_verdict():
    readout = read(storefront(crowd(2000, 1500)), buyers("auto", 600) + buyers("hold-out", 100))
    assert "auto has 57.1% instead of 50.0%" in readout.warnings[0]
    assert "uneven" in readout.verdict
    assert not readout.decided


def test_revenue_that_disagrees_or_rests_on_one_customer_is_pointed_out():
    assignment = storefront(crowd(2000, 2000))
    [warning] = read(assignment, buyers("auto", 300) + buyers("hold-out", 160, 90)).warnings
    assert "hold-out has fewer buyers than the control, but earns more" in warning
    [warning] = read(assignment, [*buyers("auto", 50), ("auto0", 3, 500), *buyers("hold-out", 50)]).warnings
    assert "One customer brought 51% of the revenue of auto" in warning


@pytest.mark.parametrize("sizes", [(0, 0), (3, 0), (0, 3)])
def test_an_empty_arm_is_read_out(sizes):
    readout = read(storefront(crowd(*sizes)), buyers("auto", 1))
    assert readout.table["customers"].to_list() == list(sizes)
    assert "No verdict yet" in str(readout)


def test_a_merged_customer_counts_once_in_the_first_arm():
    readout = read(storefront([("a", "auto", 2), ("a", "hold-out", 1)]), [("a", 3, 5)])
    assert readout.table.select("customers", "buyers").rows() == [(0, 0), (1, 1)]
    assert "1 of the customers met more than one arm" in readout.warnings[0]


def test_an_audience_counts_from_each_customers_first_export_with_a_hold_out():
    assignment = audience((0, "az", ""), (2, "ab", "c"), (6, "abd", "ce"))
    orders = [("a", 1, 99), ("b", 3, 10), ("d", 5, 99), ("e", 95, 4), ("c", 97, 99), ("z", 7, 99)]
    readout = read(assignment, orders, now=100)
    assert readout.table.select("arm", "customers", "buyers", "clicks").rows() == [
        ("hold-out", 2, 1, None),
        ("mailed", 3, 1, None),
    ]
    assert (readout.started_at, readout.stopped_at, readout.warnings) == (day(2), day(96), [])
    assert read(assignment, orders).state == "running"


def test_an_audience_says_what_blurs_it():
    [warning] = audience((0, "a", "b"), (5, "ab", "")).warnings
    assert "1 of the customers changed sides" in warning
    assert audience(
        (0, range(900), range(900, 1000)), (9, range(1000, 1500), range(1500, 2000))
    ).ratio_mismatch
    assert not audience(
        (0, range(900), range(900, 1000)), (9, range(1000, 1890), range(1890, 2000))
    ).ratio_mismatch
    assignment = audience((0, "a", "b"), (9, "c", "d"))
    assert "no orders since this began" in read(assignment, [("a", -3, 5)]).verdict
    assert (
        "2 of the customers joined after the shop's latest order"
        in read(assignment, [("a", 3, 5)]).warnings[0]
    )


def test_arms_without_a_share_divide_the_rest():
    assert arm_shares(["auto", "hold-out"]) == {"auto": 0.5, "hold-out": 0.5}
    assert arm_shares({"auto": None, "hold-out": 0.1, "trending": None}) == {
        "auto": 0.45,
        "hold-out": 0.1,
        "trending": 0.45,
    }
    thirds = arm_shares(dict.fromkeys(["auto", "trending", "hold-out"], 0.33))
    assert list(thirds.values()) == pytest.approx([1 / 3] * 3)


@pytest.mark.parametrize(
    ("arms", "message"),
    [
        ("auto", "two arms"),
        (["auto", "holdout"], "Did you mean 'hold-out'"),
        (["auto", "auto"], "twice"),
        ({"auto": 90, "hold-out": 10}, "0.1 is 10%"),
        ({"auto": None, "hold-out": float("nan")}, "0.1 is 10%"),
        ({"auto": 0.5, "hold-out": 0.1}, "add up to 0.6"),
        ({"auto": 0.5, "hold-out": 0.5, "trending": None}, "leave some"),
    ],
)
def test_wrong_arms_are_explained(arms, message):
    with pytest.raises(RegularsError, match=message):
        arm_shares(arms)


def test_earnings_add_up_what_was_earned_over_hold_outs(monkeypatch):
    widget = read(storefront(crowd(400, 400)), buyers("auto", 120) + buyers("hold-out", 40))
    mailed = read(audience((0, range(900), range(900, 1200))), [(str(n), 2, 5) for n in range(0, 1000, 2)])
    early = read(storefront(crowd(20, 20)), buyers("auto", 3, paid=999))
    uneven = read(storefront(crowd(900, 300)), buyers("auto", 400) + buyers("hold-out", 40))
    monkeypatch.setattr(earnings, "storefront_readouts", lambda snapshot: [widget, mailed, early, uneven])
    monkeypatch.setattr(earnings, "_of_mailings", lambda snapshot: [])
    table = earnings.earnings(None)
    # 80 more buyers of 10; and 450 buyers of 5, where the hold-out's rate would have given 150.
    assert table["extra_revenue"].to_list() == [800, 1500, None, None, 2300]
    assert table.select("reached", "held_out", "revenue").row(0) == (400, 400, 1200)
    assert 0 < table["low"][-1] < 2300 < table["high"][-1]
