from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta

import pytest
from scipy import stats

from regulars.errors import RegularsError
from regulars.store.database.manifest import Manifest
from regulars.store.database.storefront.experiments import Experiment, Experiments

NOON = datetime(2024, 5, 1, 12)
ARMS = {"trending": 0.6, "auto": 0.3, "hold-out": 0.1}


@pytest.fixture
def store(tmp_path):
    manifest = Manifest(tmp_path / "regulars.db")
    manifest.create()
    return Experiments(manifest)


def test_arms_follow_their_shares_and_are_independent_between_experiments():
    first, ids = Experiment("a", ARMS, "one", NOON), [str(number) for number in range(20_000)]
    second = replace(first, salt="two")
    pairs = Counter((first.arm_of(customer), second.arm_of(customer)) for customer in ids)
    expected = [len(ids) * ARMS[one] * ARMS[other] for one, other in pairs]
    assert len(pairs) == 9
    assert stats.chisquare(list(pairs.values()), expected).pvalue > 0.01


def test_an_experiment_is_read_back_with_its_control_first(store):
    started = store.start("a", ARMS, NOON)
    assert store.running() == started
    store.stop("a", NOON + timedelta(days=1))
    assert store.running() is None
    assert store.all() == [replace(started, stopped_at=NOON + timedelta(days=1))]
    assert list(store.all()[0].arms) == list(ARMS)
    assert store.start("b", ARMS, NOON).salt != started.salt


def test_one_runs_at_a_time_and_stops_once(store):
    store.start("spring", ARMS, NOON)
    with pytest.raises(RegularsError, match="'spring' is still running"):
        store.start("summer", ARMS, NOON)
    with pytest.raises(RegularsError, match="Did you mean 'spring'"):
        store.stop("sprig", NOON)
    store.stop("spring", NOON)
    with pytest.raises(RegularsError, match="already stopped"):
        store.stop("spring", NOON)
    with pytest.raises(RegularsError, match="another name"):
        store.start("spring", ARMS, NOON)


def test_only_the_first_exposure_is_kept(store):
    later = NOON + timedelta(microseconds=1500)
    store.start("a", ARMS, NOON)
    store.stop("a", later)
    store.start("b", ARMS, later)
    store.expose("a", [("007", "auto", NOON), ("007", "auto", later)])
    store.expose("a", [("007", "auto", later), ("8", "hold-out", later)])
    store.expose("b", [("007", "trending", later)])
    assert sorted(store.exposures("a").rows()) == [("007", "auto", NOON), ("8", "hold-out", later)]
    assert store.exposures("c").is_empty()
