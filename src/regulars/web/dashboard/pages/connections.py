"""Connecting stores and services. The pages are made from what each kind of connection declares."""

import os

from starlette.responses import Response

from regulars.campaigns.definitions import all_campaigns
from regulars.connectors.connections import connect, connected
from regulars.connectors.kinds import all_kinds, find_kind
from regulars.jobs.kinds import SyncJob
from regulars.store.credentials import read_credentials
from regulars.store.database.jobs import Links
from regulars.sync.schedule import next_runs
from regulars.web.dashboard.context import RequestContext, redirect
from regulars.web.dashboard.rendering import link
from regulars.web.dashboard.routes import Routes

routes = Routes()


@routes.get("/data/connections")
def connections(context: RequestContext) -> Response:
    folder = context.state.folder
    return context.page(
        "connections",
        kinds=all_kinds(),
        connected=connected(folder),
        next_runs=next_runs(folder),
    )


@routes.get("/data/connect")
def form(context: RequestContext) -> Response:
    kind = find_kind(context.text("kind"))
    saved = read_credentials(context.state.folder).get(kind.name, {})
    return context.page(
        "connect",
        kind=kind,
        shown={field.name: saved.get(field.name, "") for field in kind.fields if not field.secret},
        known={f.name for f in kind.fields if f.name in saved or os.environ.get(kind.variable(f))},
    )


@routes.post("/data/connect", form=form)
def save(context: RequestContext) -> Response:
    """The test is not a job, since a job's arguments are stored."""
    kind = find_kind(context.text("kind"))
    given = {f.name: context.text(f.name) for f in kind.fields if context.text(f.name) or not f.secret}
    connect(context.state.folder, kind.name, given, trusted=False)
    return sync(context) if kind.sync else redirect("/data/connections", done="connected")


@routes.post("/data/sync", form=connections)
def sync(context: RequestContext) -> Response:
    job, back = SyncJob(store=find_kind(context.text("kind")).name), "/data/connections"
    return context.start_job(job, Links(link(back, done="synced"), back=back, failure=back))


@routes.post("/data/disconnect", form=connections)
def remove(context: RequestContext) -> Response:
    context.shop.disconnect(context.text("kind"))
    return redirect("/data/connections", done="disconnected")


@routes.get("/data/mail-setup")
def mail_setup(context: RequestContext) -> Response:
    kind, campaign = find_kind(context.text("kind")), context.text("campaign")
    setup = context.shop.mail_setup(campaign, kind.name) if campaign else None
    names = {key: found.name for key, found in all_campaigns(context.state.folder.manifest).items()}
    return context.page("mail_setup", kind=kind, setup=setup, campaigns=names)


@routes.post("/data/mail-setup", form=mail_setup)
def prepare_mailer(context: RequestContext) -> Response:
    kind, campaign = context.text("kind"), context.text("campaign")
    context.shop.mail_setup(campaign, kind, create=True)
    return redirect("/data/mail-setup", kind=kind, campaign=campaign, done="created")
