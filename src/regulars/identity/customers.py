"""Which ids and emails are one customer.

A *key* is the id or email that an order or event came under. The owner's `merge` makes several keys one *own key*.
A *link* puts one own key under another, the *customer*, because an id and an email were named together. Anyone can
type any email, so a link is weaker than a merge: a signed request and a customer's country go by own keys.

The exports go by email if most of their customers are emails, and no order has both an id and an email. The
first id that is posted with such an email then joins its customer. A second id stays a customer of its own.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

import polars as pl

from regulars.identity.ids import id_spellings
from regulars.schema import PERSONAL_DETAILS, TEXT
from regulars.store.imports import StoredImports
from regulars.store.sorted_runs import look_up, look_up_one, sorted_by_text

SHARED = ""  # the holder of an email that several customers have with equal right

_CUSTOMER, _EMAIL = pl.col("customer_id"), pl.col("email")


class ExportedCustomers(NamedTuple):
    """What the imports alone say."""

    by_email: bool  # whether the orders go by email rather than by id
    links: pl.DataFrame  # `key, customer_id`
    holders: pl.DataFrame  # `name, holder`, sorted: whose each email is, and each id with orders


def is_email(key: pl.Expr) -> pl.Expr:
    return key.str.contains("@", literal=True)


def merged(table: pl.DataFrame, merge: Mapping[str, str]) -> pl.DataFrame:
    return table.with_columns(_CUSTOMER.cast(pl.String).replace(merge).cast(TEXT)) if merge else table


def exported_customers(stored: StoredImports, merge: Mapping[str, str]) -> ExportedCustomers:
    keys = stored.buyer_keys()
    buyers = keys.replace(merge).unique() if merge else keys
    contacts = stored.table("contacts", _EMAIL != _CUSTOMER, without=PERSONAL_DETAILS)
    ids_have_emails = contacts.select(
        (~is_email(_CUSTOMER) & ~pl.col("listed").fill_null(False)).any()
    ).item()
    by_email = not ids_have_emails and 2 * keys.str.contains("@", literal=True).sum() > len(keys)

    own = buyers.to_frame("name").with_columns(holder="name")
    if contacts.is_empty():
        no_links = pl.DataFrame(schema={"key": pl.String, "customer_id": pl.String})
        return ExportedCustomers(bool(by_email), no_links, sorted_by_text(own, "name"))

    pairs = _pairs(contacts, merge).with_columns(
        id_buys=_CUSTOMER.is_in(buyers.implode()), email_buys=_EMAIL.is_in(buyers.implode())
    )
    # Only an email that is a buyer's key, or belongs to an id without orders, can make a link.
    may_link = _EMAIL.is_in(_EMAIL.filter(pl.col("email_buys") | ~pl.col("id_buys")).implode())
    sole = pairs.filter(may_link).filter(~is_email(_CUSTOMER)).filter(_EMAIL.is_unique())
    to_ids = sole.filter("id_buys", "email_buys").select(key=_EMAIL, customer_id=_CUSTOMER)
    to_emails = sole.filter(~pl.col("id_buys"), "is_latest", pl.col("email_buys") | by_email)
    links = pl.concat([to_ids, to_emails.select(key=_CUSTOMER, customer_id=_EMAIL)])

    alone, shared = _split_by_repeats(pairs, _EMAIL)
    right = 2 * pl.col("id_buys") + pl.col("is_latest")
    best = shared.filter(right == right.max().over("email"))
    claims = [
        to_ids.select(name="key", holder=_CUSTOMER),
        own,
        alone.select(name=_EMAIL, holder=_CUSTOMER),
        best.select(
            name=_EMAIL, holder=pl.when(_EMAIL.is_unique()).then(_CUSTOMER).otherwise(pl.lit(SHARED))
        ),
    ]
    name = pl.col("name")
    first_claims = sorted_by_text(pl.concat(claims), "name").filter(name.ne_missing(name.shift()))
    return ExportedCustomers(bool(by_email), links, first_claims)


def _pairs(contacts: pl.DataFrame, merge: Mapping[str, str]) -> pl.DataFrame:
    """Each `customer_id` and `email` that were named together, and whether that email `is_latest`."""
    if merge:
        contacts = contacts.with_columns(_CUSTOMER.replace(merge))
        contacts = contacts.filter(_EMAIL != _CUSTOMER, ~_EMAIL.is_in(list(merge)))
    once, again = _split_by_repeats(contacts.select(_CUSTOMER, _EMAIL, "stated_at", "import"), _CUSTOMER)
    again = again.sort("stated_at", "import", "email").select(
        _CUSTOMER, _EMAIL, is_latest=_CUSTOMER.is_last_distinct()
    )
    return pl.concat(
        [once.select(_CUSTOMER, _EMAIL, is_latest=True), again.unique(["customer_id", "email"], keep="last")]
    )


def _split_by_repeats(table: pl.DataFrame, value: pl.Expr) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rows whose value surely is the only one, and the few others. Hashes need little memory."""
    hashes = table.select(value.hash()).to_series()
    in_order = hashes.sort()
    may_repeat = hashes.is_in(in_order.filter(in_order == in_order.shift()).implode())
    return table.filter(~may_repeat), table.filter(may_repeat)


class Customers:
    """The owner's merges, the exports' links, and the links of the posted orders that `add` was given."""

    def __init__(self, exported: ExportedCustomers, merge: Mapping[str, str]) -> None:
        self.by_email, self.merge = exported.by_email, merge
        self.links: dict[str, str] = dict(exported.links.rows())
        self._holders = exported.holders
        self._posted_holders: dict[str, str] = {}
        self._posted_emails: defaultdict[str, list[str]] = defaultdict(list)
        self._paired = {*self.links, *self.links.values()}  # an email is linked to at most one id
        self._linked_to, self._merged_into = _inverted(self.links), _inverted(merge)

    def add(self, orders: pl.DataFrame) -> None:
        """Takes in the `key` and `email` of posted orders. Whoever named an email first keeps it."""
        if orders.is_empty():
            return
        key = pl.col("key")
        naming = orders.lazy().filter(_EMAIL.is_not_null() | is_email(key)).sort("named_at", "posting")
        named = (
            naming.select(key.replace(self.merge), _EMAIL.fill_null(key))
            .unique(maintain_order=True)
            .collect()
        )
        holders = (look_up(self._holders, column) for column in named)
        for own, email, key_holder, email_holder in zip(*named, *holders, strict=True):
            if "@" in own and (self.by_email or key_holder is None):
                self._hold(own, own, overrule=self.by_email)
            if self.by_email and key_holder is None and self._may_link(own, email, email_holder):
                self.links[own] = self.of_key(email)
                self._linked_to[self.links[own]].append(own)
                self._paired |= {own, email}
                self._hold(email, email, overrule=True)
            elif email_holder is None and own not in self.links:
                self._hold(email, own, overrule=False)

    def own_key(self, key: str) -> str:
        return self.merge.get(key, key)

    def of_key(self, key: str) -> str:
        """The customer whom the orders and events under a key belong to."""
        own = self.own_key(key)
        return self.links.get(own, own)

    def holder(self, email: str) -> str | None:
        """The key of the customer whose email this is; `SHARED`; or None if nobody has named it."""
        if email in self.merge:
            return email
        return self._posted_holders.get(email) or look_up_one(self._holders, email)

    def are_exported(self, keys: pl.Series) -> pl.Series:
        """Whether each is an id with exported orders, or an email that the imports know."""
        return look_up(self._holders, keys.cast(pl.String).fill_null("")).is_not_null()

    def of_name(self, name: str) -> str:
        """The customer whom an id or an email finds."""
        return self.of_key(("@" in name and self.holder(name)) or name)

    def find(self, typed: str, is_known: Callable[[str], bool]) -> str:
        """The same for an id or email as a user typed it."""
        return first_known(typed, self.of_name, is_known)

    def of_names(self, names: pl.Series) -> pl.Series:
        """`of_name` for each."""
        distinct = names.drop_nulls().unique()
        exported = pl.when(is_email(pl.lit(distinct))).then(look_up(self._holders, distinct))
        posted = pl.lit(distinct).replace_strict(self._posted_holders, default=None, return_dtype=pl.String)
        holder = pl.when(~pl.lit(distinct).is_in(list(self.merge))).then(pl.coalesce(posted, exported))
        keys = pl.select(holder.replace(SHARED, None).fill_null(distinct)).to_series()
        return names.replace(distinct, self.of_keys(keys))

    def of_keys(self, keys: pl.Series) -> pl.Series:
        """`of_key` for each."""
        distinct = keys.drop_nulls().unique() if self.links or self.merge else ()
        changes = {key: id for key in distinct if (id := self.of_key(key)) != key}
        return keys.cast(pl.String).replace(changes)

    def orderers(self, keys: pl.Series) -> pl.Series:
        """The keys of posted orders. In a shop by id, an order under only another customer's email is a guest's."""
        emails = () if self.by_email else (key for key in keys.drop_nulls().unique() if "@" in key)
        return keys.replace({email: None for email in emails if self.holder(email) not in (None, email)})

    def own_keys(self, customer: str) -> list[str]:
        return [customer, *self._linked_to.get(customer, ())]

    def keys_under(self, own_key: str) -> list[str]:
        return [own_key, *self._merged_into.get(own_key, ())]

    def keys_of(self, customer: str) -> list[str]:
        return [key for own in self.own_keys(customer) for key in self.keys_under(own)]

    def names_of(self, customer: str) -> list[str]:
        """The customer's keys, and the emails that only postings gave them."""
        keys = self.keys_of(customer)
        emails = (email for key in keys for email in self._posted_emails.get(key, ()))
        return [*keys, *(email for email in emails if self._posted_holders[email] in keys)]

    def differences(self, other: "Customers") -> set[str]:
        """The keys whose orders may belong to someone else under `other`."""
        links = self.links.items() ^ other.links.items()
        holders = self._posted_holders.items() ^ other._posted_holders.items()
        return {key for pair in links | holders for key in pair}

    def _may_link(self, id: str, email: str, email_holder: str | None) -> bool:
        is_free = id not in self._paired and id not in self._linked_to and email not in self._paired
        has_no_other_id = email_holder in (None, SHARED) or "@" in str(email_holder)
        return "@" not in id and is_free and has_no_other_id and self.of_key(email) != id

    def _hold(self, email: str, key: str, *, overrule: bool) -> None:
        if overrule or email not in self._posted_holders:
            self._posted_holders[email] = key
            if key != email:
                self._posted_emails[key].append(email)


def first_known(typed: str, resolve: Callable[[str], str], is_known: Callable[[str], bool]) -> str:
    """What the likeliest spelling of a typed id resolves to."""
    *likelier, plainest = map(resolve, dict.fromkeys(id_spellings(typed)))
    return next(filter(is_known, likelier), plainest)


def _inverted(mapping: Mapping[str, str]) -> defaultdict[str, list[str]]:
    inverse = defaultdict(list)
    for key, value in mapping.items():
        inverse[value].append(key)
    return inverse
