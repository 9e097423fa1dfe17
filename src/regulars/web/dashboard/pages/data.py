"""Uploading, checking the columns, importing, the demo, and undo."""

import re
from collections.abc import Iterable

from starlette.responses import Response

from regulars.connectors.connections import connected
from regulars.connectors.kinds import all_kinds
from regulars.errors import RegularsError
from regulars.ingest.import_log import require_latest
from regulars.ingest.mapping.fields import FIELDS
from regulars.ingest.options import DEMO_SOURCE
from regulars.ingest.preview import Preview
from regulars.ingest.summary.account import SET_ASIDE
from regulars.jobs.kinds import DemoJob, ImportJob, PreviewJob, UndoJob, latest_import
from regulars.messages import some_of
from regulars.reference.money_text import Money
from regulars.store.database.jobs import Links
from regulars.web.dashboard.context import RequestContext, redirect
from regulars.web.dashboard.downloads import csv_download
from regulars.web.dashboard.form_parsing import MAX_FILES, MAX_UPLOAD_BYTES
from regulars.web.dashboard.import_form import (
    asked_meanings,
    asked_options,
    asked_types,
    form_values,
    lacks_currency,
    missing_columns,
    options_from,
)
from regulars.web.dashboard.paging import Page
from regulars.web.dashboard.rendering import link
from regulars.web.dashboard.routes import Routes

routes = Routes()


@routes.get("/data")
def data(context: RequestContext) -> Response:
    # Read before the accounts: if an import comes in between, the button is refused.
    latest_id = latest_import(context.state.folder)
    accounts = context.shop.accounts()[::-1]
    page = Page.of(context, 5).within(len(accounts))
    stores = [kind for kind in all_kinds().values() if kind.sync]
    return context.page(
        "data",
        accounts=accounts[page.rows],
        is_empty=not accounts,
        stores=[] if any(kind.name in connected(context.state.folder) for kind in stores) else stores,
        has_later_orders=context.text("done") == "import" and context.shop.day_before_last_import(),
        has_set_aside=any(SET_ASIDE in account.table()["kind"] for account in accounts),
        money_of=Money,
        is_demo=any(account.source == DEMO_SOURCE for account in accounts),
        latest_id=latest_id,
        latest=accounts[0] if accounts else None,
        latest_files=_short_names(file.name for file in accounts[0].files) if accounts else None,
        page=page,
        import_count=len(accounts),
        most_bytes=MAX_UPLOAD_BYTES,
        most_files=MAX_FILES,
    )


def _short_names(paths: Iterable[str]) -> str:
    """A zip stands for the files in it, since that is what was uploaded."""
    names = (re.sub(r"(?i)(?<=\.zip)/.*", "", path).rpartition("/")[2] for path in paths)
    return some_of(list(dict.fromkeys(names)), 2)


@routes.post("/data/upload", form=data, takes_files=True)
def upload(context: RequestContext) -> Response:
    if context.upload is None:
        raise RegularsError("Choose a file first.")
    id = context.upload.id
    return context.start_job(PreviewJob(upload=id), Links(link("/data/columns", id=id), back="/data"))


@routes.get("/data/columns")
def columns(context: RequestContext) -> Response:
    failed = context.state.jobs.get(context.text("job")) if context.text("job") else None
    if failed and failed.error and not context.state.uploads.find(context.text("id")):
        context.problem = failed.error  # the files went in, and it was the results that failed
        return data(context)
    upload = context.state.uploads.get(context.text("id"))
    preview = Preview(**upload.read_json("preview") or {})
    problem = failed.error if failed and failed.error else preview.problem
    return context.page(
        "columns",
        id=upload.id,
        preview=preview,
        problem=problem,
        asked=asked_options(problem),
        meanings=asked_meanings(problem),
        types=asked_types(preview.problem),
        options=form_values(upload.read_json("options") or {}),
        fields=FIELDS,
        missing_columns=missing_columns,
        asks_currency=not context.shop.accounts() and lacks_currency(preview),
    )


@routes.post("/data/columns", form=columns)
def confirm(context: RequestContext) -> Response:
    upload = context.state.uploads.get(context.text("id"))
    options = options_from(
        context, Preview(**upload.read_json("preview") or {}), upload.read_json("options") or {}
    )
    upload.write_json("options", vars(options))
    here = link("/data/columns", id=upload.id)
    if context.text("action") == "check":
        return context.start_job(PreviewJob(upload=upload.id, options=options), Links(here, back=here))
    links = Links("/data?done=import", back=here, failure=here)
    return context.start_job(ImportJob(upload=upload.id, options=options), links)


@routes.post("/data/discard")
def discard(context: RequestContext) -> Response:
    if upload := context.state.uploads.find(context.text("id")):
        upload.delete()
    return redirect("/data")


@routes.post("/data/demo", form=data)
def demo(context: RequestContext) -> Response:
    if context.shop.accounts():
        raise RegularsError("The demo needs an empty shop.")
    return context.start_job(DemoJob(), Links("/", back="/data"))


@routes.post("/data/undo", form=data)
def undo(context: RequestContext) -> Response:
    # The form names its import, so that an old page or a second click cannot take back another one.
    job = UndoJob(import_id=context.text("import"))
    require_latest(context.state.folder, job.import_id)
    return context.start_job(job, Links("/data?done=undo", back="/data"))


@routes.get("/data/changed-orders.csv", is_download=True)
def changed_orders(context: RequestContext) -> Response:
    table = context.shop.changed_orders(context.integer("import", "The import", 1, 1, 2**30))
    return csv_download(table, "changed-orders")


@routes.get("/data/set-aside.csv", is_download=True)
def set_aside(context: RequestContext) -> Response:
    return csv_download(context.shop.set_aside(), "set-aside")
