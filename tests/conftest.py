import pytest

from regulars import Shop
from regulars.cli import main


@pytest.fixture
def shop_settings():
    """A folder, a module or a test may give others."""
    return {}


@pytest.fixture
def shop(tmp_path, shop_settings):
    return Shop(tmp_path / "shop", settings=shop_settings)


@pytest.fixture(scope="session")
def demo_shop(tmp_path_factory):
    """Shared, so tests only read it."""
    shop = Shop(tmp_path_factory.mktemp("demo") / "shop")
    shop.demo(1500)
    shop.build()
    return shop


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs the command line in a fresh folder, and gives its exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return (stopped.value.code, *capsys.readouterr())

    return run
