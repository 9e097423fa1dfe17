from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from support import START

from regulars.campaigns.duration import weeks_needed
from regulars.campaigns.results import compare, credit


def trial(rng, chances, rates, lift):
    """The result, and the true number of extra buyers."""
    people = pl.DataFrame({"chance": chances, "held_out": rng.random(len(chances)) < chances}).with_row_index(
        "person"
    )
    anyway, swayed = rng.random(len(chances)) < rates, rng.random(len(chances)) < lift
    swayed &= ~people["held_out"].to_numpy() & ~anyway
    bought = people.filter(anyway | swayed).select("person", revenue=30.0, margin=10.0)
    return compare(people, bought), swayed.sum()


@pytest.mark.parametrize("lift", [0, 0.05])
def test_the_interval_holds_the_truth_where_sides_were_drawn_with_different_shares(lift):
    rng = np.random.default_rng(0)
    # Those with the larger share order far more, so plain rates would show a loss.
    trials = [trial(rng, np.repeat([0.1, 0.4], 3000), np.repeat([0.03, 0.2], 3000), lift) for _ in range(60)]
    assert (
        np.mean([found.extra_buyers.low <= truth <= found.extra_buyers.high for found, truth in trials])
        >= 0.95
    )
    assert (
        np.mean([found.extra_margin.low <= 10 * truth <= found.extra_margin.high for found, truth in trials])
        >= 0.95
    )
    assert np.mean([found.extra_buyers.value - truth for found, truth in trials]) == pytest.approx(0, abs=15)
    assert trials[0][0].extra_revenue.value == pytest.approx(3 * trials[0][0].extra_margin.value)


def test_a_few_buyers_give_no_figure():
    people = pl.DataFrame({"person": range(100), "chance": 0.1, "held_out": [True] * 10 + [False] * 90})
    result = compare(people, pl.DataFrame({"person": [50], "revenue": 30.0, "margin": 10.0}))
    assert result.sentence("X", "EUR").endswith("only 1 of its 100 customers ordered, too few to compare.")


def test_an_order_counts_for_the_latest_mailing_of_four_weeks():
    def days(*numbers):
        return [START + timedelta(days=number) for number in numbers]

    mails = pl.DataFrame({"person": "a", "at": days(0, 10), "export": [1, 2]})
    bought = pl.DataFrame({"person": "a", "ordered_at": days(-1, 9, 11, 38, 39)})
    assert credit(bought, mails)["export"].to_list() == [None, 1, 2, 2, None]


def test_the_promised_time_gives_a_verdict_about_four_times_in_five():
    size, rng = 500 + 100 * (weeks_needed(500, 100, 0.1, 0.5, 0.2) - 4), np.random.default_rng(1)
    decided = [trial(rng, np.full(size, 0.2), 0.1, 0.05 / 0.9)[0].decided for _ in range(100)]
    assert 0.7 <= np.mean(decided) <= 0.95
    assert weeks_needed(50, 1, 0.05, 0.5, 0.1) is None


@pytest.mark.parametrize(("anyway", "swayed"), [(0.01, 0), (0.005, 0.05), (0.02, 0.02)])
def test_earnings_have_a_range_though_the_hold_out_has_few_buyers(anyway, swayed):
    rng, holds = np.random.default_rng(0), []
    for _ in range(40):
        draw, is_held, spend = rng.random(2500), rng.random(2500) < 0.1, rng.lognormal(4, 0.8, 2500)
        people = pl.DataFrame({"chance": 0.1, "held_out": is_held, "revenue": spend}).with_row_index("person")
        is_caused = ~is_held & (draw >= anyway) & (draw < anyway + swayed)
        bought = people.filter(is_caused | (draw < anyway)).select("person", "revenue", margin=None)
        result = compare(people.drop("revenue"), bought)
        found = result.extra_revenue
        holds.append(found.low <= spend[is_caused].sum() <= found.high <= result.revenue)
    assert np.mean(holds) >= 0.95
