from itertools import combinations, pairwise

import numpy as np
import pytest

from regulars.rules import limits, partition
from regulars.rules.memberships import count_amounts, fuzzify, learn_peaks
from regulars.rules.mining import mine
from regulars.rules.partition import mine_shards
from regulars.rules.transactions import Transactions


def from_table(table):
    rows, items = np.nonzero(table)
    degrees = None if table.dtype == bool else table[rows, items]
    return Transactions(np.searchsorted(rows, np.arange(len(table) + 1)), items, degrees)


def split(table, shards, passes=None):
    """Into shards of uneven size, some of them empty."""
    rng = np.random.default_rng(shards)
    shard = rng.choice(shards, len(table), p=rng.dirichlet(np.ones(shards)))
    parts = [from_table(table[shard == number]) for number in range(shards)]

    def over(work):
        results = list(map(work, parts))
        if passes is not None:
            passes.append(results)
        return results

    return over


def random_case(seed):
    """A table that is crisp for even seeds, and its items' groups."""
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 300), rng.integers(3, 25)
    table = rng.random(shape) < rng.uniform(0.02, 0.8, shape[1])
    if seed % 2:
        table = (table * rng.integers(1, 65, shape) / 64).astype(np.float32)
    return table, np.arange(shape[1]) // (1 + seed % 3)


def assert_as_whole(table, groups, shards, **options):
    whole = mine(from_table(table), max_length=3, exclusive=groups, **options)
    np.testing.assert_equal(mine_shards(split(table, shards), groups, **options), whole)
    return whole


@pytest.mark.parametrize("seed", range(6))
def test_shards_equal_brute_force(seed):
    table, groups = random_case(seed)
    expected = {
        itemset: share
        for size in (1, 2, 3)
        for itemset in combinations(range(len(groups)), size)
        if len(set(groups[list(itemset)])) == size
        and (share := table[:, itemset].min(axis=1).mean(dtype=float)) >= 0.03
    }
    found = mine_shards(split(table, 4), groups, support=0.03)
    keys = [tuple(found.items[a:b].tolist()) for a, b in pairwise(found.starts)]
    assert dict(zip(keys, found.supports, strict=True)) == pytest.approx(expected)
    assert found.counts.tolist() == [table[:, itemset].all(axis=1).sum() for itemset in keys]


@pytest.mark.parametrize("seed", range(24))
def test_shards_and_rounds_change_nothing(seed, monkeypatch):
    monkeypatch.setattr(partition, "_CANDIDATES_PER_ROUND", [60, 10_000][seed // 12])
    options = [{}, {"support": 0.01}, {"support": 0.01, "budget": 100}, {"budget": 10}][seed // 2 % 4]
    assert_as_whole(*random_case(seed), [1, 4, 16][seed // 8], **options)


@pytest.mark.parametrize("seed", range(6))
def test_work_is_charged_to_the_very_step(seed, monkeypatch):
    table, groups = random_case(seed)
    monkeypatch.setattr(limits, "_STEPS_PER_ENTRY", 0)
    monkeypatch.setattr(limits, "_STEPS_PER_ITEMSET", 1)
    too_few, enough = 1, 10**6
    while enough - too_few > 1:
        budget = (too_few + enough) // 2
        if mine(from_table(table), support=0.02, max_length=3, exclusive=groups, budget=budget).note:
            too_few = budget
        else:
            enough = budget
    assert assert_as_whole(table, groups, 4, support=0.02, budget=enough).note is None
    assert "raised" in assert_as_whole(table, groups, 4, support=0.02, budget=too_few).note


@pytest.mark.parametrize(("budget", "length"), [(1000, 2), (10, 1)])
def test_identical_baskets_are_shortened_alike(budget, length):
    assert (
        f"limited to {length}"
        in assert_as_whole(np.ones((9, 40), bool), np.arange(40), 4, budget=budget).note
    )


@pytest.mark.parametrize("dtype", [bool, np.float32])
@pytest.mark.parametrize("rows", [0, 5])
def test_nothing_bought(rows, dtype):
    assert assert_as_whole(np.zeros((rows, 3), dtype), np.arange(3), 4).transactions == rows


def test_a_huge_basket_is_not_sent_back_as_pairs():
    table = np.zeros((301, 2000), bool)
    table[np.arange(6000) % 300, np.arange(6000) // 3] = table[300] = True
    passes = []
    found = mine_shards(split(table, 16, passes), np.arange(2000))
    np.testing.assert_equal(found, mine(from_table(table), max_length=3))
    _, _, proposals, *_ = passes
    assert sum(len(keys) for keys, _ in proposals) < 0.05 * 2000**2 / 2


def test_peaks_and_sums_of_degrees_do_not_depend_on_the_parts():
    rng = np.random.default_rng(0)
    products, amounts = np.sort(rng.integers(0, 9, 5000))[::-1], rng.zipf(2.5, 5000)
    whole = fuzzify([0, 5000], products, amounts)
    parts = map(count_amounts, np.array_split(products, 4), np.array_split(amounts, 4))
    np.testing.assert_equal(learn_peaks(parts), whole.peaks)
    degrees = whole.transactions.degrees.astype(float)
    assert degrees.cumsum()[-1] == np.sort(degrees).cumsum()[-1]
