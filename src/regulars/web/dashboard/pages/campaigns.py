"""Campaigns: the list, one campaign, its form and its preview."""

from typing import Any

import polars as pl
from starlette.responses import Response

from regulars.audiences.names import plain_name
from regulars.audiences.policy import REASONS
from regulars.campaigns.definitions import ONCE, READY_MADE, Campaign, all_campaigns, find_campaign
from regulars.campaigns.delivery import destinations
from regulars.campaigns.delivery.files import FILE
from regulars.campaigns.running import switch_off
from regulars.connectors.kinds import all_kinds
from regulars.errors import RegularsError
from regulars.jobs.kinds import CampaignPauseJob, CampaignPreviewJob, CampaignRunJob, CampaignsJob
from regulars.store.database.jobs import Links
from regulars.store.database.marketing.campaigns import CampaignStates
from regulars.web.dashboard.context import RequestContext, redirect
from regulars.web.dashboard.middleware import POLICY
from regulars.web.dashboard.product_picker import product_ids, product_names
from regulars.web.dashboard.rendering import link
from regulars.web.dashboard.routes import Routes

routes = Routes()


@routes.get("/campaigns")
def campaigns(context: RequestContext) -> Response:
    listed, policy = context.shop.campaigns().to_dicts(), context.shop.contact_policy()
    return context.results(
        "campaigns", campaigns=listed, policy=policy, destinations=destinations(context.state.folder)
    )


@routes.get("/campaign")
def campaign(context: RequestContext) -> Response:
    report = context.shop.campaign(context.text("campaign"))
    failed = report.deliveries.filter(state="failed").group_by("error").agg(count=pl.len())
    return context.results(
        "campaign",
        report=report,
        states=dict(report.deliveries.filter(action="join")["state"].value_counts().rows()),
        errors=failed.sort("count", descending=True).head(5).rows(),
        has_setup=_has_setup(report.campaign.destination),
        mailers={name: label for name, label in destinations(context.state.folder).items() if name != FILE},
        is_ready_made=report.key in READY_MADE,
        has_own_settings=report.campaign.model_copy(update={"name": ""}) != READY_MADE.get(report.key),
        **_choices(context, report.campaign),
    )


@routes.get("/campaigns/edit")
def form(context: RequestContext) -> Response:
    name = context.text("campaign")
    saved = find_campaign(context.state.folder.manifest, name)[1] if name else Campaign(audience="win_back")
    choices = _choices(context, saved)
    if "offer" in context.fields:
        choices["offer"] = {text: text for text in context.texts("offer")}
    return context.results("campaign_form", saved=saved, **choices)


@routes.post("/campaigns/edit", form=form)
def save(context: RequestContext) -> Response:
    name = context.text("campaign") or context.text("name")
    if not context.text("campaign") and plain_name(name) in all_campaigns(context.state.folder.manifest):
        raise RegularsError(f"There is already a campaign called {name}. Choose another name.")
    context.shop.set_campaign(
        name,
        audience=context.text("audience"),
        offer=product_ids(context, context.texts("offer")),
        size=context.integer("size", "The number of likeliest buyers", 0, 0, 10**9),
        products=context.integer("products", "Products for each customer", 3, 0, 20),
        holdout=context.number("holdout", "The hold-out", 10, 0, 50) / 100,
        priority=context.integer("priority", "The priority", 25, 0, 100),
        repeat_days=context.integer("repeat_days", "The days before a repeat", 30, 0, ONCE),
        **{field: context.text(field) or None for field in ("goal", "destination", "schedule")},  # type: ignore[arg-type]
    )
    return redirect("/campaign", campaign=plain_name(name), done="saved")


@routes.post("/campaign/on", form=campaign)
def switch_on(context: RequestContext) -> Response:
    context.shop.set_campaign(_name(context), on=True)
    page = link("/campaign", campaign=_name(context))
    return context.start_job(CampaignsJob(), Links(link(page, done="on"), back=page))


@routes.post("/campaign/destination", form=campaign)
def choose_destination(context: RequestContext) -> Response:
    name, destination = _name(context), context.text("destination")
    context.shop.set_campaign(name, destination=destination)
    if _has_setup(destination):
        return redirect("/data/mail-setup", kind=destination, campaign=name)
    return redirect("/campaign", campaign=name, done="saved")


@routes.post("/campaign/run", form=campaign)
def run(context: RequestContext) -> Response:
    job = CampaignRunJob(name=_name(context), yes=bool(context.text("yes")))
    return context.start_job(job, Links(back=link("/campaign", campaign=job.name)))


@routes.post("/campaign/pause", form=campaign)
def pause(context: RequestContext) -> Response:
    """It is off at once, whatever jobs come before the one that empties its list."""
    job = CampaignPauseJob(name=_name(context), remove=bool(context.text("remove")))
    switch_off(context.state.folder, job.name)
    page = link("/campaign", campaign=job.name)
    return context.start_job(job, Links("/campaigns" if job.remove else page, back=page))


@routes.post("/campaign/preview", form=campaign)
def start_preview(context: RequestContext) -> Response:
    name = _name(context)
    job = CampaignPreviewJob(upload=context.state.uploads.create().id, name=name)
    done = link("/campaign/preview", campaign=name, id=job.upload)
    return context.start_job(job, Links(done, back=link("/campaign", campaign=name)))


@routes.get("/campaign/preview")
def preview(context: RequestContext) -> Response:
    upload = context.state.uploads.find(context.text("id"))
    if not (shown := upload and upload.read_json("campaign")):
        return redirect("/campaign", campaign=context.text("campaign"))
    name, saved = find_campaign(context.state.folder.manifest, context.text("campaign"))
    is_on = CampaignStates(context.state.folder.manifest).of(name).is_on
    page = context.results(
        "campaign_preview", key=name, saved=saved, is_on=is_on, preview=shown, reasons=REASONS
    )
    # The products' pictures are on the shop's own site.
    page.headers["Content-Security-Policy"] = POLICY.replace("img-src", "img-src https:")
    return page


def _has_setup(destination: str) -> bool:
    return any(kind.setup for kind in all_kinds().values() if kind.name == destination)


def _name(context: RequestContext) -> str:
    return find_campaign(context.state.folder.manifest, context.text("campaign"))[0]


def _choices(context: RequestContext, saved: Campaign) -> dict[str, Any]:
    """With what is saved, even if that is gone, so that saving a form does not swap it for something else."""
    audiences = dict(context.shop.audiences().select("audience", "name").rows())
    offered, names = destinations(context.state.folder), product_names(context, list(saved.offer))
    return {
        "audiences": {"": "Everyone", **audiences}
        | ({} if saved.audience in ("", *audiences) else {saved.audience: "An audience that was deleted"}),
        "destinations": {saved.destination: f"{saved.destination.title()}, not connected", **offered},
        "offer": {id: names.get(id, id) for id in saved.offer},
    }
