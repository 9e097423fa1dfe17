"""Uploads, from the file to its account, and taking one back."""

from starlette.responses import Response

from regulars.errors import RegularsError
from regulars.ingest.mapping.fields import FIELDS
from regulars.ingest.options import DEMO_SOURCE
from regulars.ingest.preview import Preview
from regulars.ingest.summary.account import SET_ASIDE
from regulars.report.formatting import Money
from regulars.store.listings import encoded
from regulars.web.dashboard.context import RequestContext, redirect
from regulars.web.dashboard.form_parsing import MAX_FILES, MAX_UPLOAD_BYTES
from regulars.web.dashboard.import_form import form_values, lacks_currency, missing_columns, options_from
from regulars.web.dashboard.messages import question_in
from regulars.web.dashboard.rendering import link
from regulars.web.dashboard.routes import Routes
from regulars.web.jobs import Call

routes = Routes()
_PAGE = 5
_BRING_UP_TO_DATE: Call = ("status", [], {})  # builds only if no other job has


@routes.get("/data")
def data(context: RequestContext) -> Response:
    accounts = context.shop.accounts()[::-1]
    page = context.integer("page", "The page", 1, 1, 10_000_000)
    return context.page(
        "data",
        accounts=accounts[(page - 1) * _PAGE : page * _PAGE],
        is_empty=not accounts,
        has_later_orders=context.shop.day_before_last_import() is not None,
        has_set_aside=any(SET_ASIDE in account.table()["kind"] for account in accounts),
        money_of=Money,
        is_demo=any(account.source == DEMO_SOURCE for account in accounts),
        latest=_latest_import(context),
        page=page,
        pages=-(-len(accounts) // _PAGE),
        most_bytes=MAX_UPLOAD_BYTES,
        most_files=MAX_FILES,
    )


@routes.post("/data/upload", form=data, takes_files=True)
def upload(context: RequestContext) -> Response:
    if context.upload is None:
        raise RegularsError("Choose a file first.")
    id = context.upload.id
    return context.work.start(
        "Reading your file", ("_preview_upload", [id], {}), then=link("/data/columns", id=id), back="/data"
    )


@routes.get("/data/columns")
def columns(context: RequestContext) -> Response:
    failed = context.state.jobs.get(context.text("job")) if context.text("job") else None
    if failed and failed.error and not context.work.uploads.find(context.text("id")):
        context.problem = failed.error  # the files went in, and it was the results that failed
        return data(context)
    upload = context.work.uploads.get(context.text("id"))
    preview = Preview(**upload.note("preview") or {})
    problem = preview.problem or (failed.error if failed else None)
    return context.page(
        "columns",
        id=upload.id,
        preview=preview,
        problem=problem,
        question=question_in(problem),
        options=form_values(upload.note("options") or {}),
        fields=FIELDS,
        missing_columns=missing_columns,
        asks_currency=not context.shop.accounts() and lacks_currency(preview),
    )


@routes.post("/data/columns", form=columns)
def confirm(context: RequestContext) -> Response:
    upload = context.work.uploads.get(context.text("id"))
    options = options_from(context, Preview(**upload.note("preview") or {}), upload.note("options") or {})
    upload.keep_note("options", options)
    here = link("/data/columns", id=upload.id)
    if context.text("action") == "check":
        check = ("_preview_upload", [upload.id], options)
        return context.work.start("Reading your file", check, then=here, back=here, subject=upload.id)
    return context.work.start(
        "Importing and analysing",
        ("_import_upload", [upload.id], options),
        _BRING_UP_TO_DATE,
        then="/data?done=import",
        back=here,
        back_explains=True,
        subject=upload.id,
    )


@routes.post("/data/discard")
def discard(context: RequestContext) -> Response:
    if upload := context.work.uploads.find(context.text("id")):
        upload.delete()
    return redirect("/data")


@routes.post("/data/demo", form=data)
def demo(context: RequestContext) -> Response:
    if context.shop.accounts():
        raise RegularsError("The demo needs an empty shop.")
    return context.work.start("Making up a shop", ("demo", [], {}), _BRING_UP_TO_DATE, then="/", back="/data")


@routes.post("/data/undo", form=data)
def undo(context: RequestContext) -> Response:
    # The form names its import, so that an old page or a second click cannot take back another one.
    if context.text("import") != _latest_import(context):
        raise RegularsError("That import is no longer the latest. Nothing was undone.")
    return context.work.start("Undoing the import", ("undo", [], {}), then="/data?done=undo", back="/data")


@routes.get("/data/set-aside.csv")
def set_aside(context: RequestContext) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="set-aside.csv"'}
    return Response(encoded(context.shop.set_aside(), "csv"), headers=headers, media_type="text/csv")


def _latest_import(context: RequestContext) -> str | None:
    imports = context.state.folder.imports()
    return imports[-1].path.name if imports else None
