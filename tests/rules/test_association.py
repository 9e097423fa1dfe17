from itertools import combinations, pairwise
from math import comb

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import hypergeom

from regulars.rules.association import find_rules
from regulars.rules.mining import Itemsets, mine
from regulars.rules.transactions import Transactions


def mined(table, **options):
    rows = csr_array(table)
    return mine(
        Transactions(rows.indptr, rows.indices, None if table.dtype == bool else rows.data), **options
    )


def brute_force(table, support, confidence, significance):
    def share(itemset):
        return table[:, itemset].min(axis=1).mean(dtype=float) if itemset else 1.0

    def count(itemset):
        return table[:, itemset].all(axis=1).sum()

    frequent = [item for item in range(table.shape[1]) if share((item,)) >= support]
    for size in range(2, len(frequent) + 1):
        for whole in (whole for whole in combinations(frequent, size) if share(whole) >= support):
            for item in whole:
                rest = tuple(other for other in whole if other != item)
                own = share(whole) / share(rest)
                parts = (part for kept in range(size - 1) for part in combinations(rest, kept))
                if own < confidence or any(
                    share((*part, item)) / share(part) > own - 1e-12 for part in parts
                ):
                    continue
                tail = hypergeom.sf(count(whole) - 1, len(table), count(rest), count((item,)))
                p_value = min(tail * comb(len(frequent), size) * size * 2 ** (size - 1), 1)
                if p_value <= significance:
                    yield (rest, item), (share(whole), own, own / share((item,)), p_value)


@pytest.mark.parametrize("significance", [0.01, 1])
@pytest.mark.parametrize("seed", range(6))
def test_rules_equal_brute_force(seed, significance):
    rng = np.random.default_rng(seed)
    table = rng.random((300, 7)) < rng.choice([0.15, 0.7], (300, 1))
    table[:, 6] |= table[:, 0]
    if seed % 2:
        table = (table * rng.uniform(0.3, 1, table.shape)).astype(np.float32)
    expected = dict(brute_force(table, 0.031, 0.41, significance))
    rules = find_rules(mined(table, support=0.031), confidence=0.41, significance=significance)
    antecedents = [tuple(rules.antecedents[a:b]) for a, b in pairwise(rules.starts)]
    keys = list(zip(antecedents, rules.consequent, strict=True))
    assert keys
    assert sorted(keys) == sorted(expected)
    measures = np.column_stack([rules.support, rules.confidence, rules.lift, rules.p_value])
    np.testing.assert_allclose(measures, [expected[key] for key in keys], rtol=1e-8)


def test_p_values_hold_for_ten_million_transactions():
    counts = np.array([2_000_000, 3_000_000, 603_000])
    itemsets = Itemsets(np.array([0, 1, 2, 4]), np.array([0, 1, 0, 1]), counts / 1e7, counts, 10**7, 0.01)
    expected = 4 * hypergeom.sf(602_999, 10**7, 2_000_000, 3_000_000)
    np.testing.assert_allclose(find_rules(itemsets).p_value, [expected] * 2, rtol=1e-6)


def test_rare_coincidences_are_not_rules():
    itemsets = mined(np.random.default_rng(0).random((2000, 1000)) < 0.006, support=3 / 2000)
    assert len(find_rules(itemsets, significance=1).lift)
    assert not len(find_rules(itemsets).lift)


def test_independent_degrees_are_not_rules():
    rng = np.random.default_rng(0)
    itemsets = mined((rng.random((20_000, 5)) < 0.5) * rng.random((20_000, 5)), support=0.01)
    assert find_rules(itemsets, significance=1).lift.min() > 1.2
    assert not len(find_rules(itemsets).lift)


def test_bad_input_is_refused():
    pair = Itemsets(np.array([0, 1, 3]), np.array([0, 0, 1]), np.ones(2), np.array([1, 1]), 1, 1.0)
    with pytest.raises(ValueError, match="subsets"):
        find_rules(pair)
    with pytest.raises(ValueError, match="confidence"):
        find_rules(pair, confidence=2)
    with pytest.raises(ValueError, match="significance"):
        find_rules(pair, significance=0)
