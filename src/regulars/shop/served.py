"""The shop as a server holds it. Builds run in another process, and no caller waits for one."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from regulars.errors import NotReadyError, RegularsError
from regulars.pipeline.stages import BUILD_LAYOUT, fingerprint
from regulars.shop import Shop
from regulars.store.database.manifest import Entry
from regulars.store.folder import ShopFolder
from regulars.store.settings import Settings

if TYPE_CHECKING:
    from regulars.serving.service import RecommendationService


class ServedShop(Shop):
    def __init__(self, path: str | os.PathLike[str]) -> None:
        super().__init__(path)
        self._start_folder()
        self._folder.manifest.stay_open()
        self._valid_settings = self._folder.settings()

    @property
    def folder(self) -> ShopFolder:
        return self._folder

    def settings(self) -> Settings:
        self._valid_settings = settings = super().settings()
        return settings

    def service(self) -> "RecommendationService | None":
        return self._advice() if self._current().entry.details["recommends"] else None

    def wanted_build(self) -> str | None:
        """The fingerprint of the build that the imports and settings call for, unless the shop has it."""
        imports, entry = self._folder.imports(), self._folder.latest_build()
        inputs = fingerprint(imports, self.settings())
        return inputs if imports and not (entry and entry.details["inputs"] == inputs) else None

    def _posting_settings(self) -> Settings:
        """A typo in regulars.toml must not turn orders away."""
        with suppress(RegularsError, OSError):
            self.settings()
        return self._valid_settings

    def _latest_entry(self) -> tuple[Entry, bool]:
        entry = self._folder.latest_build()
        if entry is None or entry.details.get("layout") != BUILD_LAYOUT:
            raise NotReadyError(
                "The shop's results are being worked out. Try again in a moment."
                if self._folder.imports()
                else "The shop has no orders yet. Import an order export first."
            )
        return entry, True
