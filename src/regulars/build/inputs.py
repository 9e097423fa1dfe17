"""Tells whether a build is still current."""

from collections.abc import Sequence
from hashlib import sha256

from regulars.store.manifest import Entry
from regulars.store.settings import Settings

# Raise this when a build's files or their meaning change. Older builds are then made again from the imports.
BUILD_LAYOUT = 1


def fingerprint(imports: Sequence[Entry], settings: Settings) -> str:
    inputs = [str(BUILD_LAYOUT), settings.model_dump_json(), *(entry.path.name for entry in imports)]
    return sha256("\n".join(inputs).encode()).hexdigest()
