"""What users are shown of campaigns: their list, a preview, and one campaign's runs and result."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from regulars.audiences.content import with_content
from regulars.audiences.policy import IS_FREE, REASONS, Contacts, count_reasons, describe_reasons
from regulars.campaigns import planning
from regulars.campaigns.definitions import Campaign, all_campaigns, check_campaign, find_campaign
from regulars.campaigns.delivery import MEMBERS, deliveries
from regulars.campaigns.duration import time_to_result
from regulars.campaigns.results import Result, Results
from regulars.campaigns.schedule import next_run
from regulars.errors import RegularsError
from regulars.messages import NoInterface
from regulars.pipeline.snapshot import Snapshot
from regulars.schema import TIME
from regulars.store.database.marketing.campaigns import CampaignState, CampaignStates


@dataclass(frozen=True)
class CampaignPreview:
    """`table` has a row for each recipient, as the destination would get it. `left_out` has all the others."""

    name: str
    table: pl.DataFrame
    left_out: pl.DataFrame  # `customer_id, email, reason`
    counts: dict[str, int]
    waiting: str | None
    time_to_result: str

    def __str__(self) -> str:
        members = self.table.height + self.left_out.height
        reasons = f"; {describe_reasons(self.counts)}" if self.counts else ""
        waiting = [f"It would wait for a yes. {self.waiting}"] if self.waiting else []
        summary = f"{self.name} would mail {self.table.height:,} of {members:,} customers{reasons}."
        return "\n".join([summary, *waiting, self.time_to_result])

    def listing(self) -> pl.DataFrame:
        """Every member in one flat table, the recipients first."""
        names = pl.col("products").list.eval(pl.element().struct["name"])
        return pl.concat(
            [self.table.with_columns(names), self.left_out.rename({"reason": "left_out"})], how="diagonal"
        )


@dataclass(frozen=True)
class CampaignReport:
    key: str
    campaign: Campaign
    state: str  # off, on, waiting, failing or paused
    note: str | None  # why it waits, or cannot run
    next_run: datetime | None
    runs: pl.DataFrame
    deliveries: pl.DataFrame
    result: Result
    verdict: str
    time_to_result: str | None

    def __str__(self) -> str:
        when = f" Next run: {self.next_run:%Y-%m-%d %H:%M}." if self.next_run and not self.note else ""
        states = self.deliveries["state"].value_counts().sort("state").rows()
        lines = [
            f"{self.campaign.name} is {self.state}.{when}",
            self.note,
            self.verdict,
            self.time_to_result,
            f"Deliveries: {', '.join(f'{count:,} {state}' for state, count in states)}." if states else None,
        ]
        return "\n".join(filter(None, lines))


def campaign_table(snapshot: Snapshot) -> pl.DataFrame:
    contacts, manifest, rows = Contacts(snapshot), snapshot.folder.manifest, []
    results, states = Results(contacts), CampaignStates(manifest).all()
    for name, campaign in all_campaigns(manifest).items():
        state, result = states.get(name, CampaignState()), results.of(name)
        rows.append(
            {
                "campaign": name,
                **campaign.model_dump(exclude={"needs_offer", "offer"}),
                "offer": list(campaign.offer),
                "state": _state_in_a_word(state),
                "next_run": next_run(campaign, state, contacts.settings),
                "result": _verdict(contacts, name, campaign, result),
                "problem": state.waiting or state.problem,
            }
        )
    types = {"offer": pl.List(pl.String), "next_run": TIME, "problem": pl.String(), "holdout": pl.Float64()}
    return pl.DataFrame(rows, schema_overrides=types)


def preview_campaign(snapshot: Snapshot, typed: str) -> CampaignPreview:
    (name, campaign), contacts = find_campaign(snapshot.folder.manifest, typed), Contacts(snapshot)
    choice = planning.choose(contacts, name, campaign)
    chosen = planning.with_products(contacts, campaign, choice)
    reason = pl.col("left_out").replace(REASONS)
    return CampaignPreview(
        campaign.name,
        with_content(chosen.filter(IS_FREE), snapshot).select(
            column for column in MEMBERS if column != "run"
        ),
        chosen.remove(IS_FREE).select("customer_id", "email", reason=reason),
        count_reasons(chosen),
        planning.stale_data(contacts) or planning.sudden_growth(contacts, name, choice),
        time_to_result(contacts, campaign, chosen),
    )


def campaign_report(snapshot: Snapshot, typed: str) -> CampaignReport:
    (name, campaign), contacts = find_campaign(snapshot.folder.manifest, typed), Contacts(snapshot)
    state, result = CampaignStates(snapshot.folder.manifest).of(name), Results(contacts).of(name)
    note, duration = state.waiting or state.problem, None
    runs = contacts.store.with_counts().filter(planning.runs_of(name))
    try:
        check_campaign(snapshot, campaign)
        duration = None if result.decided else time_to_result(contacts, campaign)
    except RegularsError as error:
        note = NoInterface().render(error)
    return CampaignReport(
        name,
        campaign,
        _state_in_a_word(state),
        note,
        next_run(campaign, state, contacts.settings),
        runs.select(run="export", at_utc="at", recipients="recipients", held_out="held_out"),
        deliveries(snapshot.folder, name),
        result,
        _verdict(contacts, name, campaign, result),
        duration,
    )


def _verdict(contacts: Contacts, name: str, campaign: Campaign, result: Result) -> str:
    if contacts.mailings.filter(planning.runs_of(name)).is_empty():
        return f"{campaign.name} has mailed nobody yet."
    return result.sentence(campaign.name, contacts.snapshot.info.history.currency)


def _state_in_a_word(state: CampaignState) -> str:
    if not state.is_on:
        return "paused" if state.switched_at else "off"
    return "waiting" if state.waiting else "failing" if state.problem else "on"
