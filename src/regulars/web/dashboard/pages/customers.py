"""Customer search, the portrait, and a customer's rights."""

from starlette.responses import Response

from regulars.errors import RegularsError
from regulars.shop.privacy import as_json
from regulars.web.dashboard.routes import Routes
from regulars.web.dashboard.visit import Visit

routes = Routes()
_PAGE = 50
_ORDERS = {
    "monetary": "Most spent",
    "frequency": "Most orders",
    "last_order_at": "Latest order",
    "recency": "Longest away",
    "expected_spend_90d": "Highest forecast",
}


@routes.get("/customers")
def search(visit: Visit) -> Response:
    found, total, page = [], 0, 1
    with visit.trying():
        page = visit.whole("page", "The page", 1, 1, 10_000_000)
        table, total = visit.shop.search_customers(
            visit.text("q"),
            segment=visit.text("segment") or None,
            audience=visit.text("audience") or None,
            where=visit.text("where") or None,
            by=visit.text("by", "monetary"),
            skip=(page - 1) * _PAGE,
            n=_PAGE,
        )
        found = table.to_dicts()
    columns = visit.shop.contents(wait=False).portraits.columns
    orders = {column: label for column, label in _ORDERS.items() if column in columns}
    return visit.results(
        "customers", found=found, total=total, page=page, pages=-(-total // _PAGE), orders=orders
    )


@routes.get("/customer")
def portrait(visit: Visit) -> Response:
    shop = visit.shop
    recommends = shop.contents(wait=False).recommends
    try:
        found = shop.customer(visit.text("id"))
    except RegularsError as error:
        return visit.notice(404, "No such customer", str(error))
    id = found["basic"]["customer_id"]
    offers = shop.recommend(id, n=6).to_dicts() if recommends else []
    return visit.results("customer", id=id, portrait=found, offers=offers, purchases=shop.purchases(id))


@routes.get("/customer/data")
def data(visit: Visit) -> Response:
    held = as_json(visit.shop.customer_data(visit.text("id")))
    headers = {"Content-Disposition": 'attachment; filename="customer-data.json"'}
    return Response(held, headers=headers, media_type="application/json")


@routes.get("/customer/forget")
def confirmation(visit: Visit) -> Response:
    return visit.page("forget")


@routes.post("/customer/forget", form=confirmation)
def forget(visit: Visit) -> Response:
    if not visit.text("id"):
        raise RegularsError("Give the ID or email of the customer to forget.")
    if not visit.text("sure"):
        raise RegularsError("Tick the box to confirm. Nothing has been removed.")
    return visit.work.start(
        "Forgetting a customer", ("forget", [visit.text("id")], {}), then=None, back="/customers"
    )
