"""The routes on portraits, segments and audiences."""

from typing import Annotated, Any, Literal

import polars as pl
from fastapi import APIRouter, Query
from pydantic import Field

from regulars.days import MOST_DAYS
from regulars.ingest.postings import Posted
from regulars.web.api.responses import JsonResponse, Listing
from regulars.web.state import ServerState

_LONGEST_PAGE = 1_000


class Export(Posted):
    where: str | None = None
    products: int = Field(3, description="Recommendations for each customer, up to 20.")
    goal: Literal["any", "new", "again", "due"] | None = Field(
        None, description="By default `any`, or `due` for an audience of those who are due."
    )
    skip_recent: int = Field(0, le=MOST_DAYS, description="Leaves out who was exported in this many days.")


def add_routes(router: APIRouter, state: ServerState) -> None:
    shop = state.shop
    listing: dict[str, Any] = {"tags": ["customers"], "response_model": Listing}

    def listed(table: pl.DataFrame, total: int | None = None) -> JsonResponse:
        total = table.height if total is None else total
        return JsonResponse({"items": table.to_dicts(), "total": total, "as_of": shop.status()["as_of"]})

    @router.get("/v1/customers", **listing)
    def customers(
        where: str | None = None,
        segment: str | None = None,
        audience: str | None = None,
        limit: Annotated[int, Query(ge=1, le=_LONGEST_PAGE)] = 100,
        offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
    ) -> JsonResponse:
        """Portraits in order of id. For a mailing use an export: this includes who declined marketing."""
        found = shop.customers(segment=segment, where=where, audience=audience)
        return listed(found.slice(offset, limit), found.height)

    @router.get("/v1/customers/{customer:path}", tags=["customers"], response_model=dict[str, Any])
    def customer(customer: str) -> JsonResponse:
        """One portrait, by id or email."""
        return JsonResponse(shop.customer(customer))

    @router.get("/v1/segments", **listing)
    def segments() -> JsonResponse:
        return listed(shop.segments())

    @router.get("/v1/audiences", **listing)
    def audiences() -> JsonResponse:
        return listed(shop.audiences())

    @router.post("/v1/audiences/{name}/exports", **listing)
    def export_audience(name: str, body: Export | None = None) -> JsonResponse:
        """A list for a mailing, without who declined and without the hold-out. It is recorded as sent."""
        options = (body or Export.model_validate({})).model_dump()
        return listed(shop.export_audience(name, None, **options).table)
