"""Audiences and tags, which share the builder of conditions, and exports of audiences."""

from typing import Any

from starlette.responses import FileResponse, Response

from regulars.audiences.definitions import BUILT_IN_TAGS, ready_made_audiences
from regulars.audiences.mailing import update_export
from regulars.audiences.names import plain_name
from regulars.audiences.reordering import due_period
from regulars.conditions.parsing import parse
from regulars.conditions.tree import quoted
from regulars.errors import RegularsError, require_choice
from regulars.jobs.kinds import ExportJob, ExportOptions
from regulars.messages import Message
from regulars.store.database.jobs import Links
from regulars.store.database.marketing.audiences import AudienceStore
from regulars.web.dashboard.conditions import condition_of, countries_of
from regulars.web.dashboard.context import RequestContext, redirect
from regulars.web.dashboard.downloads import finished_upload
from regulars.web.dashboard.labels import EXPORT_GOALS
from regulars.web.dashboard.rendering import link
from regulars.web.dashboard.routes import Routes

routes = Routes()
_GONE = "That export is no longer kept here. Export the audience again."


@routes.get("/audiences")
def audiences(context: RequestContext) -> Response:
    exports, listed = context.shop.exports().reverse().head(20).to_dicts(), context.shop.audiences()
    names = dict(listed.select("audience", "name").rows())
    return context.results("audiences", audiences=listed.to_dicts(), exports=exports, names=names)


@routes.get("/audiences/edit")
def builder(context: RequestContext) -> Response:
    saved = _saved(context, context.text("audience")) if context.text("audience") else None
    condition = condition_of(context, saved["expression"] if saved else _searched_for(context))
    return context.results("audience_builder", saved=saved, condition=condition)


def _searched_for(context: RequestContext) -> str:
    """All that narrowed the list of customers, as one condition."""
    terms = [context.text("where")] if context.text("where") else []
    if context.text("within"):
        terms.append(_saved(context, context.text("within"))["expression"])
    if context.text("segment"):
        terms.append(f"segment = {quoted(context.text('segment'))}")
    if context.text("q"):
        terms.append(f"found_by({quoted(context.text('q'))})")
    return " AND ".join(f"({term})" if terms[1:] and parse(term).kind == "or" else term for term in terms)


@routes.post("/audiences/count")
def count(context: RequestContext) -> Response:
    size, sample, expression = None, [], ""
    with context.showing_errors():
        if expression := condition_of(context).expression():
            size = context.shop.measure(expression)
            sample = context.shop.search_customers(where=expression, n=5)[0].to_dicts()
    # A half-typed condition is normal here, and no failed request.
    problem, context.problem = context.problem, None
    return context.results("count", size=size, sample=sample, expression=expression, problem=problem)


@routes.post("/audiences/edit", form=builder)
def save_audience(context: RequestContext) -> Response:
    name = context.text("audience") or context.text("name")
    if not context.text("audience") and plain_name(name) in context.shop.audiences()["audience"]:
        raise RegularsError(f"There is already an audience called {name}. Choose another name.")
    context.shop.set_audience(
        name,
        condition_of(context).complete_expression(),
        description=context.text("description"),
        holdout=context.number("holdout", "The hold-out", 0, 0, 50) / 100,
    )
    return redirect("/audience", audience=plain_name(name), done="saved")


@routes.get("/audience")
def audience(context: RequestContext) -> Response:
    saved = _saved(context, context.text("audience"))
    is_ready_made = saved["audience"] in ready_made_audiences(active_days=0)
    goal = "any" if saved["problem"] or due_period(saved["expression"]) is None else "due"
    shown = {"is_ready_made": is_ready_made, "countries": countries_of(context)}
    return context.results("audience", saved=saved, goal=goal, policy=context.shop.contact_policy(), **shown)


@routes.post("/audience/remove", form=audience)
def remove(context: RequestContext) -> Response:
    context.shop.remove_audience(context.text("audience"))
    return redirect("/audiences")


@routes.post("/audience/export", form=audience)
def export(context: RequestContext) -> Response:
    name, format = _saved(context, context.text("audience"))["audience"], context.text("format", "csv")
    require_choice("format", format, ("csv", "xlsx"))
    require_choice("goal", context.text("goal", "any"), EXPORT_GOALS)
    country = context.text("country")
    narrowed = (country and f"country = {quoted(country)}", context.text("consent") and "accepts_marketing")
    days = context.integer("skip_recent", "The days between mailings", 0, 0, 3650)
    options = ExportOptions(
        products=context.integer("products", "Products for each customer", 3, 0, 20),
        goal=context.text("goal") or None,
        skip_recent=days if days > context.shop.contact_policy().gap_days else 0,
        where=" AND ".join(filter(None, narrowed)) or None,
    )
    job = ExportJob(upload=context.state.uploads.create().id, audience=name, format=format, options=options)
    links = Links(link("/export", id=job.upload), back=link("/audience", audience=name))
    return context.start_job(job, links)


@routes.post("/export/fetch", form=audiences)
def fetch_again(context: RequestContext) -> Response:
    number, format = context.integer("number", "The export", 0, 1, 2**31), context.text("format", "csv")
    require_choice("format", format, ("csv", "xlsx"))
    name = plain_name(f"{context.text('name')[:60]} export {number}")
    job = ExportJob(upload=context.state.uploads.create().id, audience=name, format=format, number=number)
    campaign = context.text("campaign")
    back = link("/campaign", campaign=campaign) if campaign else "/audiences"
    return context.start_job(job, Links(link("/export", id=job.upload, campaign=campaign), back=back))


@routes.post("/export/withdraw", form=audiences)
def withdraw(context: RequestContext) -> Response:
    context.shop.withdraw_export(context.integer("number", "The export", 0, 1, 2**31))
    return redirect("/audiences", done="withdrawn")


@routes.get("/export")
def exported(context: RequestContext) -> Response:
    upload = finished_upload(context, "summary", _GONE)
    summary = Message.from_json(upload.read_json("summary"))
    return context.page("export", summary=summary, id=upload.id, name=upload.files()[0].name)


@routes.get("/export/file", is_download=True)
def download(context: RequestContext) -> Response:
    [path] = finished_upload(context, "summary", _GONE).files()
    update_export(path, context.shop.customers(where="NOT accepts_marketing")["customer_id"])
    return FileResponse(path, filename=path.name)


def _saved(context: RequestContext, name: str) -> dict[str, Any]:
    known = {row["audience"]: row for row in context.shop.audiences().to_dicts()}
    require_choice("audience", plain_name(name), known)
    return known[plain_name(name)]


@routes.get("/tags")
def tags(context: RequestContext) -> Response:
    listed = context.shop.tags().sort("built_in", maintain_order=True)
    saved = AudienceStore(context.state.folder.manifest).definitions("tags")
    removed = [name for name in BUILT_IN_TAGS if saved.get(name, {}).get("is_removed")]
    return context.results("tags", tags=listed.to_dicts(), removed=removed)


@routes.get("/tags/edit")
def tag_form(context: RequestContext) -> Response:
    known = {row["tag"]: row for row in context.shop.tags().to_dicts()}
    if context.text("tag"):
        require_choice("tag", context.text("tag"), known)
    saved = known.get(context.text("tag"))
    condition = condition_of(context, saved["expression"] if saved else "", purchases=False)
    return context.results("tag", saved=saved, condition=condition)


@routes.post("/tags/edit", form=tag_form)
def save_tag(context: RequestContext) -> Response:
    name = context.text("tag") or context.text("name")
    if not context.text("tag") and plain_name(name) in context.shop.tags()["tag"]:
        raise RegularsError(f"There is already a tag called {name}. Choose another name.")
    context.shop.set_tag(
        name,
        condition_of(context, purchases=False).complete_expression(),
        description=context.text("description"),
        dimension=context.text("dimension") or None,
        state=context.text("state") or None,
    )
    if context.text("name", name) != context.shop.tags().filter(tag=plain_name(name))["name"].item():
        context.shop.rename_tag(name, context.text("name", name))
    return redirect("/tags", done="saved")


@routes.post("/tags/remove", form=tag_form)
def remove_tag(context: RequestContext) -> Response:
    context.shop.remove_tag(context.text("tag"))
    return redirect("/tags")


@routes.post("/tags/reset", form=tags)
def reset_tag(context: RequestContext) -> Response:
    context.shop.reset_tag(context.text("tag"))
    return redirect("/tags", done="saved")
