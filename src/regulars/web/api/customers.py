"""The routes on portraits, segments and audiences."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal

import polars as pl
from fastapi import APIRouter, Query
from pydantic import Field

from regulars.days import MOST_DAYS
from regulars.ingest.postings import Posted
from regulars.shop import Shop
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
    listing: dict[str, Any] = {"tags": ["customers"], "response_model": Listing}

    @router.get("/v1/customers", **listing)
    def customers(
        where: str | None = None,
        segment: str | None = None,
        audience: str | None = None,
        limit: Annotated[int, Query(ge=1, le=_LONGEST_PAGE)] = 100,
        offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
    ) -> JsonResponse:
        """Portraits in order of id. For a mailing use an export: this includes who declined marketing."""
        find = partial(Shop.customers, segment=segment, where=where, audience=audience)
        return state.analyse(_listing, find, slice(offset, offset + limit))

    @router.get("/v1/customers/{customer:path}", tags=["customers"], response_model=dict[str, Any])
    def customer(customer: str) -> JsonResponse:
        """One portrait, by id or email."""
        return state.analyse(_portrait, customer)

    @router.get("/v1/segments", **listing)
    def segments() -> JsonResponse:
        return state.analyse(_listing, Shop.segments)

    @router.get("/v1/audiences", **listing)
    def audiences() -> JsonResponse:
        return state.analyse(_listing, Shop.audiences)

    @router.post("/v1/audiences/{name}/exports", **listing)
    def export_audience(name: str, body: Export | None = None) -> JsonResponse:
        """A list for a mailing, without who declined and without the hold-out. It is recorded as sent."""
        options = (body or Export.model_validate({})).model_dump()
        return state.analyse(_listing, partial(_exported, name, options))


def _listing(
    state: ServerState, find: Callable[[Shop], pl.DataFrame], page: slice = slice(None)
) -> JsonResponse:
    table = find(state.shop)
    return JsonResponse(
        {"items": table[page].to_dicts(), "total": table.height, "as_of": state.shop.status()["as_of"]}
    )


def _portrait(state: ServerState, customer: str) -> JsonResponse:
    return JsonResponse(state.shop.customer(customer))


def _exported(name: str, options: dict[str, Any], shop: Shop) -> pl.DataFrame:
    return shop.export_audience(name, None, **options).table
