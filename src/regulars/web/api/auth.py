"""Checks each call to the API: its key, origin, rate and size, and a customer's signature."""

import hmac
import time
from typing import Any

from fastapi import HTTPException
from starlette.datastructures import URL
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from regulars.errors import RegularsError
from regulars.messages import Action
from regulars.store.database.keys import PUBLIC, SECRET, Key, digest
from regulars.web.api.limits import (
    MAX_BODY_BYTES,
    MAX_PUBLIC_BODY_BYTES,
    MAX_QUERY_BYTES,
    MAX_QUERY_VALUES,
    RateLimit,
)
from regulars.web.api.list_query import parameters
from regulars.web.api.responses import error_response
from regulars.web.interfaces import HttpApi
from regulars.web.metrics import Metrics
from regulars.web.state import ServerState

# Every other route needs the secret key.
OPEN_TO_PUBLIC_KEYS = {"/v1/recommendations": "GET", "/v1/events": "POST", "/v1/purchases": "POST"}
# Shopify's checkout runs a shop's code only in a sandbox, which has no origin. A purchase brings its own proof.
_FROM_A_SANDBOX = ("/v1/purchases", "null")

_COMMON_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_PREFLIGHT = [
    (b"access-control-allow-headers", b"authorization, content-type"),
    (b"access-control-max-age", b"600"),
]
LONGEST_VALIDITY = 7 * 86_400  # of a signature, in seconds
_CLOCK_SLACK = 3_600
_ENVIRONMENT_KEY = Key("environment", SECRET)


class ExpiredSignatureError(HTTPException):
    """The shop did sign this customer's id, but not for this moment."""


class AuthMiddleware:
    def __init__(self, app: ASGIApp, state: ServerState, metrics: Metrics) -> None:
        self._app, self._state, self._metrics = app, state, metrics
        self._rate_limit = RateLimit()
        self._environment_digest = digest(state.secret_key) if state.secret_key else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith(("/v1/", "/metrics")):
            return await self._app(scope, receive, send)
        started, headers, extra = time.perf_counter(), dict(scope["headers"]), _COMMON_HEADERS
        origin = headers.get(b"origin", b"").decode("latin-1")
        if origin in self._state.settings.origins and scope["path"] in OPEN_TO_PUBLIC_KEYS:
            extra = [*extra, (b"access-control-allow-origin", origin.encode("latin-1"))]
            if scope["method"] == "OPTIONS":
                await send({"type": "http.response.start", "status": 204, "headers": extra + _PREFLIGHT})
                return await send({"type": "http.response.body"})

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *extra]
                route = getattr(scope.get("route"), "path", "none")
                self._metrics.observe(route, message["status"], time.perf_counter() - started)
            await send(message)

        try:
            key = scope["key"] = self._authenticate(scope, headers, origin)
            if scope["method"] != "GET":
                receive = await _buffer_body(scope, headers, receive, key)
        except (HTTPException, RegularsError) as error:
            return await error_response(error)(scope, receive, send_with_headers)
        return await self._app(scope, receive, send_with_headers)

    def _authenticate(self, scope: Scope, headers: dict[bytes, bytes], origin: str) -> Key:
        query = scope["query_string"]
        separators = sum(map(query.upper().count, (b"&", b",", b"%2C")))
        if len(query) > MAX_QUERY_BYTES or separators >= MAX_QUERY_VALUES:
            raise HTTPException(
                414, f"A query has at most {MAX_QUERY_BYTES:,} bytes and {MAX_QUERY_VALUES} values."
            )
        asked = scope["parameters"] = parameters(query)
        scheme, _, bearer = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
        bearer = bearer.strip() if scheme.lower() == "bearer" else ""
        key = self._key_of(bearer or asked.get("key", ""))
        is_foreign = bool(origin) and origin.partition("://")[2] != URL(scope=scope).netloc
        if key and key.kind == SECRET:
            if is_foreign or not bearer:
                raise HTTPException(
                    403, "The secret key is for servers, in the Authorization header. Pages use a public key."
                )
            return key
        if not self._rate_limit.allows((scope["client"] or ("",))[0], self._state.settings.rate):
            raise HTTPException(429, "Too many requests from this address.", {"Retry-After": "1"})
        if key is None or key.kind != PUBLIC:
            listing = HttpApi().action(Action("keys"))
            advice = f"The key is missing, wrong or revoked. Send `Authorization: Bearer KEY`; see {listing}."
            raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
        if OPEN_TO_PUBLIC_KEYS.get(scope["path"]) != scope["method"]:
            raise HTTPException(403, "This needs the secret key.")
        is_listed = origin in self._state.settings.origins or (scope["path"], origin) == _FROM_A_SANDBOX
        if is_foreign and not is_listed:
            raise HTTPException(403, "This site is not among the `origins`. Allow it on the Storefront page.")
        return key

    def _key_of(self, token: str) -> Key | None:
        if self._environment_digest and hmac.compare_digest(digest(token), self._environment_digest):
            return _ENVIRONMENT_KEY
        return self._state.keys.find(token) if token else None


async def _buffer_body(scope: Scope, headers: dict[bytes, bytes], receive: Receive, key: Key) -> Receive:
    limit = MAX_BODY_BYTES if key.kind == SECRET else MAX_PUBLIC_BODY_BYTES
    body, more = bytearray(), True
    while more:
        if int(headers.get(b"content-length", 0)) <= limit:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise HTTPException(400, "The body was cut short.")
            body += message.get("body", b"")
            more = message.get("more_body", False)
        if max(len(body), int(headers.get(b"content-length", 0))) > limit:
            raise HTTPException(413, f"A body has at most {limit:,} bytes. Post less at a time.")
    # Every body is JSON, and a browser's beacon cannot say so without a preflight.
    others = [header for header in scope["headers"] if header[0] != b"content-type"]
    scope["headers"] = [*others, (b"content-type", b"application/json")]
    waiting: list[Any] = [{"type": "http.request", "body": bytes(body)}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay


def sign(signing_secret: str, customer: str, expires: int) -> str:
    message = f"{expires}.{customer}".encode(errors="replace")
    return hmac.digest(signing_secret.encode(), message, "sha256").hex()


def require_order_signature(key: Key, order_id: str, signature: str) -> None:
    """No customer's signature can stand in, since its message begins with a number."""
    expected = hmac.digest(
        _signing_secret(key).encode(), f"order.{order_id}".encode(errors="replace"), "sha256"
    )
    if not hmac.compare_digest(expected.hex().encode(), signature.lower().encode(errors="replace")):
        raise HTTPException(403, "The signature is not that of this order under this key's signing secret.")


def require_signature(key: Key, customer: str, expires: int | None, signature: str | None) -> None:
    """The shop signs a customer's id, so that the widget sees that customer's list and no other."""
    if expires is None or signature is None:
        raise HTTPException(403, "With a public key, a customer needs `expires` and the shop's `signature`.")
    expected = sign(_signing_secret(key), customer, expires)
    if not hmac.compare_digest(expected.encode(), signature.lower().encode(errors="replace")):
        raise HTTPException(
            403, "The signature is not that of this customer under this key's signing secret."
        )
    if not time.time() < expires <= time.time() + LONGEST_VALIDITY + _CLOCK_SLACK:
        raise ExpiredSignatureError(403, "The signature has expired, or `expires` is more than 7 days ahead.")


def _signing_secret(key: Key) -> str:
    if key.signing_secret is None:
        raise HTTPException(
            403, "This key came from a backup. Enter its signing secret under Settings, Access."
        )
    return key.signing_secret
