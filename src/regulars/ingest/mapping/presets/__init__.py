"""One module for each platform. A module's `PRESETS` are found without being listed anywhere.

Only Shopify's orders and WooCommerce's two plug-ins have met a real file. Each other module says what its
layouts were compared with.

Two layouts need no preset. Shopware 6's was compared with its source code, and that of Shopify Payments with
several parsers.
"""

import importlib
import pkgutil
from collections.abc import Iterable
from functools import cache

from regulars.ingest.mapping.fields import KNOWN_HEADERS
from regulars.ingest.mapping.presets.preset import Preset
from regulars.reference.words import fold

_FEWEST_COLUMNS = 0.7
_FEWEST_OWN_WORDS = 3


@cache
def all_presets() -> list[Preset]:
    modules = [
        importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    ]
    return [preset for module in modules for preset in getattr(module, "PRESETS", ())]


@cache
def _signature_headers() -> set[str]:
    return set().union(*(headers for preset in all_presets() for headers in preset.folded_signature))


def find_preset(header: Iterable[str]) -> Preset | None:
    """Of those whose whole signature is there, the one with the longest. Or else the one that nearly fits."""
    present = {fold(name) for name in header}
    if present.isdisjoint(_signature_headers()):  # as most rows of values are
        return None
    fitting = [preset for preset in all_presets() if not preset.lacks(present)]
    if fitting:
        return max(fitting, key=lambda preset: len(preset.signature))
    near = [preset for preset in all_presets() if _nearly_fits(preset, present)]
    return max(near, key=lambda preset: len(present.intersection(map(fold, preset.headers))), default=None)


def report_without_types(header: Iterable[str]) -> Preset | None:
    """The payment report of whose signature only the column of types is missing."""
    present = {fold(name) for name in header}
    typed = (preset for preset in all_presets() if "row_type" in preset.columns and preset.lacks(present))
    return next((p for p in typed if not p.lacks(present | set(map(fold, p.headers_of("row_type"))))), None)


def _nearly_fits(preset: Preset, present: set[str]) -> bool:
    """One part of the signature is gone, but most columns are there, and several in the platform's own words."""
    if preset.kind != "orders" or preset.row_types is not None:
        return False
    if preset.lacks(present) > min(1, len(preset.signature) - 1):
        return False
    found = sum(not present.isdisjoint(map(fold, preset.headers_of(name))) for name in preset.columns)
    own_words = present.intersection(map(fold, preset.headers)) - KNOWN_HEADERS
    return found >= _FEWEST_COLUMNS * len(preset.columns) and len(own_words) >= _FEWEST_OWN_WORDS
