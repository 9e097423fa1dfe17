"""What customers are due to buy again, in the shop's own ids, with today's postings, stock and borders."""

from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl

from regulars.engine.shards import shard_hash
from regulars.errors import NotFoundError, RegularsError
from regulars.messages import Option
from regulars.pipeline.snapshot import Snapshot
from regulars.recommend.arrays import Doubles, Ints, Products
from regulars.recommend.histories import Histories, as_day, country_of
from regulars.recommend.repeats.due import Due, DueModel, falling_due, fit_due_model
from regulars.recommend.sample import sample_buyers
from regulars.recommend.variants import VariantChooser
from regulars.serving.service import RecommendationService, service_of
from regulars.store.database.storefront.merchandising import EMAIL
from regulars.store.files import flattened, restored

_MOST_DAYS = 3650


def due(snapshot: Snapshot, customer: str | None, within: int) -> pl.DataFrame:
    """For every customer, or for an id or an email as a user typed it."""
    if not 0 <= within <= _MOST_DAYS:
        raise RegularsError("Give ", Option("within"), f" a number of days from 0 to {_MOST_DAYS:,}.")
    last = snapshot.info.history.now.date() + timedelta(days=within)
    if customer is None:
        return due_between(snapshot, None, last)
    overlay = service_of(snapshot).overlay
    buyer = overlay.find(overlay.view_of(customer))
    if not buyer.is_known:
        raise NotFoundError(f"There is no customer {customer!r}.")
    return due_between(snapshot, None, last, pl.Series([buyer.id]))


def prepare_due_dates(snapshot: Snapshot) -> None:
    """Fits and stores the model now, so that a server need not do so between its lists."""
    if snapshot.recommends:
        _stored_model(service_of(snapshot))


def due_between(
    snapshot: Snapshot, first: date | None, last: date, customers: pl.Series | None = None
) -> pl.DataFrame:
    """The products that fall due on these days, for some customers' ids or for all. No `first` takes in the overdue.

    `customer_id, product_id, product_name, last_ordered_on, quantity, due_on, chance, parent_id`, by customer
    and date. `product_id` is a variant that is in stock and may be sent to the customer.
    """
    service = service_of(snapshot)
    model = snapshot.cached("due model", lambda: _stored_model(service))
    ids_of = snapshot.posted.customers.of_keys
    if customers is None:
        posted = pl.Series(list(service.overlay.changed_customers()), dtype=pl.String)
        customers = ids_of(pl.concat([snapshot.portraits["customer_id"], posted])).unique()
    people = pl.DataFrame({"customer_id": customers, "id": ids_of(customers)})
    if not model.cycles.is_consumable.any():
        people = people.clear()
    people = people.with_columns(shard=shard_hash(people["id"]) % snapshot.info.history.shards)
    shards = people.partition_by("shard") or [people]
    until = as_day(datetime.combine(last, time.max))

    def work(shard: int) -> pl.DataFrame:
        return _due_table(service, model, shards[shard], until)

    parts = snapshot.engine.map(work, len(shards), "Finding due dates") if shards[1:] else [work(0)]
    found = pl.concat(parts).filter(pl.col("due_on").is_between(first or date.min, last))
    return found.sort("customer_id", "due_on", "product_id")


def _due_table(
    service: RecommendationService, model: DueModel, people: pl.DataFrame, until: float
) -> pl.DataFrame:
    parts = []
    for histories, buyers, rows in service.histories_of(people["id"]):
        found = falling_due(model, histories, buyers, service.stats.now, until)
        variants = _offered_variants(service, histories, buyers, found)
        found = Due._make(column[variants >= 0] for column in found)
        ids, names, parents = service.shown[variants[variants >= 0]]
        table = pl.DataFrame([people["customer_id"].gather(rows[found.row]), ids, names]).with_columns(
            last_ordered_on=_dates(found.last_day),
            quantity=found.quantity.round(4),
            due_on=_dates(found.due_day),
            chance=found.chance.round(4),
            parent_id=parents,
        )
        parts.append(table)
    return pl.concat(parts)


def _offered_variants(
    service: RecommendationService, histories: Histories, buyers: Ints, found: Due
) -> Products:
    """For each item, the variant that a list in an email would offer, or -1 if none suits."""
    chooser = service.snapshot.cached("variant chooser", lambda: VariantChooser(service.stats))
    buyer, variants = buyers[found.row], np.full(len(found.row), -1, np.int32)
    countries, spans = histories.countries[buyer], np.array(histories.spans[buyers])
    for country in np.unique(countries).tolist():
        allowed = service.offered_variants(country_of(country), EMAIL)
        at = np.flatnonzero(
            (countries == country) & service.eligibility.products_with(allowed)[found.product]
        )
        choice = chooser.choose(found.row[at], found.product[at], histories.variants, spans, allowed)
        variants[at] = np.where(choice.suits, choice.variant, -1)
    return variants


def _stored_model(service: RecommendationService) -> DueModel:
    """Fitted when it is first needed, so that no build waits for it, and then kept as a table of one row."""
    snapshot, training = service.snapshot, service.training

    def fit() -> pl.DataFrame:
        model = snapshot.engine.on_a_worker(
            lambda: fit_due_model(sample_buyers(training.shards), training.stats)
        )
        return pl.DataFrame({name: np.array([value]) for name, value in flattened(model, "due").items()})

    assert snapshot.info.signals is not None
    table = snapshot.stored(snapshot.info.signals, "due model", fit)
    return restored(DueModel, {column.name: column.to_numpy()[0] for column in table}, "due")


def _dates(days: Doubles) -> pl.Series:
    return pl.Series(np.floor(days + 1e-9).astype(np.int32)).cast(pl.Date)
