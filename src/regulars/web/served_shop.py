"""The shop as a server holds it. Builds run in another process, and no caller waits for one."""

from contextlib import suppress

from regulars.errors import RegularsError
from regulars.pipeline.freshness import Snapshots
from regulars.shop import FilePath, Shop
from regulars.store.settings import Settings


class ServedShop(Shop):
    def __init__(self, path: FilePath) -> None:
        super().__init__(path)
        self.folder = self._folder
        self.folder.create()
        self.folder.manifest.stay_open()
        self.snapshots = self._snapshots = Snapshots(self.folder, self._engine, may_build=False)
        self._valid_settings = self.folder.settings()

    def settings(self) -> Settings:
        """The last that were valid: a typo in regulars.toml must not turn orders away."""
        with suppress(RegularsError, OSError):
            self._valid_settings = self.folder.settings()
        return self._valid_settings
