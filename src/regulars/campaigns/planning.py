"""Whom a campaign's run would mail, with what, and whether it must wait for a yes. Nothing is recorded."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from math import ceil

import polars as pl

from regulars.audiences.content import DUE, offers, with_offers
from regulars.audiences.policy import IS_FREE, Contacts, is_among, leave_out
from regulars.audiences.reordering import due_period, reminders
from regulars.audiences.selection import library_of, members
from regulars.campaigns.definitions import Campaign, all_campaigns, check_campaign
from regulars.campaigns.delivery import non_subscribers
from regulars.campaigns.schedule import next_run
from regulars.connectors.connections import connected
from regulars.connectors.kinds import all_kinds
from regulars.errors import RegularsError
from regulars.store.database.connections import Connections
from regulars.store.database.marketing.campaigns import CampaignStates

_LIKELIEST_SHARE = 0.2
_STALE_DAYS = 3  # beyond those that often pass without an order
_LONGEST_WITHOUT_SUCCESS = 86_400  # seconds
_LARGER_FACTOR, _LARGER_COUNT = 3, 50
_REMINDER_DAYS = 730  # for which a reminder is remembered
_CUSTOMER = pl.col("customer_id")


@dataclass(frozen=True)
class Choice:
    """`members` is the whole audience. `offered` is known already where the products decided who is chosen."""

    members: pl.DataFrame
    offered: pl.DataFrame | None = None


def runs_of(name: str) -> pl.Expr:
    return pl.col("is_campaign") & (pl.col("name") == name)


def audience_of(contacts: Contacts, campaign: Campaign) -> pl.DataFrame:
    snapshot = contacts.snapshot
    check_campaign(snapshot, campaign)
    is_about_recency = library_of(snapshot).is_about_recency(_condition(contacts, campaign))
    flags = members(snapshot, None, campaign.audience or None)
    return contacts.reachable(flags, is_about_recency=is_about_recency)


def launch_size(campaign: Campaign, audience: pl.DataFrame) -> int:
    return campaign.size or ceil(_LIKELIEST_SHARE * audience["left_out"].null_count())


def choose(contacts: Contacts, name: str, campaign: Campaign) -> Choice:
    """Every member, with the reason if they are `left_out`, and their side of the hold-out."""
    choice = _candidates(contacts, name, campaign)
    chosen = choice.members
    for other, rival in _rivals(contacts, campaign).items():
        if chosen["left_out"].has_nulls():
            try:
                claimed = _candidates(contacts, other, rival).members.filter(IS_FREE)
            except RegularsError:  # a campaign that cannot run claims nobody
                continue
            chosen = leave_out(chosen, "higher_priority", is_among(claimed))
    chosen = contacts.with_sides(chosen, contacts.within_gap(), runs_of(name), campaign.holdout, 0)
    return Choice(chosen, choice.offered)


def with_products(contacts: Contacts, campaign: Campaign, choice: Choice) -> pl.DataFrame:
    """The members with their `product_ids`."""
    offered = choice.offered
    if offered is None:
        mailed = choice.members.filter(IS_FREE)["customer_id"]
        offered = offers(contacts.snapshot, mailed, campaign.products, campaign.goal)
    return with_offers(choice.members, offered)


def stale_data(contacts: Contacts) -> str | None:
    """A store that was synced lately may just have had no orders."""
    history, folder, kinds = contacts.snapshot.info.history, contacts.snapshot.folder, all_kinds()
    stores = [found for name, found in connected(folder).items() if name in kinds and kinds[name].sync]
    risk = "so a run may mail someone who has ordered or unsubscribed since."
    if Connections(folder.manifest).is_history_partial(folder.imports()):
        return f"The first sync with your store has not finished, {risk}"
    for store in stores:
        # A sync that is killed leaves no error.
        if store.error or (store.started_at or 0) - (store.succeeded_at or 0) > _LONGEST_WITHOUT_SUCCESS:
            return f"The last sync with {kinds[store.kind].title} did not succeed, {risk}"
    synced = [
        contacts.settings.clock_at_utc(datetime.fromtimestamp(store.succeeded_at, UTC))
        for store in stores
        if store.succeeded_at
    ]
    known_until = max([history.now, *synced])
    if (days := (contacts.now - known_until).days) <= _STALE_DAYS + history.quiet_days:
        return None
    return (
        f"The shop's orders end on {known_until:%Y-%m-%d}, {days:,} days ago, "
        "so a run may mail someone who has ordered since. Bring newer orders first, if there are any."
    )


def unread_unsubscribes(contacts: Contacts, unreached: Iterable[str]) -> str | None:
    """A no in any mailer counts for every campaign, so the others outlast only a short outage."""
    for name in unreached:
        read_at = Connections(contacts.snapshot.folder.manifest).unsubscribes_read_at(name)
        if time.time() - (read_at or 0) > _LONGEST_WITHOUT_SUCCESS:
            return (
                f"{all_kinds()[name].title} cannot be reached, and its unsubscribes were not read in the last day, "
                "so a run may mail someone who has unsubscribed there."
            )
    return None


def sudden_growth(contacts: Contacts, name: str, choice: Choice) -> str | None:
    runs = contacts.mailings.filter(runs_of(name))["export"]
    if runs.is_empty():
        return None
    last = int((~contacts.store.recipients([runs[-1]])["held_out"]).sum())
    size = choice.members["left_out"].null_count()
    if size <= max(_LARGER_FACTOR * last, last + _LARGER_COUNT):
        return None
    return f"This run would mail {size:,} customers, and the last one mailed {last:,}."


def _condition(contacts: Contacts, campaign: Campaign) -> str | None:
    return library_of(contacts.snapshot).audience(campaign.audience).expression if campaign.audience else None


def _rivals(contacts: Contacts, campaign: Campaign) -> dict[str, Campaign]:
    """The campaigns of higher priority whose next run a mail of today would keep from its customers."""
    manifest, rivals = contacts.snapshot.folder.manifest, {}
    campaigns, today = all_campaigns(manifest), contacts.now.date()
    for name, state in CampaignStates(manifest).all().items():
        can_run = state.is_on and not (state.waiting or state.problem)
        if can_run and campaigns[name].priority > campaign.priority:
            due = next_run(campaigns[name], state, contacts.settings)
            if due and max((due.date() - today).days, 0) < contacts.policy.gap_days:
                rivals[name] = campaigns[name]
    return rivals


def _candidates(contacts: Contacts, name: str, campaign: Campaign) -> Choice:
    """Whom the campaign wants, whatever other mailings there are."""
    audience, runs = audience_of(contacts, campaign), contacts.mailings.filter(runs_of(name))
    lately = runs.filter(pl.col("at").dt.date() > contacts.now.date() - timedelta(days=campaign.repeat_days))
    if campaign.offer:
        return _likeliest_buyers(contacts, campaign, audience, lately)
    audience = leave_out(audience, "already_chosen", is_among(contacts.recipients(lately)))
    audience = _only_subscribers(contacts, campaign, audience)
    if campaign.goal == DUE:
        remembered = runs.filter(pl.col("at") > contacts.now - timedelta(days=_REMINDER_DAYS))
        return _due_customers(
            contacts, campaign, audience, contacts.recipients(remembered, with_products=True)
        )
    return Choice(audience)


def _only_subscribers(contacts: Contacts, campaign: Campaign, audience: pl.DataFrame) -> pl.DataFrame:
    """This comes before the hold-out is drawn, so that the controls could have been mailed too."""
    emails = non_subscribers(contacts.snapshot.folder, campaign.destination, audience.filter(IS_FREE))
    return leave_out(audience, "not_subscribed", pl.col("email").str.to_lowercase().is_in(emails))


def _likeliest_buyers(
    contacts: Contacts, campaign: Campaign, audience: pl.DataFrame, runs: pl.DataFrame
) -> Choice:
    """Later runs only fill the places of those whom the contact policy kept back. Other products start afresh."""
    from regulars.serving.service import service_of

    earlier = contacts.recipients(runs.filter(request=offer_key(campaign)))
    places = launch_size(campaign, audience) - earlier.height
    audience = leave_out(audience, "already_chosen", is_among(earlier))
    if places <= 0:
        return Choice(leave_out(audience, "unlikely", True))
    audience = _only_subscribers(contacts, campaign, audience)
    free = audience.filter(IS_FREE)["customer_id"]
    offered = offers(contacts.snapshot, free, campaign.products, campaign.goal, only=campaign.offer)
    best = service_of(contacts.snapshot).likeliest_first(offered) if offered.height else offered
    likeliest = best["customer_id"].head(places)
    audience = leave_out(audience, "no_product", ~_CUSTOMER.is_in(best["customer_id"].implode()))
    return Choice(leave_out(audience, "unlikely", ~_CUSTOMER.is_in(likeliest.implode())), offered)


def offer_key(campaign: Campaign) -> str:
    return "\n".join(sorted(campaign.offer))


def _due_customers(
    contacts: Contacts, campaign: Campaign, audience: pl.DataFrame, earlier: pl.DataFrame
) -> Choice:
    """One reminder for each purchase of a product. Where no product is named, one for each order."""
    snapshot = contacts.snapshot
    if not (snapshot.recommends and campaign.products):
        since = earlier.join(audience, on="person").filter(pl.col("at") > pl.col("last_ordered"))
        return Choice(leave_out(audience, "already_chosen", is_among(since)))
    free = audience.filter(IS_FREE).select("customer_id", "person")
    due = reminders(snapshot, due_period(_condition(contacts, campaign)) or (), free["customer_id"])
    parents = snapshot.history.products.variants.select(pl.col("product_id", "parent_id").cast(pl.String))
    reminded = (
        earlier.explode("product_ids", empty_as_null=False)
        .join(parents, left_on="product_ids", right_on="product_id")
        .group_by("person", "parent_id")
        .agg(reminded_on=pl.max("at").dt.date())
    )
    fresh = (
        due.join(free, on="customer_id", maintain_order="left")
        .join(reminded, on=["person", "parent_id"], how="left", maintain_order="left")
        .remove(pl.col("reminded_on") > pl.col("last_ordered_on"))
        .filter(pl.int_range(pl.len()).over("customer_id") < campaign.products)
    )
    audience = leave_out(audience, "no_product", ~_CUSTOMER.is_in(due["customer_id"].implode()))
    return Choice(
        leave_out(audience, "already_chosen", ~_CUSTOMER.is_in(fresh["customer_id"].implode())), fresh
    )
