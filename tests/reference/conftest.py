import pytest
from support import NO_MODELS


@pytest.fixture
def shop_settings():
    return NO_MODELS
