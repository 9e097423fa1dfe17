"""Which sizes and colours count as one product, and the controls that split or merge them."""

import polars as pl
from starlette.responses import Response

from regulars.errors import RegularsError
from regulars.identity.products import BY_NAME, BY_OPTIONS, BY_OWNER, BY_PARENT
from regulars.jobs.kinds import BuildJob
from regulars.store.database.jobs import Links
from regulars.web.dashboard.context import RequestContext
from regulars.web.dashboard.paging import Page
from regulars.web.dashboard.rendering import link
from regulars.web.dashboard.routes import Routes

routes = Routes()
_GROUPINGS = {
    BY_PARENT: "as your data says",
    BY_OPTIONS: "told by their options",
    BY_NAME: "told by their names",
    BY_OWNER: "as you chose",
}


@routes.get("/variants")
def variants(context: RequestContext) -> Response:
    found = context.shop.variants(context.text("search"))
    products = found.group_by("parent_id", maintain_order=True).agg(
        pl.first("parent_name"),
        pl.col("grouped_by").drop_nulls().unique().sort(),
        variants=pl.struct("product_id", "product_name", "options"),
    )
    page = Page.of(context, 25).within(products.height)
    return context.results(
        "variants",
        products=products[page.rows].to_dicts(),
        product_count=products.height,
        variant_count=found.height,
        changes=context.shop.settings().products,
        page=page,
        groupings=_GROUPINGS,
    )


@routes.post("/variants", form=variants)
def regroup(context: RequestContext) -> Response:
    split, restore = context.fields.getlist("split"), context.fields.getlist("restore")
    merge = [] if split or restore else context.fields.getlist("merge")
    if not (split or restore or merge):
        raise RegularsError("Tick the products to merge first.")
    context.shop.regroup(split=split, merge=merge, restore=restore)
    here = link("/variants", search=context.text("search"), page=context.text("page"))
    job = BuildJob(cause=context.shop.settings().products.model_dump_json())
    return context.start_job(job, Links(link(here, done="regroup"), back=here))
