from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from mlxtend.frequent_patterns import fpgrowth

from regulars import threads
from regulars.rules.association import find_rules
from regulars.rules.mining import mine
from regulars.rules.transactions import Transactions


def from_table(table):
    rows, items = np.nonzero(table)
    degrees = None if table.dtype == bool else table[rows, items]
    return Transactions(np.searchsorted(rows, np.arange(len(table) + 1)), items, degrees)


def listed(itemsets):
    keys = [tuple(itemsets.items[a:b].tolist()) for a, b in pairwise(itemsets.starts)]
    assert len(set(keys)) == len(keys)
    return dict(zip(keys, itemsets.supports, strict=True))


def random_table(seed, rows, items, density=0.6):
    rng = np.random.default_rng(seed)
    return rng.random((rows, items)) < rng.uniform(0.02, density, items)


@pytest.mark.parametrize(
    ("rows", "support", "length"), [(64, 0.05, None), (333, 0.02, 3), (1001, 0.01, None)]
)
def test_crisp_itemsets_equal_mlxtend(rows, support, length):
    table = random_table(rows, rows, 20)
    peer = fpgrowth(pd.DataFrame(table), support, max_len=length)
    expected = {tuple(sorted(s)): share for s, share in zip(peer["itemsets"], peer["support"], strict=True)}
    assert listed(mine(from_table(table), support=support, max_length=length)) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(30))
def test_fuzzy_supports_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    rows, support, length = rng.integers(1, 300), rng.uniform(0.002, 0.1), rng.integers(1, 10)
    table = (random_table(seed, rows, 9, 1.0) * np.minimum(1.3 * rng.random((rows, 9)), 1)).astype(np.float32)
    groups = np.arange(9) // 3 if seed % 3 == 0 else np.arange(9)
    expected = {
        itemset: share
        for size in range(1, length + 1)
        for itemset in combinations(range(9), size)
        if len(set(groups[list(itemset)])) == size
        and (share := table[:, itemset].min(axis=1).mean(dtype=float)) >= support
    }
    found = mine(from_table(table), support=support, max_length=length, exclusive=groups)
    assert listed(found) == pytest.approx(expected)
    assert found.counts.tolist() == [table[:, itemset].all(axis=1).sum() for itemset in listed(found)]


def test_degrees_of_zero_and_one_are_crisp_in_any_order():
    table = random_table(0, 200, 12)
    padded = Transactions(np.arange(201) * 12, np.tile(np.arange(12)[::-1], 200), table[:, ::-1].ravel())
    np.testing.assert_equal(mine(padded, support=0.02), mine(from_table(table), support=0.02))


def test_support_is_met_exactly():
    assert listed(mine(from_table(np.arange(100)[:, None] < [7, 6]), support=0.07)) == {(0,): 0.07}


def test_results_do_not_depend_on_threads(monkeypatch):
    results = []
    for cores in 1, 5:
        monkeypatch.setattr(threads, "CORES", cores)
        results.append(mine(from_table(random_table(1, 500, 30)), support=0.001, budget=5000))
    np.testing.assert_equal(*results)


def test_support_is_raised_only_when_over_budget():
    transactions = from_table(random_table(2, 400, 16))
    full = mine(transactions, support=0.01)
    size = (np.diff(full.starts) > 1).sum()
    np.testing.assert_equal(mine(transactions, support=0.01, budget=size), full)
    cut = mine(transactions, support=0.01, budget=size - 1)
    assert "raised from 1% to 1.5%" in cut.note
    assert listed(cut) == listed(mine(transactions, support=cut.support))


def test_a_huge_basket_leaves_the_other_itemsets():
    table = np.zeros((100, 5000), bool)
    table[0] = table[:20, :2] = True
    found = mine(from_table(table), support=1e-9)
    assert listed(found).keys() == {(0,), (1,), (0, 1)}
    assert found.support == 0.02


def test_identical_baskets_are_shortened():
    found = mine(from_table(np.ones((5, 40), bool)), budget=1000)
    assert len(found.supports) == 40 + 780
    assert "limited to 2" in found.note


def test_fruitless_work_counts_against_the_budget():
    table = np.random.default_rng(0).random((200, 3000)) < 0.5
    found = mine(from_table(table), support=0.45, budget=1)
    assert found.support > 0.45


@pytest.mark.parametrize("rows", [50, 100_000])
def test_automatic_support_finds_a_planted_rule(rows):
    table = random_table(3, rows, 25, 0.15)
    table[:, 0] = table[:, 1] = np.arange(rows) % 7 == 0
    found = mine(from_table(table))
    assert found.note is None
    assert set(find_rules(found).consequent) == {0, 1}


@pytest.mark.parametrize("dtype", [bool, np.float32])
@pytest.mark.parametrize("rows", [0, 1, 4])
def test_nothing_bought(rows, dtype):
    found = mine(from_table(np.zeros((rows, 3), dtype)))
    assert (listed(found), found.transactions, found.note) == ({}, rows, None)
    assert find_rules(found).starts.tolist() == [0]


@pytest.mark.parametrize(
    ("transactions", "options", "message"),
    [
        (([0, 2], [1, 1]), {}, "twice"),
        (([0, 3], [0, 1]), {}, "starts"),
        (([0, 2, 1, 2], [0, 1]), {}, "starts"),
        (([0, 1], [-1]), {}, "items"),
        (([0, 1], [0.5]), {}, "items"),
        (([0, 1], [0], [np.nan]), {}, "degrees"),
        (([0, 1], [0]), {"support": 0}, "support"),
        (([0, 1], [0]), {"max_length": 0}, "max_length"),
        (([0, 1], [0]), {"budget": 0}, "budget"),
        (([0, 1], [5]), {"exclusive": [1]}, "exclusive"),
    ],
)
def test_bad_input_is_refused(transactions, options, message):
    with pytest.raises(ValueError, match=message):
        mine(Transactions(*transactions), **options)
