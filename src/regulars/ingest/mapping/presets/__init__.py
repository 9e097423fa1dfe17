"""One module for each platform. A module's `PRESETS` are found without being listed anywhere."""

import importlib
import pkgutil
from collections.abc import Iterable
from functools import cache

from regulars.ingest.mapping.presets.preset import Preset
from regulars.reference.words import fold


@cache
def all_presets() -> list[Preset]:
    modules = [
        importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    ]
    return [preset for module in modules for preset in getattr(module, "PRESETS", ())]


def find_preset(header: Iterable[str]) -> Preset | None:
    """Where several fit, the one with the longest signature."""
    present = {fold(name) for name in header}
    fitting = [preset for preset in all_presets() if preset.fits(present)]
    return max(fitting, key=lambda preset: len(preset.signature), default=None)
