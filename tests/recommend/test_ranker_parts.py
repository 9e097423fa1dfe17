import lightgbm
import numpy as np
import pytest
from scipy import sparse

from regulars.recommend.arrays import CsrRows
from regulars.recommend.interface import ANY
from regulars.recommend.pruning import as_matrix, co_occurrence
from regulars.recommend.ranker.columns import FEATURES, WIDTH
from regulars.recommend.ranker.ease import ease
from regulars.recommend.ranker.forest import add_predictions, compile_forest
from regulars.recommend.ranker.model import BLEND, MIX, POLICIES, RANKER, TRENDING, Forests, log_shares
from regulars.recommend.ranker.model_selection import select_policies
from regulars.recommend.ranker.training_data import Cases
from regulars.sorting import is_among, stable_order


def test_bitmask_trees_agree_with_lightgbm():
    draw = np.random.default_rng(0)
    features = draw.normal(size=(3001, 6)).round(1).astype(np.float32)
    labels = features[:, 1] * features[:, 4] + draw.normal(size=3001) > 0
    columns = [1, 2, 4]
    parameters = {"objective": "binary", "use_missing": False, "num_threads": 1, "verbosity": -1}
    booster = lightgbm.train(parameters, lightgbm.Dataset(features[:, columns], labels), 20)
    forest = compile_forest([(tree["tree_structure"], columns) for tree in booster.dump_model()["tree_info"]])
    totals = np.zeros(3001, np.float32)
    add_predictions(forest, features, np.arange(3001), totals)
    np.testing.assert_allclose(totals, booster.predict(features[:, columns], raw_score=True), atol=1e-5)


def test_co_occurring_products_are_the_largest_of_the_dense_product():
    draw = np.random.default_rng(0)
    groups = (draw.random((60, 40)) * (draw.random((60, 40)) < 0.2)).astype(np.float32)
    row, column = np.nonzero(groups)
    rows = CsrRows.of(60, row, column, groups[row, column])
    found, _ = co_occurrence(rows, rows, 40, 5)
    shared = (groups > 0).T.astype(int) @ (groups > 0)
    dense = groups.T @ groups * (shared >= 2) * (1 - np.eye(40))
    expected = dense * (dense >= np.sort(dense)[:, [-5]])
    np.testing.assert_allclose(as_matrix(found, 40).toarray(), expected, rtol=1e-5)


def test_ease_agrees_with_one_regression_for_each_product():
    draw = np.random.default_rng(0)
    inputs, targets = (draw.random((2, 50, 8)) < 0.4).astype(np.float32)
    weights = ease(sparse.csr_array(inputs), sparse.csr_array(targets), 0.5)
    penalty = 0.5 * inputs.sum(axis=0).mean()
    for product in range(8):
        others = np.delete(inputs, product, axis=1)
        alone = np.linalg.solve(others.T @ others + penalty * np.eye(7), others.T @ targets[:, product])
        np.testing.assert_allclose(weights[:, product], np.insert(alone, product, 0), atol=1e-5)


@pytest.mark.parametrize(
    ("telling", "tree_effect", "buyers", "expected"),
    [
        ("AGE", 9, 200, RANKER),
        ("TREND", 9, 200, TRENDING),
        ("BASE_SCORE", 0, 200, BLEND),
        ("BASE_SCORE", 9, 200, MIX),
        ("AGE", 9, 5, MIX),
    ],
)
def test_model_selection_keeps_the_ranker_only_where_it_wins(telling, tree_effect, buyers, expected):
    features = np.zeros((buyers * 30, WIDTH), np.float32)
    for name, seed in {"AGE": 68, "TREND": 89, "BASE_SCORE": 76}.items():
        features[:, FEATURES.index(name)] = np.random.default_rng(seed).random(len(features))
    bought = features[:, FEATURES.index(telling)] > 0.8
    row = np.arange(len(features)) // 30
    sizes = np.bincount(row, bought).astype(int)
    cases = Cases(row, features, bought, np.column_stack([sizes, sizes, 0 * sizes]))
    leaves = {"left_child": {"leaf_value": 0}, "right_child": {"leaf_value": tree_effect}}
    forest = compile_forest([({"split_feature": 0, "threshold": 0.8, **leaves}, [FEATURES.index("AGE")])])
    assert select_policies(Forests(forest, forest, forest), [cases], [])[0, 0] == expected


@pytest.mark.parametrize("policy", range(len(POLICIES)))
def test_under_no_policy_does_a_product_lead_that_its_owner_will_not_buy_again(policy):
    def leads(**own):
        features = np.zeros((2, WIDTH), np.float32)
        features[:, FEATURES.index("TREND")] = 0.2, 0.01
        features[:, FEATURES.index("BASE_SCORE")] = np.log([0.2, 0.01])
        for name, value in {"ORDERS": 1, **own}.items():
            features[0, FEATURES.index(name)] = value
        return log_shares(ANY, policy, policy, features, np.zeros(2, np.float32)).argmax() == 0

    assert not leads(REBUY_RATE=0)
    assert not leads(REBUY_RATE=0, ORDERS=2, OWN_GAP=0.01)  # an order that was split
    assert leads(REBUY_RATE=0, ORDERS=2, OWN_GAP=30)
    assert leads(REBUY_RATE=0, SAVED=1)
    assert leads(REBUY_RATE=0.3)


@pytest.mark.parametrize("largest", [0, 50, 2**62])
def test_the_quick_sort_and_search_agree_with_numpys(largest):
    keys, others = np.random.default_rng(0).integers(largest + 1, size=(2, 40))
    np.testing.assert_array_equal(stable_order(keys), np.argsort(keys, kind="stable"))
    for some in (others, keys[::3], others[:0]):
        np.testing.assert_array_equal(is_among(keys, some), np.isin(keys, some))
