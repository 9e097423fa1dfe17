"""The shop's one contact policy. Every mailing, an export or a campaign's run, chooses its recipients here.

An address is drawn once, by the first mailing with a hold-out that reaches it, and has that side in every
mailing. Of customers who share an email, the largest spender is mailed. One audience's exports of one day
count as one mailing. A shop that knows no email at all goes by id.
"""

import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, time, timedelta
from functools import cached_property

import polars as pl
from pydantic import BaseModel

from regulars.audiences.holdout import draw_controls
from regulars.errors import RegularsError
from regulars.identity.consent import ADDRESS, DECLINED, HAS_RELAY_ADDRESS, HAS_VALID_ADDRESS
from regulars.messages import Option
from regulars.pipeline.snapshot import Snapshot
from regulars.store.database.manifest import Manifest
from regulars.store.database.marketing.audiences import AudienceStore, DefinitionTable
from regulars.store.database.marketing.campaigns import CampaignStates
from regulars.store.database.marketing.deliveries import Deliveries
from regulars.store.database.marketing.mailings import Mailings

HOLDOUT_DAYS = 90  # for which a hold-out runs on after its latest mailing, unless its campaign is still on
# Why a member is not mailed, and the words for it after a count.
REASONS = {
    "declined": "declined marketing",
    "relay_address": "have a marketplace's relay address",
    "no_email": "have no valid email",
    "just_ordered": "have just ordered",
    "same_address": "share an address with another",
    "already_chosen": "had this campaign already",
    "not_subscribed": "are not subscribed in the mailer",
    "no_product": "have no product that can be offered",
    "unlikely": "are not among the likeliest buyers",
    "higher_priority": "go to a campaign of higher priority",
    "recently_mailed": "were in a recent mailing",
    "held_out_earlier": "are held out of an earlier mailing",
    "held_out": "are held out",
}
IS_FREE = pl.col("left_out").is_null()
_CUSTOMER, _PERSON, _HELD = pl.col("customer_id"), pl.col("person"), pl.col("held_out")
_MOST_DAYS = 365
_COLUMNS = (
    *("customer_id", "email", "customer_name", "country", "segment", "accepts_marketing", "monetary"),
    *("recency", "first_order_at", "last_order_at"),
    *("p_order_next_90d", "expected_spend_365d", "churn_risk", "next_order_on"),
)


class ContactPolicy(BaseModel):
    gap_days: int = 7  # between two mailings to one address
    after_order_days: int = 3  # without mail

    def __str__(self) -> str:
        return (
            f"Days between mailings: at least {self.gap_days}. "
            f"Days without mail after an order: {self.after_order_days}."
        )


def contact_policy(manifest: Manifest, changes: Mapping[str, object]) -> ContactPolicy:
    """The policy, after saving any changes."""
    store = AudienceStore(manifest)
    for name, days in changes.items():
        if days not in range(_MOST_DAYS + 1):
            raise RegularsError("Give ", Option(name), f" a number of days from 0 to {_MOST_DAYS}.")
    policy = ContactPolicy.model_validate({**store.definitions("contact_policy").get("shop", {}), **changes})
    if changes:
        store.define("contact_policy", "shop", policy.model_dump())
    return policy


def utc_now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def leave_out(members: pl.DataFrame, reason: str, flag: pl.Expr | pl.Series | bool) -> pl.DataFrame:
    """A member keeps the first reason that applies."""
    return members.with_columns(left_out=pl.when(IS_FREE & flag).then(pl.lit(reason)).otherwise("left_out"))


def count_reasons(members: pl.DataFrame) -> dict[str, int]:
    counts = dict(members["left_out"].value_counts().rows())
    return {reason: counts[reason] for reason in REASONS if reason in counts}


def describe_reasons(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {REASONS[reason]}" for reason, count in counts.items())


class ConcurrentChangeError(Exception):
    """A recipient declined, or another mailing was recorded, while this one was being prepared."""


class Contacts:
    """The shop's customers and mailings as they stand now. A `person` is an address, or else an id."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.store = snapshot, Mailings(snapshot.folder.manifest)
        self.settings, self.policy = snapshot.folder.settings(), contact_policy(snapshot.folder.manifest, {})
        self.utc = utc_now()
        self.now = self.settings.clock_at_utc(self.utc)
        self._recorded = self.store.all()
        times = [self.settings.clock_at_utc(at) for at in self._recorded["at"]]
        local = self._recorded.with_columns(at=pl.Series(times, dtype=self._recorded["at"].dtype))
        self.mailings = local.filter(pl.col("withdrawn_at").is_null())  # dated on the shop's clock

    @cached_property
    def people(self) -> pl.DataFrame:
        """The portraits with their `person`, and when that person `last_ordered`, under any id or in a posting."""
        portraits = self.snapshot.portraits
        people = portraits.select(name for name in _COLUMNS if name in portraits)
        people = people.with_columns(email=ADDRESS, person=ADDRESS.fill_null(_CUSTOMER))
        self.snapshot.customers()  # takes in the latest postings
        posted = self.snapshot.posted.recent.drop_nulls("key")
        orders = pl.concat(
            [
                people.select("person", ordered_at="last_order_at"),
                posted.select(self._persons_among(people, posted["key"]), "ordered_at"),
                posted.select(person="email", ordered_at="ordered_at"),
            ]
        )
        latest = orders.group_by("person").agg(last_ordered=pl.max("ordered_at"))
        return people.join(latest, on="person", how="left", maintain_order="left")

    @cached_property
    def knows_emails(self) -> bool:
        return bool(self.people.select(HAS_VALID_ADDRESS.any()).item())

    def persons(self, ids: pl.Series) -> pl.Series:
        """Today's `person` of ids that were recorded earlier."""
        return self._persons_among(self.people, ids)

    def recipients(self, mailings: pl.DataFrame, *, with_products: bool = False) -> pl.DataFrame:
        """Those of some of the `mailings`, with the controls. Each row has its `person`, and the time `at`."""
        rows = self.store.recipients(mailings["export"].to_list(), with_products=with_products)
        rows = rows.join(mailings.select("export", "at"), on="export", maintain_order="left")
        return rows.with_columns(self.persons(rows["customer_id"]))

    def reachable(self, flags: pl.Series, *, is_about_recency: bool) -> pl.DataFrame:
        """The flagged `people`, the largest spender first. `left_out` says why no mailing may go to one."""
        members = self.people.filter(flags).sort("monetary", "customer_id", descending=[True, False])
        members = members.with_columns(left_out=pl.lit(None, pl.String))
        members = leave_out(members, "declined", DECLINED)
        members = leave_out(members, "relay_address", HAS_RELAY_ADDRESS)
        members = leave_out(members, "no_email", ~HAS_VALID_ADDRESS & self.knows_emails)
        last = pl.col("last_ordered")
        if days := self.policy.after_order_days:
            members = leave_out(members, "just_ordered", last > self.now - timedelta(days=days))
        if is_about_recency:  # a later order, posted or under another id, belies what they were chosen for
            members = leave_out(members, "just_ordered", last > pl.max("last_order_at").over("person"))
        return leave_out(members, "same_address", ~pl.when(IS_FREE).then(_PERSON).is_first_distinct())

    def within_gap(self) -> pl.Expr:
        """True of the `mailings` that are too recent for another. Days are the calendar's, so a weekly one fits.

        A run that was delivered late counts from then, for its controls too.
        """
        first = datetime.combine(self.now.date() - timedelta(days=self.policy.gap_days - 1), time.min)
        sent = Deliveries(self.snapshot.folder.manifest).last_joins()
        late = [run for run, at in sent.items() if first <= self.settings.clock_at_utc(at) <= self.now]
        return (pl.col("at") >= first) | pl.col("export").is_in(late)

    def with_sides(
        self, members: pl.DataFrame, recent: pl.Expr, own: pl.Expr, share: float, seed: int
    ) -> pl.DataFrame:
        """Leaves out who was in the `recent` mailings, and the controls. `own` picks this list's mailings.

        Adds `held_out, chance` and `is_recorded`. A control is recorded as if mailed, and then waits out the gap
        too, so that both sides enter the next mailing alike.
        """
        lately = self.recipients(self.mailings.filter(recent))
        members = leave_out(members, "recently_mailed", is_among(lately.filter(~_HELD)))
        members = leave_out(members, "held_out_earlier", is_among(lately))
        running = self._running_holdouts()
        drawn = self.recipients(running).drop_nulls("chance")
        sides = drawn.sort(~_HELD, "export").unique("person", keep="first")
        members = members.join(
            sides.select("person", "held_out", "chance"), on="person", how="left", maintain_order="left"
        )
        if share:
            # Hold-outs from before there was one draw may disagree. Such a person is not mailed, and changes no side.
            ours = drawn.filter(~_HELD, pl.col("export").is_in(running.filter(own)["export"].implode()))
            members = leave_out(members, "held_out_earlier", _HELD & is_among(ours))
            new = members.filter(IS_FREE, _HELD.is_null()).select("person")
            controls = new.filter(draw_controls(new["person"], share, seed))
            members = members.with_columns(
                _HELD.fill_null(is_among(controls)), pl.col("chance").fill_null(share)
            )
        else:
            members = members.with_columns(_HELD.fill_null(False), chance=pl.lit(None, pl.Float64))
        members = members.with_columns(is_recorded=IS_FREE)
        return leave_out(members, "held_out" if share else "held_out_earlier", _HELD)

    @contextmanager
    def recording(self, recipients: pl.Series) -> Iterator[sqlite3.Connection]:
        """No other mailing, no answer on marketing and no `forget` can come between the checks and the block's end."""
        with self.snapshot.folder.manifest.unchanging(self.snapshot.entry) as database:
            declined = self.snapshot.portraits.select(_CUSTOMER.filter(DECLINED)).to_series()
            if recipients.is_in(declined.implode()).any() or not self.store.all().equals(self._recorded):
                raise ConcurrentChangeError
            yield database

    def _running_holdouts(self) -> pl.DataFrame:
        """Their mailings. One ends at once when its share is set to 0."""
        store, name = AudienceStore(self.snapshot.folder.manifest), pl.col("name")

        def ended(table: DefinitionTable) -> Collection[str]:
            return [key for key, saved in store.definitions(table).items() if saved.get("holdout") == 0]

        has_ended = (
            pl.when("is_campaign")
            .then(name.is_in(ended("campaigns")))
            .otherwise(name.is_in(ended("audiences")))
        )
        is_running = pl.max("at").over("name", "is_campaign") > self.now - timedelta(days=HOLDOUT_DAYS)
        states = CampaignStates(self.snapshot.folder.manifest).all()
        is_running |= pl.col("is_campaign") & name.is_in(
            [key for key, state in states.items() if state.is_on]
        )
        return self.mailings.filter(pl.col("holdout") > 0).filter(is_running, ~has_ended)

    def _persons_among(self, people: pl.DataFrame, ids: pl.Series) -> pl.Series:
        if ids.is_empty():
            return pl.Series("person", dtype=pl.String)
        found = ids.cast(pl.String).to_frame("recorded").unique()
        is_known = found["recorded"].is_in(people["customer_id"].implode())
        others = found["recorded"].filter(~is_known)
        others = self.snapshot.ids_of(others) if len(others) else others
        found = pl.concat(
            [
                found.filter(is_known).with_columns(customer_id="recorded"),
                found.filter(~is_known).with_columns(customer_id=others),
            ]
        )
        known = people.select("customer_id", "person")
        if len(others):  # whoever has returned everything has an address but no portrait
            wanted = _CUSTOMER.cast(pl.String).is_in(others.implode())
            rest = pl.concat(self.snapshot.history.map(lambda shard: shard.people.filter(wanted)))
            rest = rest.cast({"customer_id": pl.String}).select("customer_id", person=ADDRESS)
            known = pl.concat([known, rest]).unique("customer_id", keep="first")
        found = found.join(known, on="customer_id", how="left").with_columns(_PERSON.fill_null(_CUSTOMER))
        recorded = ids.cast(pl.String).to_frame("recorded")
        return recorded.join(found, on="recorded", how="left", maintain_order="left")["person"]


def is_among(rows: pl.DataFrame) -> pl.Expr:
    return _PERSON.is_in(rows["person"].implode())
