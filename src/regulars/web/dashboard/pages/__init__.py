"""One module for each group of pages, with its `routes`."""

import pkgutil
from importlib import import_module

from regulars.web.dashboard.routes import Route

ROUTES: list[Route] = [
    route
    for found in pkgutil.iter_modules(__path__)
    for route in import_module(f"{__name__}.{found.name}").routes
]
