import gc
import os
import sys
from unittest.mock import patch

import pytest
from support import NO_MODELS, copied_shop, copy_made_once, public_file

from regulars import Shop
from regulars.cli import main
from regulars.demo import generate_shop
from regulars.ingest.options import DEMO_SOURCE
from regulars.threads import CORES


def pytest_configure(config):
    gc.set_threshold(50_000)  # as the command line does
    worker = getattr(config, "workerinput", None)
    if worker and sys.platform == "linux" and worker["workercount"] == CORES:
        keep_to_one_core(int(worker["workerid"].removeprefix("gw")))


def keep_to_one_core(number):
    """Small queries hand over between threads all the time, and should not interrupt each other or another worker."""
    os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[number % CORES]])
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def pytest_collection_finish():
    gc.freeze()  # the libraries and the tests stay to the end, so no collection need walk them


@pytest.fixture(scope="session", autouse=True)
def unsynced_drafts():
    """Only a power cut could tell, and a build waits for thirty files. A test's own processes do sync."""
    with patch("regulars.store.folder.sync", lambda path: None):
        yield


@pytest.fixture
def shop_settings():
    """A folder, a module or a test may give others."""
    return {}


@pytest.fixture
def shop(tmp_path, shop_settings):
    return Shop(tmp_path / "shop", settings=shop_settings)


@pytest.fixture
def pauses(monkeypatch):
    """The waits for a service, in seconds. They are listed here, and take no time."""
    monkeypatch.setattr("regulars.connectors.http.pause", (waited := []).append)
    return waited


@pytest.fixture(scope="session")
def demo_tables():
    """What the `demo_shop` is made from."""
    return generate_shop(1500)


@pytest.fixture(scope="session")
def demo_shop(tmp_path_factory, demo_tables):
    """Without variants, so that lists can be checked against what was planted. Shared, so tests only read it."""
    shop = Shop(tmp_path_factory.mktemp("demo") / "shop")

    def make():
        tables = {
            "orders": demo_tables.orders,
            "catalogue": demo_tables.products,
            "events": demo_tables.events,
        }
        shop.import_(*((f"made-up {name}", table) for name, table in tables.items()), source=DEMO_SOURCE)
        shop.build()

    copy_made_once("demo", make, shop.path, tmp_path_factory)
    return shop


@copied_shop
def online_retail(shop):
    """A test's own settings redo only the stages that depend on them."""
    plain = Shop(shop.path, settings=NO_MODELS)
    plain.import_(public_file("online-retail.csv.gz"))
    plain.build()


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs the command line in a fresh folder, and gives its exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return (stopped.value.code, *capsys.readouterr())

    return run
