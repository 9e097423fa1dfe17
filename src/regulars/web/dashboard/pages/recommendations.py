"""A page to try the lists that the storefront would get."""

from starlette.responses import JSONResponse, Response

from regulars.errors import RegularsError
from regulars.recommend.methods import NAMES
from regulars.web.dashboard.routes import Routes
from regulars.web.dashboard.visit import Visit

routes = Routes()
_MOST_IN_A_CART = 20


@routes.get("/recommendations")
def recommendations(visit: Visit) -> Response:
    shop, offers, cart, customer = visit.shop, None, [], None
    if shop.contents(wait=False).recommends:
        with visit.trying():
            typed = [text.strip() for text in visit.fields.getlist("product") if text.strip()]
            cart = [_product(visit, text) for text in typed[:_MOST_IN_A_CART]]
            customer = _customer(visit) if visit.text("customer") else None
            offers = shop.recommend(
                customer["customer_id"] if customer else None,
                basket=[product["product_id"] for product in cart] or None,
                n=visit.whole("n", "The length of the list", 10, 1, 100),
                goal=visit.text("goal", "any"),
                country=visit.text("country") or None,
                method=visit.text("method") or None,
            ).to_dicts()
    examples = shop.search_customers(by="frequency", n=3)[0].to_dicts()
    return visit.results(
        "recommendations", offers=offers, cart=cart, customer=customer, examples=examples, methods=NAMES
    )


@routes.get("/products.json")
def suggestions(visit: Visit) -> Response:
    return JSONResponse(
        visit.shop.search_products(visit.text("q")).select("product_id", "product_name").rows()
    )


def _product(visit: Visit, text: str) -> dict[str, str]:
    found = visit.shop.search_products(text, 1)
    if found.is_empty():
        raise RegularsError(f"No product has {text!r} in its name or ID.")
    return found.row(0, named=True)


def _customer(visit: Visit) -> dict[str, str]:
    """The storefront gives a stranger the visitor's list. Here that would hide a typing mistake."""
    basic: dict[str, str] = visit.shop.customer(visit.text("customer"))["basic"]
    return basic
