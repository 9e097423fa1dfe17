"""What defines a campaign, those that every shop starts with, and changing one."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from regulars.audiences.content import DUE, check_products, missing_site
from regulars.audiences.names import plain_name, shown_name, typed_name
from regulars.audiences.selection import library_of
from regulars.campaigns.delivery import require_destination
from regulars.campaigns.delivery.files import FILE
from regulars.errors import RegularsError, first_problem, require_choice
from regulars.messages import Hint, Option
from regulars.pipeline.snapshot import Snapshot
from regulars.store.database.manifest import Manifest
from regulars.store.database.marketing.audiences import AudienceStore
from regulars.store.database.marketing.mailings import Mailings

SCHEDULES = ("daily", "weekly", "monthly", "manual")
ONCE = 3650  # days
_RANGES = {"holdout": (0, 0.5), "repeat_days": (0, ONCE), "size": (0, 10**9), "priority": (0, 100)}


class Campaign(BaseModel, extra="forbid"):
    name: str = ""  # as it was typed
    description: str = ""
    audience: str = ""  # none is everyone
    goal: str = "any"
    products: int = 3
    offer: tuple[str, ...] = ()  # only these products, to their likeliest buyers
    needs_offer: bool = False
    size: int = 0  # how many of those buyers; 0 is a fifth of the audience
    destination: str = FILE
    schedule: str = "weekly"
    priority: int = 25  # the higher wins
    holdout: float = 0.1
    repeat_days: int = 30  # before it chooses someone again


READY_MADE = {
    "win_back": Campaign(
        description="Brings back those who have stayed away longer than is normal here.",
        audience="win_back",
        priority=20,
        repeat_days=180,
    ),
    "second_order": Campaign(
        description="Offers first-time buyers something that is new to them.",
        audience="second_order",
        goal="new",
        schedule="daily",
        priority=40,
        repeat_days=ONCE,
    ),
    "replenishment": Campaign(
        description="Reminds customers of each product as they run out of it.",
        audience="due_to_reorder",
        goal=DUE,
        schedule="daily",
        priority=50,
        repeat_days=0,
    ),
    "launch": Campaign(
        description="Launches or clears the products that you choose, to their likeliest buyers.",
        needs_offer=True,
        priority=30,
        repeat_days=ONCE,
    ),
    "best_customers": Campaign(
        description="Shows your best customers products that they have not had yet.",
        audience="best_customers",
        goal="new",
        schedule="monthly",
        priority=10,
        repeat_days=28,
    ),
}


def all_campaigns(manifest: Manifest) -> dict[str, Campaign]:
    """By plain name, each with the name to show."""
    own = {
        name: Campaign(**saved) for name, saved in AudienceStore(manifest).definitions("campaigns").items()
    }
    return {
        name: found.model_copy(update={"name": shown_name(name, found.name)})
        for name, found in (READY_MADE | own).items()
    }


def find_campaign(manifest: Manifest, typed: str) -> tuple[str, Campaign]:
    known = all_campaigns(manifest)
    require_choice("campaign", plain_name(typed), known)
    return plain_name(typed), known[plain_name(typed)]


def save_campaign(
    snapshot: Snapshot, typed: str, changes: Mapping[str, Any], *, like: str | None, to_run: bool
) -> None:
    """One that is `to_run` must be complete, and have its destination."""
    manifest, name = snapshot.folder.manifest, plain_name(typed)
    earlier = all_campaigns(manifest).get(name)
    if not (earlier or like or changes.keys() & {"audience", "offer"}):
        raise RegularsError(
            f"There is no campaign {typed!r} yet. To add it, give it an ",
            Option("audience"),
            ", or start from a ready-made one with ",
            Option("like", "launch"),
            ".",
        )
    start = find_campaign(manifest, like)[1] if like else earlier or Campaign()
    fields = {**start.model_dump(), **changes, "name": typed_name(typed, earlier.name if earlier else None)}
    fields["audience"] = plain_name(fields["audience"])
    if fields["audience"] != start.audience and fields["description"] == start.description:
        fields["description"] = ""
    try:
        campaign = Campaign.model_validate(fields)
    except ValidationError as error:
        raise RegularsError(f"Check {first_problem(error.errors(), 'option')}.") from None
    for option, (least, most) in _RANGES.items():
        if not least <= getattr(campaign, option) <= most:
            raise RegularsError("Give ", Option(option), f" a number from {least} to {most:,}.")
    check_products(campaign.products, campaign.goal)
    require_choice("schedule", campaign.schedule, SCHEDULES)
    if to_run or "destination" in changes:
        require_destination(snapshot.folder, campaign.destination)
    if to_run:
        require_whole_links(snapshot, campaign)
    if to_run or changes.keys() & {"audience", "offer"}:
        check_campaign(snapshot, campaign, complete=to_run)
    if earlier and earlier.destination != campaign.destination:  # joining the new list would mail them again
        Mailings(manifest).unlist(Mailings(manifest).listed(name))
    AudienceStore(manifest).define("campaigns", name, campaign.model_dump())


def require_whole_links(snapshot: Snapshot, campaign: Campaign) -> None:
    if campaign.products and (missing := missing_site(snapshot)):
        raise RegularsError(missing)


def check_campaign(snapshot: Snapshot, campaign: Campaign, *, complete: bool = True) -> None:
    if campaign.audience:
        library_of(snapshot).audience(campaign.audience)
    if complete and campaign.needs_offer and not campaign.offer:
        raise RegularsError(
            "First choose the products to launch or clear", Hint(", with ", Option("offer")), "."
        )
    if campaign.offer:
        from regulars.serving.service import service_of

        if campaign.goal == DUE or not campaign.products:
            raise RegularsError(
                "Chosen products need at least one place in the mail, and a goal other than due."
            )
        for product in campaign.offer:
            service_of(snapshot).id_map.require_merchandise(product)
