"""One module for each recommender. Its name is the module's, with hyphens, and its class is `METHOD`."""

import pkgutil
from importlib import import_module
from typing import TYPE_CHECKING

from regulars.errors import require_choice

if TYPE_CHECKING:  # it loads Numba, which `NAMES` does not need
    from regulars.recommend.interface import Recommender

NAMES = [found.name.replace("_", "-") for found in pkgutil.iter_modules(__path__)]


def method_named(name: str) -> "type[Recommender]":
    require_choice("recommender", name, NAMES)
    method: type[Recommender] = import_module(f"{__name__}.{name.replace('-', '_')}").METHOD
    return method
