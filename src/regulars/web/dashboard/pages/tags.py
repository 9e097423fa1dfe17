"""The list of tags, and the form for one."""

from starlette.responses import Response

from regulars.audiences.library import plain_name
from regulars.errors import RegularsError, require_choice
from regulars.web.dashboard.conditions import condition_of
from regulars.web.dashboard.routes import Routes
from regulars.web.dashboard.visit import Visit, redirect

routes = Routes()


@routes.get("/tags")
def tags(visit: Visit) -> Response:
    return visit.results("tags", tags=visit.shop.tags().sort("built_in", maintain_order=True).to_dicts())


@routes.get("/tags/edit")
def form(visit: Visit) -> Response:
    known = {row["tag"]: row for row in visit.shop.tags().to_dicts()}
    if visit.text("tag"):
        require_choice("tag", visit.text("tag"), known)
    saved = known.get(visit.text("tag"))
    condition = condition_of(visit, saved["expression"] if saved else "", purchases=False)
    return visit.results("tag", saved=saved, condition=condition)


@routes.post("/tags/edit", form=form)
def save(visit: Visit) -> Response:
    name = plain_name(visit.text("tag") or visit.text("name"))
    if not visit.text("tag") and name in visit.shop.tags()["tag"]:
        raise RegularsError(f"There is already a tag called {name}. Choose another name.")
    visit.shop.set_tag(
        name,
        condition_of(visit, purchases=False).complete_expression(),
        description=visit.text("description"),
        dimension=visit.text("dimension") or None,
        state=visit.text("state") or None,
    )
    return redirect("/tags", done="saved")
