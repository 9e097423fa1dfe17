"""The made-up shop's pictures and product pages, so that its lists show and lead somewhere without a network."""

import polars as pl
from starlette.responses import Response

from regulars.demo.pictures import PAGES_PATH, PICTURES_PATH, draw_picture
from regulars.ingest.options import DEMO_SOURCE
from regulars.reference.money_text import Money
from regulars.schema import from_money
from regulars.store.imports import StoredImports
from regulars.web.dashboard.context import RequestContext
from regulars.web.dashboard.routes import NOT_FOUND, Routes

routes = Routes()
# The widget shows the pictures on another site.
_SHAREABLE = {"Cross-Origin-Resource-Policy": "cross-origin", "Cache-Control": "public, max-age=3600"}


@routes.get(PICTURES_PATH + "{name}", public=True)
def picture(context: RequestContext) -> Response:
    drawn = draw_picture(context.request.path_params["name"])
    if not drawn or not _made_up(context).imports:
        return NOT_FOUND.handler(context)
    return Response(drawn, media_type="image/svg+xml", headers=_SHAREABLE)


@routes.get(PAGES_PATH + "{id}", public=True)
def product(context: RequestContext) -> Response:
    products = _made_up(context).table("products").with_columns(from_money(pl.col("price")))
    found = products.filter(product_id=context.request.path_params["id"])
    if found.is_empty():
        return NOT_FOUND.handler(context)
    shown = found.row(0, named=True)
    variants = products.filter(parent_id=shown["parent_id"] or shown["product_id"]).to_dicts()
    return context.page("demo_product", product=shown, variants=variants, money=Money("EUR"))


def _made_up(context: RequestContext) -> StoredImports:
    """Nothing that anybody imported is ever shown here, since these pages need no session."""
    imports = context.state.folder.imports()
    return StoredImports([entry for entry in imports if entry.details["account"]["source"] == DEMO_SOURCE])
