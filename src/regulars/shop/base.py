"""Opens the folder, and keeps its build current."""

import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from regulars.build.inputs import fingerprint
from regulars.build.published import Build
from regulars.errors import RegularsError
from regulars.store.folder import ShopFolder
from regulars.store.manifest import Entry
from regulars.store.settings import Settings

if TYPE_CHECKING:
    from regulars.build.advice import Advisor

log = logging.getLogger("regulars")

Id = str | int


class Base:
    def __init__(
        self, path: str | os.PathLike[str] = "shop", *, settings: Mapping[str, Any] | None = None
    ) -> None:
        self.path = Path(path).expanduser()
        self._folder = ShopFolder(self.path.absolute(), settings or {})
        self._opened: tuple[object, Build] | None = None
        self._advisor: tuple[Build, Advisor] | None = None

    def build(self) -> None:
        """Compute the results now. Otherwise the first call that needs them does."""
        from regulars.build.builder import make_build

        self._imported()
        self._opened = None
        make_build(self._folder)

    def settings(self) -> Settings:
        return self._folder.settings()

    def _imported(self) -> list[Entry]:
        imports = self._folder.imports()
        if not imports:
            raise RegularsError(
                f"There is no shop in {self.path}. Start one: regulars analyze FILE --shop {self.path}"
            )
        return imports

    def _current(self) -> Build:
        """The build that reflects every import and setting, made now if there is none."""
        stamp = self._folder.stamp()
        if self._opened and self._opened[0] == stamp:
            return self._opened[1]
        inputs, entry = fingerprint(self._imported(), self._folder.settings()), self._folder.latest_build()
        if entry is None or entry.details["inputs"] != inputs:
            if entry and self._folder.is_being_written():
                log.info("The shop is being updated. These results are from before that.")
                return Build(entry)
            self.build()
            entry = self._folder.latest_build()
            assert entry is not None
        build = self._opened[1] if self._opened and self._opened[1].entry == entry else Build(entry)
        self._opened = stamp, build
        return build

    def _advice(self) -> "Advisor":
        build = self._current()
        if self._advisor is None or self._advisor[0] is not build:
            from regulars.build.advice import Advisor

            self._advisor = build, Advisor(build)
        return self._advisor[1]


def texts(values: Iterable[Id] | Id) -> tuple[str, ...]:
    return (str(values),) if isinstance(values, str | int) else tuple(map(str, values))
