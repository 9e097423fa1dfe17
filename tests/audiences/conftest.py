import pytest


@pytest.fixture
def shop(shop):
    """Without models. The settings are in the file, so that the command line shares the build."""
    shop.path.mkdir()
    (shop.path / "regulars.toml").write_text('recommend.method = "trending"\nforecasts.enabled = false')
    return shop
