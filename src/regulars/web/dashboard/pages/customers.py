"""Customer search, the portrait, and a customer's rights."""

import polars as pl
from starlette.responses import Response

from regulars.errors import RegularsError
from regulars.jobs.kinds import ForgetJob
from regulars.privacy.access import as_json, summary_of
from regulars.store.database.jobs import Links
from regulars.web.dashboard.context import RequestContext
from regulars.web.dashboard.downloads import attachment
from regulars.web.dashboard.paging import Page
from regulars.web.dashboard.routes import Routes

routes = Routes()
_PAGE_SIZE = 50
_DAYS_AHEAD = 60  # of what falls due
_ORDERS = {
    "monetary": "Most spent",
    "frequency": "Most orders",
    "last_order_at": "Latest order",
    "recency": "Longest away",
    "expected_spend_90d": "Highest forecast",
}


@routes.get("/customers")
def search(context: RequestContext) -> Response:
    found, total, page = [], 0, Page(1, _PAGE_SIZE)
    with context.showing_errors():
        page = Page.of(context, _PAGE_SIZE)
        table, total = context.shop.search_customers(
            context.text("q"),
            segment=context.text("segment") or None,
            audience=context.text("audience") or None,
            where=context.text("where") or None,
            by=context.text("by", "monetary"),
            skip=page.rows.start,
            n=page.size,
        )
        found = table.to_dicts()
    columns = context.shop.contents(wait=False).portraits.columns
    orders = {column: label for column, label in _ORDERS.items() if column in columns}
    return context.results("customers", found=found, total=total, page=page, orders=orders)


@routes.get("/customer")
def portrait(context: RequestContext) -> Response:
    shop = context.shop
    recommends = shop.contents(wait=False).recommends
    try:
        found = shop.customer(context.text("id"))
    except RegularsError as error:
        return context.notice(404, "No such customer", error.message)
    id = found["basic"]["customer_id"]
    offers = shop.recommend(id, n=6).to_dicts() if recommends else []
    due = shop.due(id, within=_DAYS_AHEAD).to_dicts() if recommends else []
    tags = shop.tags().filter(pl.col("tag").is_in(found["tags"]))["name"]
    return context.results(
        "customer", id=id, portrait=found, tags=tags, offers=offers, due=due, purchases=shop.purchases(id)
    )


@routes.get("/customer/data", is_download=True)
def data(context: RequestContext) -> Response:
    held = as_json(context.shop.customer_data(context.text("id")))
    return attachment(held, "customer-data.json", "application/json")


@routes.get("/customer/forget")
def confirmation(context: RequestContext) -> Response:
    person = None
    if context.text("id"):
        with context.showing_errors():
            person = summary_of(context.state.folder, context.text("id"))
    return context.page("forget", person=person)


@routes.post("/customer/forget", form=confirmation)
def forget(context: RequestContext) -> Response:
    if not context.text("id"):
        raise RegularsError("Give the ID or email of the customer to forget.")
    if not context.text("sure"):
        raise RegularsError("Tick the box to confirm. Nothing has been removed.")
    return context.start_job(ForgetJob(customer=context.text("id")), Links(back="/customers"))
