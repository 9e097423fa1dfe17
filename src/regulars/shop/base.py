"""Opens the folder, and keeps its build current."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from datetime import datetime
from functools import wraps
from inspect import isfunction
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar, cast

import polars as pl

from regulars.engine.choice import choose_engine
from regulars.engine.running import Result, running_on
from regulars.errors import RegularsError, StorageError
from regulars.pipeline.snapshot import Snapshot
from regulars.pipeline.stages import BUILD_LAYOUT, fingerprint
from regulars.store.database.journal import Journal
from regulars.store.database.manifest import Entry
from regulars.store.database.result_cache import ResultCache
from regulars.store.folder import ShopFolder
from regulars.store.imports import StoredImports, with_posted
from regulars.store.settings import Settings

if TYPE_CHECKING:
    from regulars.serving.service import RecommendationService

log = logging.getLogger("regulars")

Id = str | int
Self = TypeVar("Self", bound="Base")
Figures = TypeVar("Figures", bound=pl.DataFrame | str)
Arguments = ParamSpec("Arguments")


# The build that each shop uses within the call that is under way.
_pinned: ContextVar[dict["Base", Snapshot] | None] = ContextVar("pinned", default=None)


def _as_one_call(
    verb: Callable[Concatenate[Self, Arguments], Result],
) -> Callable[Concatenate[Self, Arguments], Result]:
    """A verb runs on the shop's engine, and sees one build even if another process publishes the next."""

    @wraps(verb)
    def run(shop: Self, /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        outer = _pinned.get()
        token = _pinned.set({} if outer is None else outer)
        try:
            with running_on(shop._engine):
                return verb(shop, *arguments, **options)
        finally:
            _pinned.reset(token)

    return run


class Base:
    def __init_subclass__(cls) -> None:
        for name, verb in list(vars(cls).items()):
            if isfunction(verb) and not name.startswith("_"):
                setattr(cls, name, _as_one_call(verb))

    def __init__(
        self,
        path: str | os.PathLike[str] = "shop",
        *,
        settings: Mapping[str, Any] | None = None,
        engine: Any = "local",
        master: str | None = None,
    ) -> None:
        self._engine = choose_engine(engine, master)
        self.path = Path(path).expanduser()
        self._folder = ShopFolder(self.path.absolute(), settings or {})
        self._opened: tuple[object, Snapshot] | None = None
        self._advisor: tuple[object, RecommendationService] | None = None

    @_as_one_call
    def build(self) -> None:
        """Compute the results now. Otherwise the first call that needs them does."""
        from regulars.pipeline.builder import make_build

        self._imported()
        self._let_go()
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

    def _require_folder(self) -> None:
        """A shop that was served, and has no import yet, will do."""
        if not self._folder.manifest.exists():
            self._imported()

    def _let_go(self) -> None:
        """Before this object changes the shop."""
        self._opened = None
        (_pinned.get() or {}).pop(self, None)

    def _current(self) -> Snapshot:
        pinned = _pinned.get()
        if pinned is None:
            return self._open_latest()
        return pinned.get(self) or pinned.setdefault(self, self._open_latest())

    def _open_latest(self) -> Snapshot:
        stamp, opened = self._folder.stamp(), self._opened
        if opened and opened[0] == stamp:
            return opened[1]
        entry, lasts = self._latest_entry()
        build = opened[1] if opened and opened[1].entry == entry else Snapshot(entry)
        self._opened = stamp if lasts else None, build
        return build

    def _latest_entry(self) -> tuple[Entry, bool]:
        """The build for every import and setting, made now if need be; and if it will do until those change."""
        inputs, entry = fingerprint(self._imported(), self._folder.settings()), self._folder.latest_build()
        if entry and entry.details["inputs"] == inputs:
            return entry, True
        if entry and entry.details.get("layout") == BUILD_LAYOUT and self._folder.is_being_written():
            log.info("The shop is being updated. These results are from before that.")
            return entry, False
        self.build()
        return self._latest_entry()  # an `undo` or `forget` may have come in between

    def _kept(self, name: str, work_out: Callable[[], Figures]) -> Figures:
        """Worked out once for a build, by whichever process asks first."""
        kept = ResultCache(self._folder.manifest, self._current().entry)
        result = cast("Figures | None", kept.get(name))
        if result is None:
            result = work_out()
            with suppress(StorageError):  # a full disk is no reason to withhold the answer
                kept.keep(name, result)
        return result

    def _batches(self) -> StoredImports:
        """The imports, and the posted orders that the build holds."""
        entry = self._current().entry
        return with_posted(self._imported(), entry.path, entry.details["posted"])

    def _advice(self) -> "RecommendationService":
        build, opened, known = self._current(), self._opened, self._advisor
        stamp = opened and opened[0]
        if known and stamp and known[0] == stamp and known[1].build is build:
            return known[1]
        from regulars.serving.service import RecommendationService

        service = known[1] if known and known[1].build is build else RecommendationService(build)
        service.overlay.catch_up(Journal(self._folder.manifest))
        self._advisor = stamp, service
        return service

    def _orders_since(self, moment: datetime) -> pl.DataFrame:
        """`customer_id, ordered_at, revenue` of named customers' standing orders, the latest posted included."""
        from regulars.evaluate.revenue import orders_since

        return orders_since(
            self._current(), StoredImports(self._imported()), Journal(self._folder.manifest), moment
        )


def texts(values: Iterable[Id] | Id) -> tuple[str, ...]:
    return (str(values),) if isinstance(values, str | int) else tuple(map(str, values))
