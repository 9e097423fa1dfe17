"""Keys, the widget's snippet, and the sites that may show it."""

from starlette.responses import Response

from regulars.errors import RegularsError, require_choice
from regulars.store.database.keys import PUBLIC, SECRET, NewKey
from regulars.web.dashboard.context import RequestContext, redirect
from regulars.web.dashboard.routes import Routes

routes = Routes()
_LONGEST_NAME = 100


@routes.get("/storefront")
def storefront(context: RequestContext) -> Response:
    return _page(context, None)


def _page(context: RequestContext, created: NewKey | None) -> Response:
    own = context.state.keys.find(context.session or "")
    return context.page(
        "storefront",
        keys=context.shop.keys().to_dicts(),
        own_session=own and own.id,
        created=created,
        address=f"{'https' if context.is_https else 'http'}://{context.request.headers['host']}",
        origins=context.shop.settings().serve.origins,
    )


@routes.post("/storefront/keys", form=storefront)
def create(context: RequestContext) -> Response:
    """Does not redirect: the key is shown in this answer, and kept nowhere."""
    require_choice("kind of key", context.text("kind"), (PUBLIC, SECRET))
    if len(context.text("name")) > _LONGEST_NAME:
        raise RegularsError(f"A key's name has at most {_LONGEST_NAME} characters.")
    return _page(context, context.shop.create_key(context.text("kind"), context.text("name")))


@routes.post("/storefront/revoke", form=storefront)
def revoke(context: RequestContext) -> Response:
    context.shop.revoke_key(context.text("id"))
    return redirect("/storefront", done="revoked")


@routes.post("/storefront/origins", form=storefront)
def save_origins(context: RequestContext) -> Response:
    context.shop.set_origins(context.text("origins").replace(",", " ").split())
    return redirect("/storefront", done="origins")
