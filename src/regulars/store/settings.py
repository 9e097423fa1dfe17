"""`regulars.toml`: what the shop's owner may overrule."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    ValidationError,
    field_validator,
)

from regulars.engine.shards import LINES_PER_SHARD
from regulars.errors import RegularsError, first_problem
from regulars.messages import Option
from regulars.reference.attributes import attribute_name
from regulars.reference.rate_tables import FetchedRates

NO_METHOD = "none"
TEMPLATE = """\
# Settings of this shop. Remove the "#" before a line to use it. Results follow at the next command.

# name = "My shop"             # the report's title
# site = "https://shop.example"   # completes the links in mails
# currency = "EUR"             # all money is converted to this
# timezone = "Europe/Berlin"   # times that carry an offset are moved to this zone when they are imported

[products]
# merchandise = ["CODE"]       # products that were wrongly taken for postage, a fee or an adjustment
# charges = ["CODE"]           # and the other way round
# apart = ["CODE", "Sweater"]  # products that are no variants, and parents whose variants are products
# variants = { "Tee" = ["CODE-1", "CODE-2"] }   # and the other way round
# group_by_name = false        # only a parent that a file states makes a variant

[customers]
# exclude = ["staff@example.com", "*@example.org"]
# merge = { "old@example.com" = "new@example.com" }

[attributes]                   # further columns of order files
# keep = ["Sales rep"]         # also these
# ignore = ["Region"]          # not these; "*" for none at all

[segments]
# method = "lifecycle"

[recommend]
# method = "auto"              # "none" builds faster, without recommendations

[forecasts]
# enabled = false              # builds faster

# [[restrictions]]             # one block for each category that cannot go everywhere
# category = "Knives"
# not_ships_to = ["GB", "AU"]

[serve]
# origins = ["https://shop.example"]   # the sites that may show the widget
# hosts = ["regulars.example"]         # the dashboard's names, beside localhost

[rates]
# AED = 0.25                   # what one unit is worth in the shop's currency
"""


def _lower_if_email(text: str) -> str:
    return text.strip().lower() if "@" in text else text.strip()


def _origin(text: str) -> str:
    """As a browser writes it."""
    found = re.fullmatch(r"(https?)://([\w.-]+|\[[0-9a-f:]+\])(:\d+)?/?", text.strip().lower())
    if not found:
        raise ValueError("write a site like https://shop.example, without a path")
    scheme, host, port = found.groups("")
    usual = ":443" if scheme == "https" else ":80"
    return f"{scheme}://{host.encode('idna').decode()}{'' if port == usual else port}"


def _site(text: str) -> str:
    return _origin(text if "://" in text else f"https://{text.strip()}")


def _currency(text: str, longest: int = 3) -> str:
    if not re.fullmatch(f"[A-Za-z]{{3,{longest}}}", text):
        raise ValueError("write a currency as its three letters, such as EUR")
    return text.upper()


CustomerId = Annotated[str, AfterValidator(_lower_if_email)]
Currency = Annotated[str, AfterValidator(_currency)]
RatedCurrency = Annotated[str, AfterValidator(lambda text: _currency(text, 5))]  # also USDT
_Worth = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Rate = _Worth | Annotated[dict[date, _Worth], Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class ProductSettings(Section):
    merchandise: list[str] = []
    charges: list[str] = []
    apart: list[str] = []
    variants: dict[Annotated[str, StringConstraints(min_length=1)], list[str]] = {}
    group_by_name: bool = True

    @field_validator("variants")
    @classmethod
    def _one_parent_each(cls, variants: dict[str, list[str]]) -> dict[str, list[str]]:
        parents = {parent: parent for parent in variants}
        for parent, ids in variants.items():
            for code in ids:
                if parents.setdefault(code, parent) != parent:
                    raise ValueError(f"{code} belongs to both {parents[code]} and {parent}")
        return variants


class CustomerSettings(Section):
    exclude: list[CustomerId] = []
    merge: dict[CustomerId, CustomerId] = {}

    @field_validator("merge")
    @classmethod
    def _follow_chains(cls, merge: dict[str, str]) -> dict[str, str]:
        final = {}
        for old, new in merge.items():
            seen = {old}
            while new in merge:
                if new in seen:
                    raise ValueError(f"{old} is merged in a circle")
                seen.add(new)
                new = merge[new]
            final[old] = new
        return final


class AttributeSettings(Section):
    keep: list[str] = []
    ignore: list[str] = []

    def ignores(self, name: str) -> bool:
        return "*" in self.ignore or name in map(attribute_name, self.ignore)


class SegmentSettings(Section):
    method: str = "lifecycle"
    k: Annotated[int, Field(ge=1, le=50)] | Literal["elbow", "silhouette", "hartigan"] | None = None
    scale: Literal["log", "zscore", "minmax"] = "log"
    columns: Annotated[list[str], Field(min_length=1)] = ["recency", "frequency", "monetary", "quantity"]
    weights: Literal["equal", "entropy", "variation"] = "equal"
    without_outliers: bool = False

    def changed(self, **given: object) -> "SegmentSettings":
        """A copy with the values that are not None."""
        changes = {name: value for name, value in given.items() if value is not None}
        try:
            return self.model_validate(self.model_dump() | changes)
        except ValidationError as error:
            first = error.errors()[0]
            problem = first_problem([{**first, "loc": ()}], "setting")
            raise RegularsError("Check ", Option(str(first["loc"][0])), f": {problem}.") from None


class NeighbourSettings(Section):
    count: PositiveInt = 50
    segments: str = "quartile"
    scale: Literal["minmax", "zscore"] = "minmax"
    cosine: Literal["full", "co-rated"] = "full"


class RuleSettings(Section):
    weight: Annotated[float, Field(ge=0, le=1)] | None = None


class IsvdSettings(Section):
    ratings: Literal["auto", "stars", "orders"] = "auto"
    heat: bool = True
    activity: bool = True
    negatives: Annotated[int, Field(ge=0, le=20)] = 3
    clustering: Literal["genetic", "kmeans"] = "genetic"


class RecommendSettings(Section):
    method: str = "auto"
    neighbours: NeighbourSettings = NeighbourSettings()
    isvd: IsvdSettings = IsvdSettings()
    rules: RuleSettings = RuleSettings()


class ForecastSettings(Section):
    enabled: bool = True


class ServeSettings(Section):
    origins: list[Annotated[str, AfterValidator(_origin)]] = []
    hosts: list[Annotated[str, StringConstraints(pattern=r"^[\w.-]+$", to_lower=True)]] = []
    rate: PositiveFloat = 20  # requests a second from one address, without the secret key
    rebuild_hours: Annotated[float, Field(ge=0)] = 24
    daily_events: Annotated[int, Field(ge=500, le=10**12)] = 1_000_000  # of each public key
    event_days: PositiveFloat = 460  # portraits count the events of 90 days, also as of a year ago
    event_megabytes: PositiveFloat = 200
    anonymous_days: PositiveFloat = 30  # these two are for visitors' events and all impressions
    anonymous_megabytes: PositiveFloat = 30
    list_megabytes: Annotated[float, Field(ge=0)] = 30  # of memory, for lists that may be asked for again


class Restriction(Section):
    category: str
    ships_to: list[str] | None = None
    not_ships_to: list[str] = []


class Settings(Section):
    name: str | None = None
    site: Annotated[str, AfterValidator(_site)] | None = None
    currency: Currency | None = None
    timezone: str | None = None
    lines_per_shard: PositiveInt = LINES_PER_SHARD
    products: ProductSettings = ProductSettings()
    customers: CustomerSettings = CustomerSettings()
    attributes: AttributeSettings = AttributeSettings()
    segments: SegmentSettings = SegmentSettings()
    recommend: RecommendSettings = RecommendSettings()
    forecasts: ForecastSettings = ForecastSettings()
    restrictions: list[Restriction] = []
    serve: ServeSettings = ServeSettings()
    rates: dict[RatedCurrency, Rate] = {}
    rates_currency: Currency | None = None  # what `rates` are in; needed once `currency` has changed

    _fetched_rates: FetchedRates | None = None

    @property
    def fetched_rates(self) -> FetchedRates | None:
        """The shop's own copy of the ECB's table. It is a file beside `regulars.toml`, and no key in it."""
        return self._fetched_rates

    def with_rates_from(self, path: Path) -> "Settings":
        settings = self.model_copy()
        settings._fetched_rates = FetchedRates.at(path)
        return settings

    def clock(self, moment: datetime | None = None) -> datetime:
        """A moment on the shop's wall clock; by default, now. As in an import, `timezone` moves any offset."""
        if moment is None:
            moment = datetime.now(UTC).astimezone()
        if moment.tzinfo and self.timezone:
            moment = moment.astimezone(ZoneInfo(self.timezone))
        return moment.replace(tzinfo=None)

    def clock_at_utc(self, utc: datetime) -> datetime:
        return self.clock(utc.replace(tzinfo=UTC).astimezone())

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str | None) -> str | None:
        try:
            return zone and ZoneInfo(zone).key
        except (KeyError, OSError, ValueError):
            raise ValueError("not a time zone; write it like Europe/Berlin") from None


def read_settings(path: Path, overrides: Mapping[str, Any]) -> Settings:
    try:
        written = tomllib.loads(path.read_text("utf-8-sig")) if path.is_file() else {}
        return Settings.model_validate(_overlaid(written, overrides))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise RegularsError(
            f"{path} is not valid TOML in UTF-8: {error}. Mend it, or delete it to use the defaults."
        ) from None
    except ValidationError as error:
        if overrides:
            read_settings(path, {})  # raises if the mistake is the file's
        source = Option("settings") if overrides else str(path)
        raise RegularsError(source, f", {first_problem(error.errors(), 'setting')}.") from None


def checked_origins(origins: Iterable[str]) -> list[str]:
    checked = []
    for text in origins:
        try:
            checked.append(_origin(text))
        except ValueError:
            raise RegularsError(
                f"{text[:100]!r} is not a site. Write it like https://shop.example."
            ) from None
    return list(dict.fromkeys(checked))


def with_changes(path: Path, changes: Mapping[str, Any]) -> bytes:
    """The settings file with these values, and all else as it was written. Refuses what reading it would refuse.

    A key is one of the file's own, such as `currency` or `products.apart`. None removes it.
    """
    import tomlkit

    read_settings(path, {})  # says what is wrong with a file that cannot be edited
    document = tomlkit.parse(path.read_text("utf-8-sig") if path.is_file() else TEMPLATE)
    for key, value in changes.items():
        section, _, name = key.rpartition(".")
        table = document.setdefault(section, tomlkit.table()) if section else document
        if value is None or isinstance(value, dict):
            table.pop(name, None)
        if section and isinstance(value, dict):  # a table of its own would take over the commented lines
            table[name] = tomlkit.inline_table()
            table[name].update(value)
        elif value is not None:
            table[name] = value
    edited = tomlkit.dumps(document)
    try:
        Settings.model_validate(tomllib.loads(edited))
    except ValidationError as error:
        raise RegularsError(f"Check {first_problem(error.errors(), 'setting')}.") from None
    return edited.encode()


def _overlaid(base: Any, overrides: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(overrides, Mapping)):
        return overrides
    return {**base, **{key: _overlaid(base.get(key), value) for key, value in overrides.items()}}
