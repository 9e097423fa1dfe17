"""Tells whether a build is still current."""

from collections.abc import Sequence
from hashlib import sha256

from regulars.store.database.manifest import Entry
from regulars.store.settings import Settings

# Raise this when a build's files or their meaning change. Older builds are then made again from the imports.
BUILD_LAYOUT = 2


def fingerprint(imports: Sequence[Entry], settings: Settings) -> str:
    """Posted orders are no part of it: they wait for the next build, and do not call for one."""
    shaping = settings.model_dump_json(exclude={"serve"})
    inputs = [str(BUILD_LAYOUT), shaping, *(entry.path.name for entry in imports)]
    return sha256("\n".join(inputs).encode()).hexdigest()
