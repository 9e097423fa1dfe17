"""The list of audiences, the builder, and exports."""

from typing import Any

from starlette.responses import FileResponse, Response

from regulars.audiences.definitions import ready_made_audiences
from regulars.audiences.library import plain_name
from regulars.errors import RegularsError, require_choice
from regulars.store.uploads import Upload
from regulars.web.dashboard.conditions import condition_of, countries_of, quoted
from regulars.web.dashboard.labels import GOALS
from regulars.web.dashboard.rendering import link
from regulars.web.dashboard.routes import Routes
from regulars.web.dashboard.visit import Visit, redirect

routes = Routes()


@routes.get("/audiences")
def audiences(visit: Visit) -> Response:
    exports = visit.shop.exports().reverse().head(10).to_dicts()
    return visit.results("audiences", audiences=visit.shop.audiences().to_dicts(), exports=exports)


@routes.get("/audiences/edit")
def builder(visit: Visit) -> Response:
    saved = _saved(visit, visit.text("audience")) if visit.text("audience") else None
    condition = condition_of(visit, saved["expression"] if saved else visit.text("where"))
    return visit.results("audience_builder", saved=saved, condition=condition)


@routes.post("/audiences/count")
def count(visit: Visit) -> Response:
    size, sample, expression = None, [], ""
    with visit.trying():
        if expression := condition_of(visit).expression():
            size = visit.shop.measure(expression)
            sample = visit.shop.search_customers(where=expression, n=5)[0].to_dicts()
    # A half-typed condition is normal here, and no failed request.
    problem, visit.problem = visit.problem, None
    return visit.results("count", size=size, sample=sample, expression=expression, problem=problem)


@routes.post("/audiences/edit", form=builder)
def save(visit: Visit) -> Response:
    name = plain_name(visit.text("audience") or visit.text("name"))
    if not visit.text("audience") and name in visit.shop.audiences()["audience"]:
        raise RegularsError(f"There is already an audience called {name}. Choose another name.")
    visit.shop.set_audience(
        name,
        condition_of(visit).complete_expression(),
        description=visit.text("description"),
        holdout=visit.number("holdout", "The hold-out", 0, 0, 50) / 100,
    )
    return redirect("/audience", audience=name, done="saved")


@routes.get("/audience")
def audience(visit: Visit) -> Response:
    saved = _saved(visit, visit.text("audience"))
    is_ready_made = saved["audience"] in ready_made_audiences(active_days=0)
    return visit.results("audience", saved=saved, is_ready_made=is_ready_made, countries=countries_of(visit))


@routes.post("/audience/remove", form=audience)
def remove(visit: Visit) -> Response:
    visit.shop.remove_audience(visit.text("audience"))
    return redirect("/audiences")


@routes.post("/audience/export", form=audience)
def export(visit: Visit) -> Response:
    name, format = _saved(visit, visit.text("audience"))["audience"], visit.text("format", "csv")
    require_choice("format", format, ("csv", "xlsx"))
    require_choice("goal", visit.text("goal", "any"), GOALS)
    country = visit.text("country")
    narrowed = (country and f"country = {quoted(country)}", visit.text("consent") and "accepts_marketing")
    options = {
        "products": visit.whole("products", "Products for each customer", 3, 0, 20),
        "goal": visit.text("goal", "any"),
        "skip_recent": visit.whole("skip_recent", "The days to skip", 0, 0, 3650),
        "where": " AND ".join(filter(None, narrowed)) or None,
    }
    upload = visit.work.uploads.create()
    upload.new_file(f"{name}.{format}")
    return visit.work.start(
        "Exporting the audience",
        ("_export_download", [upload.id, name], options),
        then=link("/export", id=upload.id),
        back=link("/audience", audience=name),
        subject=(name, format, repr(options)),
    )


@routes.get("/export")
def exported(visit: Visit) -> Response:
    upload = _finished_export(visit)
    return visit.page("export", export=upload.note("export"), id=upload.id, name=upload.files()[0].name)


@routes.get("/export/file")
def download(visit: Visit) -> Response:
    [path] = _finished_export(visit).files()
    return FileResponse(path, filename=path.name)


def _finished_export(visit: Visit) -> Upload:
    upload = visit.work.uploads.find(visit.text("id"))
    if not (upload and upload.note("export")):
        raise RegularsError("That export is no longer kept here. Export the audience again.")
    return upload


def _saved(visit: Visit, name: str) -> dict[str, Any]:
    known = {row["audience"]: row for row in visit.shop.audiences().to_dicts()}
    require_choice("audience", plain_name(name), known)
    return known[plain_name(name)]
