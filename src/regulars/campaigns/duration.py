"""How long a campaign must run before its hold-out can show an effect.

The estimate is for a rise in buyers of a quarter. If that takes over two years, it is for a half, and then
for twice as many.
"""

from datetime import timedelta
from math import sqrt

import polars as pl

from regulars.audiences.policy import IS_FREE, Contacts, is_among, leave_out
from regulars.campaigns.definitions import Campaign
from regulars.campaigns.planning import audience_of, launch_size
from regulars.campaigns.results import CREDIT_DAYS
from regulars.messages import counted
from regulars.metrics.sequential import critical_value

_RISES = {0.25: "25% more", 0.5: "50% more", 1.0: "twice as many"}
_POWER = 0.84  # the normal quantile for four times in five
_MOST_WEEKS = 104
_LEAST_RATE = 0.005


def time_to_result(contacts: Contacts, campaign: Campaign, chosen: pl.DataFrame | None = None) -> str:
    """Only the `chosen` members of a preview tell who is subscribed in the mailer."""
    if not campaign.holdout:
        return "Without a hold-out there will be no result."
    audience = audience_of(contacts, campaign)
    if chosen is not None:
        audience = leave_out(audience, "not_subscribed", is_among(chosen.filter(left_out="not_subscribed")))
    reachable = audience.filter(IS_FREE)
    if not (size := reachable.height):
        return "Its audience has nobody who can be mailed now."
    weekly = _weekly_newcomers(contacts, audience) * size / max(audience.height, 1)
    if campaign.offer:
        size, weekly = min(size, launch_size(campaign, audience)), 0
    rate = min(max(_order_rate(contacts, reachable), _LEAST_RATE), 0.95)
    opening = f"With {counted(size, 'customer')} now,"
    for rise, words in _RISES.items():
        if (weeks := weeks_needed(size, weekly, rate, rise, campaign.holdout)) is not None:
            return f"{opening} a verdict takes about {weeks} weeks, if the mail brings {words} buyers."
    advice = " A hold-out of 50% has the best chance." if campaign.holdout < 0.5 else ""
    return f"{opening} a verdict is unlikely within two years, even if the mail doubles the buyers.{advice}"


def weeks_needed(size: int, weekly: float, rate: float, rise: float, share: float) -> int | None:
    """Until a relative `rise` of the `rate` has a verdict four times in five, if `weekly` more join the `size`."""
    raised = min(rate * (1 + rise), 1)
    for weeks in range(_MOST_WEEKS):
        held, mailed = ((size + weekly * weeks) * part for part in (share, 1 - share))
        if held >= 1:
            width = critical_value(rate / (1 - rate) / (1 / mailed + 1 / held))
            # Wilson's interval takes the controls' variance at its upper end, which is near the raised rate.
            error = sqrt(
                raised * (1 - raised) / mailed + max(raised * (1 - raised), rate * (1 - rate)) / held
            )
            if raised - rate >= (width + _POWER) * error:
                return weeks + CREDIT_DAYS // 7
    return None


def _weekly_newcomers(contacts: Contacts, audience: pl.DataFrame) -> float:
    """In the long run, an audience cannot gain people faster than the shop does."""
    if audience.is_empty():
        return 0
    history = contacts.snapshot.info.history
    days = min(max((history.now - history.first).days // 2, 1), 365)
    new = float((contacts.people["first_order_at"] > history.now - timedelta(days=days)).sum()) / days
    least, most = audience.select(least=pl.min("recency"), most=pl.max("recency")).row(0)
    if least < 7:  # they stay when they order, so it grows in step with the shop
        return 7 * new * audience.height / contacts.people.height
    return float(7 * min(new, audience.height / (most - least + 1)))  # Little's law


def _order_rate(contacts: Contacts, members: pl.DataFrame) -> float:
    """The share who would order without a mail: by their forecasts, or else as all customers did lately."""
    if "p_order_next_90d" in members:
        return (
            members.select((1 - (1 - pl.col("p_order_next_90d")) ** (CREDIT_DAYS / 90)).mean()).item() or 0.0
        )
    start = contacts.snapshot.info.history.now - timedelta(days=CREDIT_DAYS)
    earlier = contacts.people.filter(pl.col("first_order_at") < start)
    return earlier.select((pl.col("last_order_at") >= start).mean()).item() or 0.0
