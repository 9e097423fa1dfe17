"""When each campaign next runs, and when a server has work to do for them."""

from datetime import UTC, datetime, time, timedelta

from regulars.audiences import policy
from regulars.campaigns.definitions import Campaign, all_campaigns
from regulars.connectors.connections import connected
from regulars.connectors.kinds import all_kinds
from regulars.store.database.marketing.campaigns import CampaignState, CampaignStates
from regulars.store.database.marketing.owed_removals import OwedRemovals
from regulars.store.folder import ShopFolder
from regulars.store.settings import Settings

_TIME_OF_DAY = time(9)
_UPKEEP = timedelta(hours=1)  # for those who leave, for retries, and for a run that waits
_RETRIES_AFTER_A_PAUSE = timedelta(days=7)


def next_run(campaign: Campaign, state: CampaignState, settings: Settings) -> datetime | None:
    """On the shop's clock. A time that has passed means now."""
    if not (state.is_on and state.switched_at) or campaign.schedule == "manual":
        return None
    if state.ran_at is None:
        return settings.clock_at_utc(state.switched_at)
    last = settings.clock_at_utc(state.ran_at).date()
    if campaign.schedule == "monthly":
        day = (last.replace(day=1) + timedelta(days=31)).replace(day=min(last.day, 28))
    else:
        day = last + timedelta(days=7 if campaign.schedule == "weekly" else 1)
    return datetime.combine(day, _TIME_OF_DAY)


def has_work(folder: ShopFolder) -> bool:
    now, states = policy.utc_now(), CampaignStates(folder.manifest).all()
    for name, state in states.items():
        if not state.is_on and now - (state.switched_at or now) > _RETRIES_AFTER_A_PAUSE:
            continue
        if state.checked_at is None or now - state.checked_at >= _UPKEEP:
            return True
        settings = folder.settings()
        due = next_run(all_campaigns(folder.manifest)[name], state, settings) if state.is_on else None
        checked, clock = (settings.clock_at_utc(at) for at in (state.checked_at, now))
        if due and checked < due <= clock:
            return True
    return OwedRemovals(folder.manifest).is_retry_due() or _are_unsubscribes_due(folder)


def _are_unsubscribes_due(folder: ShopFolder) -> bool:
    kinds, earlier = all_kinds(), (datetime.now(UTC) - _UPKEEP).timestamp()
    return any(
        name in kinds and kinds[name].has_unsubscribes and (found.started_at or 0) < earlier
        for name, found in connected(folder).items()
    )
