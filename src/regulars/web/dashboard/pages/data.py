"""Uploads, from the file to its account, and taking one back."""

from starlette.responses import Response

from regulars.errors import RegularsError
from regulars.ingest.mapping.fields import FIELDS
from regulars.ingest.options import DEMO_SOURCE
from regulars.ingest.preview import Preview
from regulars.ingest.summary.account import SET_ASIDE
from regulars.report.wording import Money
from regulars.store.listings import encoded
from regulars.web.dashboard.bodies import MOST_FILES, MOST_UPLOAD_BYTES
from regulars.web.dashboard.corrections import gaps_in, lacks_currency, options_from, typed
from regulars.web.dashboard.messages import question_in
from regulars.web.dashboard.rendering import link
from regulars.web.dashboard.routes import Routes
from regulars.web.dashboard.visit import Visit, redirect
from regulars.web.jobs import Call

routes = Routes()
_PAGE = 5
_BRING_UP_TO_DATE: Call = ("status", [], {})  # builds only if no other job has


@routes.get("/data")
def data(visit: Visit) -> Response:
    accounts = visit.shop.accounts()[::-1]
    page = visit.whole("page", "The page", 1, 1, 10_000_000)
    return visit.page(
        "data",
        accounts=accounts[(page - 1) * _PAGE : page * _PAGE],
        is_empty=not accounts,
        has_later_orders=visit.shop.day_before_last_import() is not None,
        has_set_aside=any(SET_ASIDE in account.table()["kind"] for account in accounts),
        money_of=Money,
        is_demo=any(account.source == DEMO_SOURCE for account in accounts),
        latest=_latest_import(visit),
        page=page,
        pages=-(-len(accounts) // _PAGE),
        most_bytes=MOST_UPLOAD_BYTES,
        most_files=MOST_FILES,
    )


@routes.post("/data/upload", form=data, takes_files=True)
def upload(visit: Visit) -> Response:
    if visit.upload is None:
        raise RegularsError("Choose a file first.")
    id = visit.upload.id
    return visit.work.start(
        "Reading your file", ("_preview_upload", [id], {}), then=link("/data/columns", id=id), back="/data"
    )


@routes.get("/data/columns")
def columns(visit: Visit) -> Response:
    failed = visit.site.jobs.get(visit.text("job")) if visit.text("job") else None
    if failed and failed.error and not visit.work.uploads.find(visit.text("id")):
        visit.problem = failed.error  # the files went in, and it was the results that failed
        return data(visit)
    upload = visit.work.uploads.get(visit.text("id"))
    preview = Preview(**upload.note("preview") or {})
    problem = preview.problem or (failed.error if failed else None)
    return visit.page(
        "columns",
        id=upload.id,
        preview=preview,
        problem=problem,
        question=question_in(problem),
        options=typed(upload.note("options") or {}),
        fields=FIELDS,
        gaps_in=gaps_in,
        asks_currency=not visit.shop.accounts() and lacks_currency(preview),
    )


@routes.post("/data/columns", form=columns)
def confirm(visit: Visit) -> Response:
    upload = visit.work.uploads.get(visit.text("id"))
    options = options_from(visit, Preview(**upload.note("preview") or {}), upload.note("options") or {})
    upload.keep_note("options", options)
    here = link("/data/columns", id=upload.id)
    if visit.text("action") == "check":
        check = ("_preview_upload", [upload.id], options)
        return visit.work.start("Reading your file", check, then=here, back=here, subject=upload.id)
    return visit.work.start(
        "Importing and analysing",
        ("_import_upload", [upload.id], options),
        _BRING_UP_TO_DATE,
        then="/data?done=import",
        back=here,
        back_explains=True,
        subject=upload.id,
    )


@routes.post("/data/discard")
def discard(visit: Visit) -> Response:
    if upload := visit.work.uploads.find(visit.text("id")):
        upload.delete()
    return redirect("/data")


@routes.post("/data/demo", form=data)
def demo(visit: Visit) -> Response:
    if visit.shop.accounts():
        raise RegularsError("The demo needs an empty shop.")
    return visit.work.start("Making up a shop", ("demo", [], {}), _BRING_UP_TO_DATE, then="/", back="/data")


@routes.post("/data/undo", form=data)
def undo(visit: Visit) -> Response:
    # The form names its import, so that an old page or a second click cannot take back another one.
    if visit.text("import") != _latest_import(visit):
        raise RegularsError("That import is no longer the latest. Nothing was undone.")
    return visit.work.start("Undoing the import", ("undo", [], {}), then="/data?done=undo", back="/data")


@routes.get("/data/set-aside.csv")
def set_aside(visit: Visit) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="set-aside.csv"'}
    return Response(encoded(visit.shop.set_aside(), "csv"), headers=headers, media_type="text/csv")


def _latest_import(visit: Visit) -> str | None:
    imports = visit.site.folder.imports()
    return imports[-1].path.name if imports else None
