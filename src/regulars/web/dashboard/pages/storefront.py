"""Keys, the widget's snippet, and the sites that may show it."""

from starlette.responses import Response

from regulars.errors import RegularsError, require_choice
from regulars.store.database.keys import PUBLIC, SECRET, NewKey
from regulars.web.dashboard.routes import Routes
from regulars.web.dashboard.visit import Visit, redirect

routes = Routes()
_LONGEST_NAME = 100


@routes.get("/storefront")
def storefront(visit: Visit) -> Response:
    return _page(visit, None)


def _page(visit: Visit, created: NewKey | None) -> Response:
    own = visit.site.keys.find(visit.session or "")
    return visit.page(
        "storefront",
        keys=visit.shop.keys().to_dicts(),
        own_session=own and own.id,
        created=created,
        address=f"{'https' if visit.is_https else 'http'}://{visit.request.headers['host']}",
        origins=visit.shop.settings().serve.origins,
    )


@routes.post("/storefront/keys", form=storefront)
def create(visit: Visit) -> Response:
    """No redirect: the key is shown in this answer, and kept nowhere."""
    require_choice("kind of key", visit.text("kind"), (PUBLIC, SECRET))
    if len(visit.text("name")) > _LONGEST_NAME:
        raise RegularsError(f"A key's name has at most {_LONGEST_NAME} characters.")
    return _page(visit, visit.shop.create_key(visit.text("kind"), visit.text("name")))


@routes.post("/storefront/revoke", form=storefront)
def revoke(visit: Visit) -> Response:
    visit.shop.revoke_key(visit.text("id"))
    return redirect("/storefront", done="revoked")


@routes.post("/storefront/origins", form=storefront)
def save_origins(visit: Visit) -> Response:
    visit.shop.set_origins(visit.text("origins").replace(",", " ").split())
    return redirect("/storefront", done="origins")
