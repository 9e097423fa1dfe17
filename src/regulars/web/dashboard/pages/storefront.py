"""Keys, the widget's snippet, and the sites that may show it."""

import tomlkit
from pydantic import ValidationError
from starlette.responses import Response

from regulars.errors import RegularsError, require_choice
from regulars.store.folder import replace_file
from regulars.store.keys import PUBLIC, SECRET, NewKey
from regulars.store.settings import ServeSettings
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
    origins = [_origin(text) for text in visit.text("origins").replace(",", " ").split()]
    visit.shop.settings()  # says what is wrong with a file that cannot be edited
    path = visit.site.folder.settings_path
    document = tomlkit.parse(path.read_text("utf-8-sig") if path.is_file() else "")
    document.setdefault("serve", tomlkit.table())["origins"] = list(dict.fromkeys(origins))
    replace_file(path, tomlkit.dumps(document).encode())
    return redirect("/storefront", done="origins")


def _origin(text: str) -> str:
    try:
        return ServeSettings(origins=[text]).origins[0]
    except ValidationError:
        raise RegularsError(f"{text[:100]!r} is not a site. Write it like https://shop.example.") from None
