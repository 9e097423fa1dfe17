"""Runs campaigns, and keeps their lists at the destinations up to date."""

import logging
import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache
from typing import Any

import polars as pl

from regulars.audiences import policy
from regulars.audiences.content import with_content
from regulars.audiences.names import plain_name
from regulars.audiences.policy import ConcurrentChangeError, Contacts, count_reasons, describe_reasons
from regulars.campaigns import planning
from regulars.campaigns.definitions import (
    Campaign,
    all_campaigns,
    find_campaign,
    require_whole_links,
    save_campaign,
)
from regulars.campaigns.delivery import MEMBERS, Sent, read_unsubscribes, require_destination, send, stage
from regulars.campaigns.delivery.erasure import retry_removals
from regulars.campaigns.delivery.files import FILE, file_of
from regulars.campaigns.schedule import next_run
from regulars.errors import RegularsError
from regulars.identity.consent import DECLINED
from regulars.messages import Action, Hint, Message, NoInterface
from regulars.pipeline.snapshot import Snapshot
from regulars.store.database.marketing.audiences import AudienceStore
from regulars.store.database.marketing.campaigns import CampaignStates
from regulars.store.database.marketing.deliveries import JOIN, SENT, Deliveries
from regulars.store.database.marketing.mailings import MailingRecord, Mailings, record_mailing
from regulars.store.folder import ShopFolder

log = logging.getLogger("regulars")

LISTED_DAYS = 14  # for which a recipient stays on the list, so that a flow of several mails can finish


@dataclass
class Run:
    """What came of running a campaign. One that is `waiting` or has a `problem` has mailed nobody."""

    campaign: str
    number: int | None = None  # None if it chose nobody
    mailed: int = 0
    left_out: dict[str, int] = field(default_factory=dict)
    waiting: str | None = None
    problem: Message | None = None
    sent: Sent = field(default_factory=Sent)
    file: str | None = None

    @property
    def message(self) -> Message:
        if self.problem:
            return Message(f"{self.campaign} did not run. ", self.problem)
        if self.waiting:
            yes = Hint(" To go ahead: ", Action("run_campaign", self.campaign, yes=True), ".")
            return Message(f"{self.campaign} waits for a yes. {self.waiting}", yes)
        left_out = f"; {describe_reasons(self.left_out)}" if self.left_out else ""
        run = f"Run {self.number} of {self.campaign}" if self.number else self.campaign
        return Message(f"{run} chose {self.mailed:,} customers{left_out}. {self.sent}")

    def __str__(self) -> str:
        return self.message


def run_campaign(snapshot: Snapshot, typed: str, *, yes: bool, seconds: float = math.inf) -> Run:
    """Runs one now, whatever its schedule. What is not sent after `seconds` is left to `run_due`."""
    folder = snapshot.folder
    name, campaign = find_campaign(folder.manifest, typed)
    _require_on(CampaignStates(folder.manifest), name, campaign)
    run = prepare_run(snapshot, name, campaign, read_unsubscribes(folder), yes=yes)
    if not run.number:  # an interrupted run may have recorded recipients who are not on the list yet
        update_list(Contacts(snapshot), name, campaign)
    run.sent = _send(folder, name, seconds)
    return run


def run_due(current: Callable[[], Snapshot], folder: ShopFolder, *, seconds: float = math.inf) -> list[Run]:
    """Runs those whose time has come, the highest priority first. Also sends leaves, and retries what failed."""
    states, campaigns = CampaignStates(folder.manifest), all_campaigns(folder.database())
    retry_removals(folder)
    # They are read even if nothing is due: exports need them too, and an outage may begin.
    unreached = read_unsubscribes(folder)
    runs: dict[str, Run] = {}
    for name, campaign in sorted(campaigns.items(), key=lambda item: -item[1].priority):
        settings = folder.settings()
        due = next_run(campaign, states.of(name), settings)
        if due and due <= settings.clock_at_utc(policy.utc_now()):
            try:
                runs[name] = prepare_run(current(), name, campaign, unreached, yes=False)
            except RegularsError as error:
                runs[name] = Run(campaign.name, problem=error.message)
                states.record_halt(name, problem=NoInterface().render(error))
    contacts = cache(lambda: Contacts(current()))
    for name, state in states.all().items():
        if state.is_on:
            update_list(contacts(), name, campaigns[name])
        else:
            stage(folder, name, campaigns[name].destination, MEMBERS.to_frame())
    deadline = time.monotonic() + seconds
    for name, run in runs.items():
        if run.number:
            run.sent = _send(folder, name, deadline - time.monotonic())
    for problem in _send(folder, None, deadline - time.monotonic()).problems:
        log.warning(problem)
    return list(runs.values())


def prepare_run(
    snapshot: Snapshot, name: str, campaign: Campaign, unreached: Mapping[str, RegularsError], *, yes: bool
) -> Run:
    """Chooses and records the recipients, and stages their deliveries. `unreached` are the mailers that are down."""
    folder, states = snapshot.folder, CampaignStates(snapshot.folder.manifest)
    require_destination(folder, campaign.destination)
    require_whole_links(snapshot, campaign)
    if campaign.destination in unreached:
        raise unreached[campaign.destination]
    while True:  # until no other mailing or answer comes between choosing and recording
        contacts, number = Contacts(snapshot), None
        waiting = planning.stale_data(contacts) or planning.unread_unsubscribes(contacts, unreached)
        if waiting and not yes:
            break
        choice = planning.choose(contacts, name, campaign)
        if not yes and (waiting := planning.sudden_growth(contacts, name, choice)):
            break
        chosen = planning.with_products(contacts, campaign, choice)
        recorded, mailed = chosen.filter("is_recorded"), chosen.filter(policy.IS_FREE)["customer_id"]
        record = MailingRecord(
            name,
            contacts.utc,
            snapshot.info.history.now,
            campaign.holdout,
            campaign.products * snapshot.recommends,
            is_campaign=True,
            request=planning.offer_key(campaign),
        )
        with suppress(ConcurrentChangeError):
            with contacts.recording(mailed) as database:
                _require_on(states, name, campaign)
                number = record_mailing(database, record, recorded) if recorded.height else None
            states.record_run(name, contacts.utc)
            if number:
                Deliveries(folder.manifest).prune()
                update_list(Contacts(snapshot), name, campaign)
            file = str(file_of(folder, name)) if number and campaign.destination == FILE else None
            return Run(campaign.name, number, len(mailed), count_reasons(chosen), file=file)
    states.record_halt(name, waiting=waiting)
    return Run(campaign.name, waiting=waiting)


def update_list(contacts: Contacts, name: str, campaign: Campaign) -> None:
    """The list has the recent runs' recipients, until they order, decline, or get another mailing."""
    snapshot, runs = contacts.snapshot, contacts.mailings.filter(planning.runs_of(name))
    # A file is carried over by hand, so an earlier run's recipients in it would be mailed twice.
    runs = runs.tail(1) if campaign.destination == FILE else runs
    runs = runs.filter(pl.col("at") > contacts.now - timedelta(days=LISTED_DAYS))
    listed = contacts.store.listed(name)
    rows = contacts.recipients(runs, with_products=True).join(
        listed, on=["export", "customer_id"], how="semi"
    )
    later = contacts.recipients(contacts.mailings.filter(pl.col("export") > pl.lit(rows["export"]).min()))
    latest = later.group_by("person").agg(latest=pl.max("export"))
    stays = (
        rows.select("export", "at", "product_ids", recorded="customer_id")
        .with_columns(customer_id=snapshot.ids_of(rows["customer_id"]))
        .join(contacts.people, on="customer_id", maintain_order="left")
        .join(latest, on="person", how="left", maintain_order="left")
        .filter(~DECLINED, ~_has_ordered_since(contacts))
        .remove(pl.col("latest") > pl.col("export"))
    )
    keys = stays.select("export", customer_id="recorded")
    contacts.store.unlist(listed.join(keys, on=keys.columns, how="anti"))
    members = with_content(stays.unique("person", keep="last", maintain_order=True), snapshot)
    stage(snapshot.folder, name, campaign.destination, members.with_columns(run="export").select(*MEMBERS))


def set_campaign(
    snapshot: Snapshot, typed: str, changes: Mapping[str, Any], *, like: str | None, on: bool | None
) -> None:
    """Saves it, and switches it on or pauses it."""
    save_campaign(snapshot, typed, changes, like=like, to_run=bool(on))
    if on:
        CampaignStates(snapshot.folder.manifest).switch(plain_name(typed), policy.utc_now(), on=True)
    elif on is not None:
        pause_campaign(snapshot.folder, typed)


def pause_campaign(folder: ShopFolder, typed: str, *, seconds: float = math.inf) -> Sent:
    """Its list is emptied, so that no flow goes on."""
    name, campaign = find_campaign(folder.database(), typed)
    switch_off(folder, name)
    stage(folder, name, campaign.destination, MEMBERS.to_frame())
    return _send(folder, name, seconds)


def pause_without_sending(folder: ShopFolder) -> list[str]:
    """For a copy of a shop, whose original may have sent what was pending. Gives the campaigns that were on."""
    store, campaigns = Deliveries(folder.manifest), all_campaigns(folder.manifest)
    states = CampaignStates(folder.manifest).all()
    store.skip_numbers()
    for name in {*states, *store.campaigns()}:
        store.record_adding(store.latest(name).filter(action=JOIN, is_final=0).remove(state=SENT)["number"])
        switch_off(folder, name)
        stage(folder, name, FILE, MEMBERS.to_frame())
    return [campaigns[name].name for name, state in states.items() if state.is_on]


def switch_off(folder: ShopFolder, name: str) -> None:
    """Its members leave at the next staging, even if it is on again by then."""
    states, store = CampaignStates(folder.manifest), Mailings(folder.manifest)
    if states.of(name).is_on:
        states.switch(name, policy.utc_now(), on=False)
    store.unlist(store.listed(name))


def remove_campaign(folder: ShopFolder, typed: str, *, seconds: float = math.inf) -> None:
    """Pauses it, and removes its definition or resets a ready-made one. Its runs stay on record."""
    name, _ = find_campaign(folder.database(), typed)
    sent = pause_campaign(folder, name, seconds=seconds)
    if sent.problems:
        raise RegularsError("It is paused, but its list could not be emptied. ", sent.problems[0])
    if sent.is_cut_short:
        raise RegularsError("It is paused, and its list is still being emptied. Remove it when that is done.")
    CampaignStates(folder.manifest).remove(name)
    AudienceStore(folder.manifest).remove("campaigns", name)


def _send(folder: ShopFolder, name: str | None, seconds: float) -> Sent:
    """A server goes on with the rest as soon as other jobs have had their turn."""
    sent = send(folder, name, seconds=seconds)
    if sent.is_cut_short:
        CampaignStates(folder.manifest).clear_check()
    return sent


def _has_ordered_since(contacts: Contacts) -> pl.Expr:
    """Also true of an order that was placed shortly before the run, and came to light after it."""
    return pl.col("last_ordered") > pl.col("at") - timedelta(days=contacts.policy.after_order_days)


def _require_on(states: CampaignStates, name: str, campaign: Campaign) -> None:
    if not states.of(name).is_on:
        raise RegularsError(
            f"{campaign.name} sends nothing until it is switched on",
            Hint(": ", Action("set_campaign", name, on=True)),
            ".",
        )
