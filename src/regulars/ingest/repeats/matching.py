"""Pairs the orders of a new file with their earlier copies."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import polars as pl
from regulars.ingest.normalize.order_numbers import HAS_OWN_NUMBER, NUMBER_AND_DAY, ORDER_IDENTITY

from regulars.messages import Action, Message, some_of
from regulars.schema import DAY, TEXT

_PAIR = ["order_key", "stored_key", "known_as"]
_CUSTOMER = pl.col("customer_id")
_NAMED = 8
_UNDO = Message("they count twice: take this import back with ", Action("undo"))
_SAME_PURCHASE = ["source", "customer_id", "amount"]

Aliases = Callable[[pl.Series], pl.DataFrame]  # `find_aliases`, at least for these customers


@dataclass(frozen=True)
class Similarity:
    """Fields in which an added order may equal a stored one, which makes it a suspected duplicate."""

    fields: list[str]
    described: str
    advice: str


SIMILARITIES = (
    Similarity(
        NUMBER_AND_DAY,
        "the number and day of another customer's order",
        Message(
            "If only the customer's email or id changed, ",
            _UNDO,
            ", add the change to `merge` under [customers] in regulars.toml, and import again.",
        ),
    ),
    Similarity(
        [*_SAME_PURCHASE, "ordered_at"],
        "the customer, time and amount of an order with another number",
        Message("If the exports only number their orders differently, ", _UNDO, "."),
    ),
    Similarity(
        [*_SAME_PURCHASE, "order_id"],
        "the number, customer and amount of an order on another day",
        Message("If the exports only differ in their time zone or date column, ", _UNDO, "."),
    ),
)


@dataclass(frozen=True)
class SuspectedDuplicates:
    similarity: Similarity
    count: int
    first_numbers: list[str]


@dataclass(frozen=True)
class Unmatched:
    """Orders without a copy on the other side."""

    new: pl.DataFrame
    stored: pl.DataFrame

    @classmethod
    def of(cls, new: pl.DataFrame, stored: pl.DataFrame) -> "Unmatched":
        """From the lines of each side."""
        return cls(_orders(new), _orders(stored).rename({"order_key": "stored_key"}))

    def suspects(self, similarities: Iterable[Similarity]) -> list[SuspectedDuplicates]:
        found = []
        for similarity in similarities:
            new = self.new.filter(HAS_OWN_NUMBER) if similarity.fields == NUMBER_AND_DAY else self.new
            numbers = new.join(self.stored, on=similarity.fields, how="semi")["order_id"]
            found.append(SuspectedDuplicates(similarity, len(numbers), numbers.sort().head(_NAMED).to_list()))
        return found


def duplicate_notes(suspects: list[SuspectedDuplicates]) -> list[str]:
    notes: list[str] = []
    for similarity in SIMILARITIES:
        alike = [found for found in suspects if found.similarity == similarity]
        if count := sum(found.count for found in alike):
            numbers = some_of(sorted(n for found in alike for n in found.first_numbers), _NAMED, among=count)
            notes.append(
                Message(f"Added, although they have {similarity.described}: {numbers}. ", similarity.advice)
            )
    return notes


def find_aliases(contacts: pl.DataFrame, merge: Mapping[str, str]) -> pl.DataFrame:
    """`customer_id, alias`: whatever else the files or the settings call a customer."""
    known_by = [name for name in ("email", "phone", "customer_name") if name in contacts]
    stated = contacts.unpivot(known_by, index="customer_id", value_name="alias").drop("variable")
    merged = pl.DataFrame(list(merge.items()), schema=stated.schema, orient="row")
    return pl.concat([stated, merged]).drop_nulls().unique().cast(TEXT)


def find_copies(new: pl.DataFrame, stored: pl.DataFrame, aliases: Aliases) -> tuple[pl.DataFrame, Unmatched]:
    """Pairs of `order_key` and `stored_key`, with the customer that a guest's order was `known_as`."""
    pairs = [_same_refund(new, stored)]
    new, stored = _orders(new), _orders(stored).rename({"order_key": "stored_key"})
    for rule in (_same_customer, lambda new, stored: _same_person(new, stored, aliases), _guest_on_one_side):
        pairs.append(rule(new, stored).select(_PAIR))
        new, stored = (
            new.join(pairs[-1], on="order_key", how="anti"),
            stored.join(pairs[-1], on="stored_key", how="anti"),
        )
    unmatched = Unmatched(new.join(pairs[0], on="order_key", how="anti"), stored)
    return pl.concat(pairs, how="vertical_relaxed").unique(), unmatched


def _orders(lines: pl.DataFrame) -> pl.DataFrame:
    identity = pl.col("source", "order_id", "customer_id").first()
    amount = pl.sum("amount") if "amount" in lines else pl.lit(None, pl.Int64).alias("amount")
    return lines.group_by("order_key").agg(identity, pl.min("ordered_at"), amount).with_columns(DAY)


def _same_customer(new: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    return new.join(stored, on=ORDER_IDENTITY, nulls_equal=True).with_columns(known_as=None)


def _same_person(new: pl.DataFrame, stored: pl.DataFrame, aliases: Aliases) -> pl.DataFrame:
    """The key has changed, as from an email to an id, but the two share an email, a phone or a name."""
    new = new.join(stored, on=NUMBER_AND_DAY, how="semi")
    stored = stored.join(new, on=NUMBER_AND_DAY, how="semi")
    customers = pl.concat([new["customer_id"], stored["customer_id"]]).drop_nulls().unique().cast(pl.String)
    known = aliases(customers) if new.height else pl.DataFrame(schema={"customer_id": TEXT, "alias": TEXT})
    new, stored = (
        pl.concat([orders.with_columns(alias=_CUSTOMER), orders.join(known, on="customer_id")])
        for orders in (new, stored)
    )
    alike = new.join(stored, on=[*NUMBER_AND_DAY, "alias"])
    alike = alike.filter(HAS_OWN_NUMBER | (pl.col("ordered_at") == pl.col("ordered_at_right")))
    keys = pl.col("order_key", "stored_key")
    return alike.select(keys, known_as=None).unique().filter(pl.all_horizontal(keys.is_unique()))


def _guest_on_one_side(new: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    stored = stored.rename({"customer_id": "known_as"})
    was_a_guest = pl.col("known_as").is_null()
    return pl.concat(
        [
            new.filter(_CUSTOMER.is_null()).join(stored, on=NUMBER_AND_DAY),
            new.drop_nulls("customer_id").join(stored.filter(was_a_guest), on=NUMBER_AND_DAY),
        ]
    ).filter(pl.col("order_key").is_unique() | was_a_guest)


def _same_refund(new: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """One export files a refund under its own number, and another under that of its sale."""
    new, stored = (
        lines.filter("credit")
        .select("order_key", "source", DAY, "order_id", own=pl.coalesce("^refund_id$", "order_id"))
        .unique()
        for lines in (new, stored)
    )
    pairs = new.join(stored, on=["source", "day", "own"]).filter(
        pl.col("order_id") != pl.col("order_id_right")
    )
    return pairs.select("order_key", stored_key="order_key_right", known_as=None)
