"""The verbs behind the server: what a storefront posts, and who may call."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl
from pydantic import BaseModel, ValidationError

from regulars.errors import RegularsError, first_problem, require_choice
from regulars.shop.base import Base, Id, log
from regulars.store.database.journal import Journal, Posting
from regulars.store.database.keys import LOGIN, PUBLIC, SECRET, Keys, NewKey
from regulars.store.imports import shop_currency, user_rates
from regulars.store.settings import ServeSettings, Settings
from regulars.store.writing import replace_file

if TYPE_CHECKING:
    from regulars.ingest.postings import Event, Order

Model = TypeVar("Model", bound=BaseModel)


class Serving(Base):
    def post_orders(self, orders: "Iterable[Order | Mapping[str, Any]]") -> dict[str, int]:
        """Record orders as they are placed, all or none. The same number again replaces its order.

        They change the customers' lists at once, and everything else with the next build.
        """
        from regulars.ingest.postings import Order

        settings, imports = self._posting_settings(), self._folder.imports()
        currency, rates = shop_currency(settings, imports), user_rates(settings, imports)
        return self._post(
            [order.posting(settings, currency, rates) for order in _valid(Order, orders)], settings
        )

    def post_events(self, events: "Iterable[Event | Mapping[str, Any]]") -> dict[str, int]:
        """Record views, carts, favourites, impressions and clicks. An `id` that comes again is ignored."""
        from regulars.ingest.postings import Event

        settings = self._posting_settings()
        return self._post([event.posting(settings) for event in _valid(Event, events)], settings)

    def set_available(self, products: Mapping[Id, bool]) -> dict[str, int]:
        """Take products out of every list at once, or put them back, until a catalogue says otherwise."""
        from regulars.ingest.postings import Stock

        changes = _valid(Stock, ({"product_id": id, "available": is_on} for id, is_on in products.items()))
        return self._post([change.posting() for change in changes], self._posting_settings())

    def keys(self) -> pl.DataFrame:
        """The API keys, login links and dashboard sessions that work now."""
        self._require_folder()
        return Keys(self._folder.manifest).table()

    def create_key(self, kind: str, name: str = "") -> NewKey:
        """A `secret` key for servers, a `public` one for the widget, or the token of a `login` link."""
        require_choice("kind of key", kind, (SECRET, PUBLIC, LOGIN))
        if kind == LOGIN:
            self._require_folder()
        self._start_folder()
        return Keys(self._folder.manifest).create(kind, name)

    def revoke_key(self, id: str) -> None:
        self._require_folder()
        Keys(self._folder.manifest).revoke(id)

    def set_origins(self, origins: Iterable[str]) -> None:
        """Write the sites that may show the widget into `regulars.toml`, and keep the rest of that file."""
        import tomlkit

        checked = list(dict.fromkeys(map(_origin, origins)))
        self.settings()  # says what is wrong with a file that cannot be edited
        self._start_folder()
        path = self._folder.settings_path
        document = tomlkit.parse(path.read_text("utf-8-sig") if path.is_file() else "")
        document.setdefault("serve", tomlkit.table())["origins"] = checked
        replace_file(path, tomlkit.dumps(document).encode())

    def _start_folder(self) -> None:
        """A server may be set up before the first import."""
        if not self._folder.manifest.exists():
            with self._folder.turn_to_write():
                log.info("Started an empty shop in %s.", self.path)

    def _posting_settings(self) -> Settings:
        return self.settings()

    def _post(self, postings: list[Posting], settings: Settings) -> dict[str, int]:
        self._require_folder()
        return Journal(self._folder.manifest).add(postings, settings.clock())


def _origin(text: str) -> str:
    try:
        return ServeSettings(origins=[text]).origins[0]
    except ValidationError:
        raise RegularsError(f"{text[:100]!r} is not a site. Write it like https://shop.example.") from None


def _valid(model: type[Model], given: Iterable[Any]) -> list[Model]:
    try:
        return [model.model_validate(item) for item in given]
    except ValidationError as error:
        raise RegularsError(f"{first_problem(error.errors())}.") from None
