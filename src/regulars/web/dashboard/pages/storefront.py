"""Setting up the widget, with a preview and what is arriving."""

import json
import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from starlette.responses import Response

from regulars.connectors.connections import connected
from regulars.errors import RegularsError
from regulars.store.database.keys import PUBLIC
from regulars.store.database.storefront.journal import Journal
from regulars.store.database.storefront.visit_links import VisitLinks
from regulars.web import snippets
from regulars.web.dashboard.context import RequestContext, redirect
from regulars.web.dashboard.middleware import POLICY
from regulars.web.dashboard.routes import Routes

routes = Routes()
_ADDRESS = re.compile(r"https?://[\w.:\[\]-]+(/[\w.~-]+)*", re.ASCII)  # it goes into code of four languages
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_EVENTS = {
    "impression": "A list was seen",
    "click": "A list was clicked",
    "view": "A product was viewed",
    "cart": "A product went into a cart",
}


@routes.get("/storefront", in_server=True)
def storefront(context: RequestContext) -> Response:
    state, address = context.state, _own_address(context)
    platforms = dict(
        sorted(snippets.PLATFORMS.items(), key=lambda item: item[0] not in connected(state.folder))
    )
    platform, shown = context.choice("platform", platforms), context.choice("list", snippets.LISTS)
    if typed := context.text("address").rstrip("/"):
        if _ADDRESS.fullmatch(typed):
            address = typed
        else:
            context.problem = "Give this server's address like https://regulars.example."
    key, journal = state.keys.latest_public(), Journal(state.folder.manifest)
    arrivals = {label: journal.last_received(kind) for kind, label in _EVENTS.items()}
    arrivals["An order was tied to a visit"] = VisitLinks(state.folder.manifest).latest_order()
    response = context.page(
        "storefront",
        origins=context.shop.settings().serve.origins,
        key=key,
        address=address,
        is_local=any(name in address for name in _THIS_MACHINE),
        platforms=platforms,
        platform=platform,
        lists=snippets.LISTS,
        shown=shown,
        set_up=key and snippets.set_up(platform, address, key).values(),
        list_code={name: snippets.list_code(platform, name, address, key) for name in snippets.LISTS if key},
        catalogue=_catalogue(context),
        arrivals=arrivals,
        traffic=state.traffic,
    )
    # The preview shows the shop's own pictures.
    response.headers["Content-Security-Policy"] = POLICY.replace("img-src", "img-src https: http:")
    return response


def _own_address(context: RequestContext) -> str:
    host, public = context.request.headers["host"], context.state.settings.hosts
    if public and urlsplit(f"//{host}").hostname in _THIS_MACHINE:
        return f"https://{public[0]}"
    return context.address


def _catalogue(context: RequestContext) -> dict[str, Any] | None:
    """How many products on offer lack a link or a picture, and some examples for the preview."""
    if (service := context.state.storefront.service) is None:
        return None
    offered = service.stats.catalogue.variants.filter(service.offered_variants(None, None)).unique("product")
    examples: list[str] = []
    with suppress(RegularsError):
        examples = context.shop.recommend(n=4)["product_id"].to_list()
    return {
        "products": offered.height,
        "without_links": offered["url"].null_count(),
        "without_pictures": offered["image_url"].null_count(),
        "example": next(iter(examples), ""),
        "basket": json.dumps(examples[:2]),
        "viewed": json.dumps(examples),
    }


@routes.post("/storefront/origins", form=storefront, in_server=True)
def save_origins(context: RequestContext) -> Response:
    context.shop.set_origins(context.text("origins").replace(",", " ").split())
    _ensure_key(context)
    return redirect("/storefront", done="origins")


@routes.post("/storefront/widget-key", form=storefront, in_server=True)
def create_widget_key(context: RequestContext) -> Response:
    _ensure_key(context)
    return redirect("/storefront")


def _ensure_key(context: RequestContext) -> None:
    if context.state.keys.latest_public() is None:
        context.shop.create_key(PUBLIC, "Widget")
