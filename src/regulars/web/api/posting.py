"""The routes that take orders, events and stock. Each answers once the data is on disk."""

import re
import threading
from collections.abc import Callable
from math import inf
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, model_validator

from regulars.identity.ids import stored_id
from regulars.identity.visit_orders import order_link
from regulars.ingest.postings import Event, Order, Posted, SessionId, Stock
from regulars.store.database.keys import PUBLIC, Key
from regulars.store.database.storefront.visit_links import VisitLink, VisitLinks
from regulars.web.api.auth import require_order_signature, require_signature
from regulars.web.api.limits import MAX_POSTED, MAX_PUBLIC_POSTED
from regulars.web.api.responses import Counts, JsonResponse, StockCounts
from regulars.web.state import ServerState

_SOME = Field(min_length=1, max_length=MAX_POSTED)
_NONE_STORED = dict.fromkeys(Counts.model_fields, 0)
_LONG_ID = re.compile("[0-9]{10,}")  # a number such as #1042 is too easily guessed


class _Batch(Posted):
    @model_validator(mode="before")
    @classmethod
    def _or_just_one(cls, body: Any) -> Any:
        name = next(iter(cls.model_fields))
        if isinstance(body, dict) and name in body:
            return body
        return {name: body if isinstance(body, list) else [body]}


class Orders(_Batch):
    """One order alone, or a bare list, will do too."""

    orders: Annotated[list[Order], _SOME]


class Events(_Batch):
    """With a public key, events that name a customer need that customer's signature."""

    events: Annotated[list[Event], _SOME]
    expires: int | None = None
    signature: str | None = None


class Purchase(Posted):
    order_id: str = Field(min_length=1, max_length=100, description="Either of the order's numbers.")
    session_id: SessionId
    signature: str | None = Field(None, description="The hex HMAC-SHA-256 of `order.ORDER_ID`.")
    buyer_hash: str | None = Field(
        None,
        pattern="^[0-9a-f]{64}$",
        description="Where nothing can sign: the hex SHA-256 of `ORDER_ID.EMAIL`, with an id of ten digits or more.",
    )


class Products(_Batch):
    products: Annotated[list[Stock], _SOME]


def add_routes(router: APIRouter, state: ServerState) -> None:
    write_lock = threading.Lock()  # SQLite's own waiting sleeps, and is far slower
    posting: dict[str, Any] = {"tags": ["storefront"], "response_model": Counts}

    def write(post: Callable[[Any], dict[str, int]], data: object) -> JsonResponse:
        with write_lock:
            return JsonResponse(post(data))

    def spend_quota(request: Request, customers: list[str | None]) -> None:
        address = (request.client or ("",))[0]
        state.quota.spend(request.scope["key"].id, address, customers, state.settings.daily_events)

    @router.post("/v1/orders", **posting)
    def post_orders(body: Orders) -> JsonResponse:
        """Orders change their customers' lists at once. Of an order's copies, the one known latest counts."""
        return write(state.shop.post_orders, body.orders)

    @router.post("/v1/events", **posting)
    async def post_events(body: Events, request: Request) -> JsonResponse:
        """Views, carts, favourites, impressions and clicks."""
        key = request.scope["key"]
        if key.kind == PUBLIC:
            _check_public(body, await request.json(), key)

        def counts(event: Event) -> bool:
            service, code = state.storefront.service, event.product_id or ""
            product = service.id_map.number(code) if service else None
            return state.traffic.counts(event, code.upper() if product is None else product, request.scope)

        def post_those_that_count(events: list[Event]) -> dict[str, int]:
            for event in events:
                event.product_id = event.product_id and state.storefront.product_code(event.product_id)
            if key.kind != PUBLIC:
                return state.shop.post_events(events)
            spend_quota(request, [event.customer_id for event in events])
            counted = list(filter(counts, events))
            stored = state.shop.post_events(counted) if counted else _NONE_STORED
            return stored | {"dropped": stored["dropped"] + len(events) - len(counted)}

        return await run_in_threadpool(write, post_those_that_count, body.events)

    @router.post("/v1/purchases", **posting)
    def post_purchase(body: Purchase, request: Request) -> JsonResponse:
        """Says in which visit an order was placed, for experiments and attribution. It creates no order.

        The answer is the same whether or not the order exists.
        """
        key, settings = request.scope["key"], state.shop.settings()
        link = order_link(body.session_id or "", stored_id(body.order_id), settings.clock())
        if key.kind == PUBLIC and body.signature:
            require_order_signature(key, body.order_id, body.signature)
        elif key.kind == PUBLIC:
            if not (body.buyer_hash and _LONG_ID.fullmatch(body.order_id)):
                raise HTTPException(
                    403,
                    "With a public key, give the shop's `signature`, or the order's long id and `buyer_hash`.",
                )
            link = link._replace(buyer_hash=body.buyer_hash)

        def post(link: VisitLink) -> dict[str, int]:
            if key.kind == PUBLIC:
                spend_quota(request, [None])
            if not link.session_id or (key.kind == PUBLIC and not state.traffic.may_purchase(request.scope)):
                return _NONE_STORED | {"dropped": 1}
            return VisitLinks(state.folder.manifest).add(
                [link], settings.serve.anonymous_megabytes if key.kind == PUBLIC else inf
            )

        return write(post, link)

    @router.post("/v1/availability", tags=["storefront"], response_model=StockCounts)
    def post_availability(body: Products) -> JsonResponse:
        """Takes products out of every list at once, or puts them back. A parent's id stands for all its variants."""
        return write(state.shop.set_available, {item.product_id: item.available for item in body.products})


def _check_public(body: Events, written: Any, key: Key) -> None:
    if len(body.events) > MAX_PUBLIC_POSTED:
        raise HTTPException(413, f"A public key posts at most {MAX_PUBLIC_POSTED} events at a time.")
    for position, event in enumerate(body.events):
        if event.customer_id:
            # The shop signed the id as it wrote it, not as it is stored.
            signed = written["events"][position]["customer_id"] if body.signature else event.customer_id
            require_signature(key, str(signed), body.expires, body.signature)
        # A browser's clock and ids are not to be trusted: its ids must not use up the shop's own.
        event.id, event.occurred_at = f"public {event.id}", None
