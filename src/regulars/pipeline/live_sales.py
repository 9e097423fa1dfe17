"""Some customers' sales as the next build will have them, worked out by the same steps as in a build."""

from collections.abc import Collection
from functools import cached_property

import polars as pl

from regulars.history.cross_shard import under_customers, with_buyers
from regulars.history.history import History
from regulars.history.people import own_events
from regulars.history.records import excluded_ids, exclusion_pattern
from regulars.identity.exported_lines import ExportedLines
from regulars.identity.ids import find_product
from regulars.identity.posted_orders import PostedOrders
from regulars.identity.postings import numbers_of
from regulars.ingest.posted_tables import posted_contacts, posted_lines
from regulars.schema import ORDER_LINES, TEXT
from regulars.store.currencies import at_current_rates
from regulars.store.imports import StoredImports
from regulars.store.settings import Settings

_CUSTOMER = pl.col("customer_id")


class LiveSales:
    def __init__(
        self,
        posted: PostedOrders,
        exported: ExportedLines,
        history: History,
        stored: StoredImports,
        settings: Settings,
    ) -> None:
        self._posted, self._exported, self._stored, self._settings = posted, exported, stored, settings
        self._codes = history.products.codes
        self._listed_returns = stored.table("returns")
        self._exports = stored.without_posted()
        self._contacts_to_exclude = _contacts_to_exclude(self._exports, settings)

    def changed_keys(self, changes: list[tuple[list[str], set[str]]]) -> set[str]:
        """The keys whose orders are changed by some of the `PostedOrders.changes`."""
        posted, exported = self._related((), {number for numbers, _ in changes for number in numbers})
        keys = {*posted["key"].drop_nulls(), *exported["customer_id"].unique().drop_nulls()}
        return keys.union(*(moved for _, moved in changes))

    def sales(self, ids: Collection[str], *, linked: bool = True) -> pl.DataFrame:
        """`Shard.sales` of these customers. Unless `linked`, the ids are own keys, each with only its own orders."""
        from regulars.history.netting import net  # loads Numba

        customers = self._posted.customers
        keys_of = customers.keys_of if linked else customers.keys_under
        keys = [key for id in set(ids) - self.excluded(ids) for key in keys_of(id)]
        posted, exported = self._related(keys, ())
        lines = exported.select(ORDER_LINES.names())
        if posted.height:
            new, superseded = posted_lines(posted, exported, customers, self._stored.imports, self._settings)
            if superseded.height:
                lines = lines.join(superseded, on=["order_key", "credit"], how="anti", maintain_order="left")
            lines = pl.concat([lines, self._spelt_as_built(new)])
        lines = lines.filter(~pl.col("void"))
        if lines["customer_id"].has_nulls():
            lines = with_buyers(lines, lines)
        merge = {key: own for key in keys if (own := customers.own_key(key)) != key}
        links = {key: customers.links[key] for key in keys if linked and key in customers.links}
        lines = under_customers(lines.filter(_CUSTOMER.is_in(keys)), merge, links)
        returns = self._listed_returns
        if returns.height:
            returns = returns.filter(pl.col("order_id").is_in(lines["order_id"].implode()))
        lines = at_current_rates(lines, self._settings, self._stored.imports)
        return net(lines, self._codes, returns, self._stored.matched_payments)["sales"]

    def _related(self, keys: Collection[str], numbers: Collection[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The posted orders and exported lines under these keys or numbers, and all that share a number with those."""
        numbers = set(numbers)
        while True:
            posted, exported = self._posted.find(keys, numbers), self._exported.find(keys, numbers)
            found = {*posted["number"], *(numbers_of(exported) if exported.height else ())}
            if found <= numbers:
                return posted, exported
            numbers |= found

    def _spelt_as_built(self, lines: pl.DataFrame) -> pl.DataFrame:
        unknown = set(lines["product_id"].unique().drop_nulls()).difference(self._known_codes)
        spellings = {code: find_product(code, self._known_codes) or code for code in unknown}
        respelled = pl.col("product_id").cast(pl.String).replace(spellings).cast(TEXT)
        return lines.with_columns(respelled) if unknown else lines

    def excluded(self, ids: Collection[str]) -> set[str]:
        """Those of these ids whose customer the settings leave out, by id or by latest email."""
        entries, customers = self._settings.customers.exclude, self._posted.customers
        if not entries:
            return set()
        whole = {id: customers.of_key(id) for id in ids}
        keys = [key for id in whole.values() for key in customers.keys_of(id)]
        posted = posted_contacts(self._posted.find(keys, ()), customers)
        exported = self._contacts_to_exclude
        if posted["email"].str.contains(exclusion_pattern(entries)).any():  # an export may have a later email
            exported = self._exports.table("contacts", _CUSTOMER.is_in(keys))
        contacts = pl.concat([exported, posted], how="diagonal").sort("stated_at", maintain_order=True)
        people = contacts.with_columns(customers.of_keys(contacts["customer_id"]))
        people = people.group_by("customer_id").agg(pl.col("email").last(ignore_nulls=True))
        left_out = set(excluded_ids(pl.Series(list(whole.values()), dtype=pl.String), people, entries))
        return {id for id, customer in whole.items() if customer in left_out}

    def events_of_the_excluded(self) -> pl.DataFrame:
        """`customer_id, product, event, occurred_at` of whoever the build may have excluded by an email or a link."""
        customers, links = self._posted.customers, self._stored.table("links")
        contacts = _contacts_to_exclude(self._stored, self._settings)
        named = excluded_ids(links["customer_id"], contacts, self._settings.customers.exclude)
        named = named.replace(customers.merge)
        whole = pl.concat([named, links.filter(pl.col("key").is_in(named.implode()))["customer_id"]])
        own_keys = {*whole, *links.filter(_CUSTOMER.is_in(whole.implode()))["key"]}
        keys = [key for own in own_keys for key in customers.keys_under(own)]
        events = own_events(self._stored.table("events", _CUSTOMER.is_in(keys)))
        events = events.join(self._codes, on="product_id")
        return events.drop_nulls("product").select("customer_id", "product", "event", "occurred_at")

    @cached_property
    def _known_codes(self) -> dict[str, str]:
        return {code: code for code in self._codes["product_id"]}


def _contacts_to_exclude(stored: StoredImports, settings: Settings) -> pl.DataFrame:
    """All contacts of those who ever had an email that the settings exclude."""
    if not settings.customers.exclude:
        return StoredImports([]).table("contacts")
    matching = stored.table(
        "contacts", pl.col("email").str.contains(exclusion_pattern(settings.customers.exclude))
    )
    return stored.table("contacts", _CUSTOMER.is_in(matching["customer_id"].implode()))
