"""The list of tags, and the form for one."""

from starlette.responses import Response

from regulars.audiences.library import plain_name
from regulars.errors import RegularsError, require_choice
from regulars.web.dashboard.conditions import condition_of
from regulars.web.dashboard.context import RequestContext, redirect
from regulars.web.dashboard.routes import Routes

routes = Routes()


@routes.get("/tags")
def tags(context: RequestContext) -> Response:
    return context.results("tags", tags=context.shop.tags().sort("built_in", maintain_order=True).to_dicts())


@routes.get("/tags/edit")
def form(context: RequestContext) -> Response:
    known = {row["tag"]: row for row in context.shop.tags().to_dicts()}
    if context.text("tag"):
        require_choice("tag", context.text("tag"), known)
    saved = known.get(context.text("tag"))
    condition = condition_of(context, saved["expression"] if saved else "", purchases=False)
    return context.results("tag", saved=saved, condition=condition)


@routes.post("/tags/edit", form=form)
def save(context: RequestContext) -> Response:
    name = plain_name(context.text("tag") or context.text("name"))
    if not context.text("tag") and name in context.shop.tags()["tag"]:
        raise RegularsError(f"There is already a tag called {name}. Choose another name.")
    context.shop.set_tag(
        name,
        condition_of(context, purchases=False).complete_expression(),
        description=context.text("description"),
        dimension=context.text("dimension") or None,
        state=context.text("state") or None,
    )
    return redirect("/tags", done="saved")
