"""What the imports hold before a moment, with the owner's settings on customers and currency applied."""

from datetime import datetime
from functools import cached_property

import polars as pl

from regulars.engine.shards import shard_count, shard_hash
from regulars.ingest.exchange import shop_currency, user_rates, with_rates
from regulars.schema import TEXT
from regulars.store.batches import Batches
from regulars.store.settings import Settings

_CUSTOMER = pl.col("customer_id")
_NUMBER = ["source", "order_id"]


class Records:
    def __init__(self, batches: Batches, settings: Settings, before: datetime | None) -> None:
        self.batches = batches
        self.settings = settings
        self.before = before
        self.shards = shard_count(batches.line_count, settings.lines_per_shard)
        self.currency = shop_currency(settings, batches.imports)
        self._counts = ~pl.col("void") & (pl.col("ordered_at") < before if before else True)
        self._last_read: tuple[int, pl.DataFrame] | None = None

    def lines(self, shard: int) -> pl.DataFrame:
        if self._last_read is None or self._last_read[0] != shard:
            self._last_read = None  # frees the previous shard first
            self._last_read = shard, self._read(shard)
        return self._last_read[1]

    def events(self, shard: int) -> pl.DataFrame:
        return self._in_shard(self._events, shard)

    def ratings(self, shard: int) -> pl.DataFrame:
        """Every star rating, oldest first."""
        return self._in_shard(self._ratings, shard)

    def people(self, shard: int) -> pl.DataFrame:
        """The latest that is known of each customer: `email, customer_name, accepts_marketing, country`."""
        return self._in_shard(self._people, shard)

    def attributes(self, shard: int) -> pl.DataFrame:
        """The latest `value` of each customer's imported `attribute`."""
        return self._in_shard(self._attributes, shard)

    @cached_property
    def listed_returns(self) -> pl.DataFrame:
        returns = self.batches.table("returns")
        return (
            returns.filter((pl.col("returned_at") < self.before).fill_null(True)) if self.before else returns
        )

    def _read(self, shard: int) -> pl.DataFrame:
        lines = self.batches.shard(shard, self.shards).filter(self._counts)
        if self._moved.height:
            staying = lines.join(self._moved, on=["order_key", "credit"], how="anti", maintain_order="left")
            lines = pl.concat([staying, self._moved.filter(pl.col("shard_hash") % self.shards == shard)])
        lines = self._without_excluded(lines)
        if self.before:
            later = pl.col("refunded_at") >= self.before
            lines = lines.with_columns(
                pl.when(later).then(None).otherwise(pl.col("refund", "returned")).name.keep()
            )
        return self._at_current_rates(lines)

    @cached_property
    def _moved(self) -> pl.DataFrame:
        """Lines that belong to another customer than they were stored under, and so to another shard."""
        nameless = _CUSTOMER.is_null() & pl.col("credit")
        lines = self.batches.lines_where(self._counts & (nameless | _CUSTOMER.is_in(list(self._merge))))
        numbers = lines.filter(nameless)["order_id"].unique()
        if len(numbers):  # a file of returns may give the sale's number and no customer
            named = pl.col("order_id").is_in(numbers.implode()) & ~pl.col("credit")
            buyers = self.batches.lines_where(self._counts & named).select(*_NUMBER, buyer=_CUSTOMER).unique()
            buyers = buyers.filter(pl.len().over(_NUMBER) == 1)
            lines = lines.join(buyers, on=_NUMBER, how="left", maintain_order="left")
            lines = lines.with_columns(_CUSTOMER.fill_null(pl.col("buyer"))).drop("buyer")
        return self._hashed(_merged(lines.drop_nulls("customer_id"), self._merge))

    @cached_property
    def _merge(self) -> dict[str, str]:
        """The owner's merges, and the id of whoever orders under an email in one import and an id in another."""
        chosen = self.settings.customers.merge
        links = _email_links(_merged(self._contacts, chosen)).filter(pl.col("email").is_unique())
        if links.height:
            keys = pl.concat(links.get_columns()).implode()
            buyers = self.batches.lines_where(self._counts & _CUSTOMER.is_in(keys))["customer_id"].unique()
            links = links.filter(pl.all_horizontal(pl.all().is_in(buyers.implode())))
        found = dict(links.select("email", "customer_id").rows())
        return {old: found.get(new, new) for old, new in chosen.items()} | found

    @staticmethod
    def _hashed(table: pl.DataFrame) -> pl.DataFrame:
        return table.with_columns(shard_hash=shard_hash(table["customer_id"]))

    def _in_shard(self, table: pl.DataFrame, shard: int) -> pl.DataFrame:
        return self._without_excluded(table.filter(pl.col("shard_hash") % self.shards == shard)).drop(
            "shard_hash"
        )

    def _without_excluded(self, table: pl.DataFrame) -> pl.DataFrame:
        entries = self.settings.customers.exclude
        if not entries:
            return table
        pattern = f"^(?:{'|'.join('.*'.join(map(pl.escape_regex, entry.split('*'))) for entry in entries)})$"
        ids = table["customer_id"].unique()
        by_email = self._people.filter(pl.col("email").str.contains(pattern))["customer_id"]
        excluded = pl.concat([ids.filter(ids.cast(pl.String).str.contains(pattern)), by_email])
        return table.filter(~_CUSTOMER.is_in(excluded.implode()).fill_null(False))

    def _at_current_rates(self, lines: pl.DataFrame) -> pl.DataFrame:
        """Imports store their rates. They are worked out again if the settings now say otherwise."""
        used = [entry.details["currency"] for entry in self.batches.imports if entry.details["currency"]]
        if self.currency is None or not (self.settings.rates or set(used) - {self.currency}):
            return lines
        lines = lines.with_columns(pl.col("currency").fill_null(used[0] if used else self.currency))
        converted, _ = with_rates(lines, self.currency, user_rates(self.settings, self.batches.imports))
        return converted if "rate" in converted else converted.with_columns(rate=pl.lit(None, pl.Float64))

    @cached_property
    def _events(self) -> pl.DataFrame:
        events = self.batches.table("events").drop("import").unique(maintain_order=True)
        if self.before:  # an event without a time may have come after the moment
            events = events.filter(pl.col("occurred_at") < self.before)
        return self._hashed(_merged(events, self._merge))

    @cached_property
    def _ratings(self) -> pl.DataFrame:
        ratings = self.batches.table("ratings").filter(pl.col("rating").is_finite()).drop_nulls("customer_id")
        if self.before:  # a rating without a time may have come after the moment
            ratings = ratings.filter(pl.col("occurred_at") < self.before)
        in_order = ratings.sort("occurred_at", "import", maintain_order=True)
        return self._hashed(_merged(in_order, self._merge))

    @cached_property
    def _attributes(self) -> pl.DataFrame:
        stated = _merged(self.batches.table("attributes").cast({"customer_id": TEXT}), self._merge)
        stated = _shared_by_email(stated, _merged(self._contacts, self._merge)).sort(
            "import", maintain_order=True
        )
        return self._hashed(stated.unique(["customer_id", "attribute"], keep="last").drop("import"))

    @cached_property
    def _contacts(self) -> pl.DataFrame:
        contacts = self.batches.table("contacts").cast({"customer_id": TEXT})
        return contacts.filter(pl.col("stated_at") < self.before) if self.before else contacts

    @cached_property
    def _people(self) -> pl.DataFrame:
        contacts = _merged(self._contacts, self._merge)
        contacts = _shared_by_email(contacts, contacts)
        # Of a yes and a no given at the same moment, the no stands.
        in_order = contacts.sort("stated_at", "import", ~pl.col("accepts_marketing"), maintain_order=True)
        details = pl.col("email", "customer_name", "accepts_marketing", "country")
        return self._hashed(in_order.group_by("customer_id").agg(details.last(ignore_nulls=True)))


def _merged(table: pl.DataFrame, merge: dict[str, str]) -> pl.DataFrame:
    return table.with_columns(_CUSTOMER.cast(pl.String).replace(merge).cast(TEXT)) if merge else table


def _email_links(contacts: pl.DataFrame) -> pl.DataFrame:
    """Each `customer_id` with an `email` that is elsewhere a customer's only key."""
    email = pl.col("email")
    by_email = email.filter(email == _CUSTOMER).implode()
    return (
        contacts.select(_CUSTOMER, email.cast(TEXT))
        .filter(email != _CUSTOMER, email.is_in(by_email))
        .unique()
    )


def _shared_by_email(table: pl.DataFrame, contacts: pl.DataFrame) -> pl.DataFrame:
    """A list of customers may go by email where the orders go by id, or the other way round."""
    links = _email_links(contacts)
    for key, other in (links.get_columns(), links.get_columns()[::-1]):
        shared = table.join(
            pl.DataFrame({"customer_id": key, "other": other}), on="customer_id", maintain_order="left"
        )
        table = pl.concat([table, shared.with_columns(customer_id="other").drop("other")])
    return table
