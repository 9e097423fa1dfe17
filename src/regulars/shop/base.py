"""Opens the folder, and keeps its build current."""

import logging
import os
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import polars as pl

from regulars.build.inputs import BUILD_LAYOUT, fingerprint
from regulars.build.published import Build
from regulars.engine.choice import choose_engine
from regulars.engine.running import Result, running_on
from regulars.errors import RegularsError
from regulars.store.batches import Batches, with_posted
from regulars.store.folder import ShopFolder
from regulars.store.journal import Journal
from regulars.store.manifest import Entry
from regulars.store.settings import Settings

if TYPE_CHECKING:
    from regulars.build.advice import Advisor

log = logging.getLogger("regulars")

Id = str | int
Self = TypeVar("Self", bound="Base")
Arguments = ParamSpec("Arguments")


def on_the_engine(
    verb: Callable[Concatenate[Self, Arguments], Result],
) -> Callable[Concatenate[Self, Arguments], Result]:
    """For a verb whose work on shards goes to the shop's engine."""

    @wraps(verb)
    def run(shop: Self, /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        with running_on(shop._engine):
            return verb(shop, *arguments, **options)

    return run


class Base:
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
        self._opened: tuple[object, Build] | None = None
        self._advisor: tuple[object, Advisor] | None = None

    @on_the_engine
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

    def _require_folder(self) -> None:
        """A shop that was served, and has no import yet, will do."""
        if not self._folder.manifest.exists():
            self._imported()

    def _current(self) -> Build:
        stamp, opened = self._folder.stamp(), self._opened
        if opened and opened[0] == stamp:
            return opened[1]
        entry, lasts = self._latest_entry()
        build = opened[1] if opened and opened[1].entry == entry else Build(entry)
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

    def _batches(self) -> Batches:
        """The imports, and the posted orders that the build holds."""
        entry = self._current().entry
        return with_posted(self._imported(), entry.path, entry.details["posted"])

    def _advice(self) -> "Advisor":
        stamp, build, known = self._folder.stamp(), self._current(), self._advisor
        if known and known[0] == stamp and known[1].build is build:
            return known[1]
        from regulars.build.advice import Advisor

        advisor = known[1] if known and known[1].build is build else Advisor(build)
        advisor.news.catch_up(Journal(self._folder.manifest))
        self._advisor = stamp, advisor
        return advisor

    def _orders_since(self, moment: datetime) -> pl.DataFrame:
        """`customer_id, ordered_at, revenue` of named customers' standing orders, the latest posted included."""
        from regulars.build.revenue import orders_since

        return orders_since(
            self._current(), Batches(self._imported()), Journal(self._folder.manifest), moment
        )


def texts(values: Iterable[Id] | Id) -> tuple[str, ...]:
    return (str(values),) if isinstance(values, str | int) else tuple(map(str, values))
