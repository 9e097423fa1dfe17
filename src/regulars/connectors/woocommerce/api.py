"""Calls to WooCommerce: its two ways to authenticate, and paging through lists that change meanwhile."""

import hmac
import secrets
import time
from base64 import b64encode
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx

from regulars.connectors.http import (
    AccessError,
    Client,
    Json,
    ServiceError,
    TransientError,
    checked_url,
    json_of,
    time_of,
)
from regulars.connectors.kinds import URL, Credentials

PAGE_SIZE = 100  # the most that WooCommerce gives
_SAME_ANSWERS = 3  # after which an odd page is believed: WooCommerce leaves out what it cannot load
_MOST_IDLE_PAGES = 200
_encoded = partial(quote, safe="")


class Page(NamedTuple):
    rows: list[Json]
    last_id: int  # with `offset`, where to go on
    offset: int
    is_last: bool


class Api(Client):
    def __init__(self, credentials: Credentials, *, patient: bool = True) -> None:
        self._key, self._secret = credentials["key"], credentials["secret"]
        site = checked_url(credentials[URL])
        root = site.path.partition("/wp-admin")[0].partition("/wp-json")[0].rstrip("/")
        self.site = f"{site.netloc.decode()}{root}"
        basic = b64encode(f"{self._key}:{self._secret}".encode()).decode()
        super().__init__(
            "WooCommerce",
            f"{site.scheme}://{self.site}/wp-json/wc/v3",
            secrets=[self._key, self._secret, basic],
            headers={"Accept": "application/json", "Cache-Control": "no-cache"},
            patient=patient,
        )
        # Basic authentication needs HTTPS, and a host that hands the header on to PHP. Signing needs neither.
        self._ways: list[Any] = [(self._key, self._secret), self._sign]
        self.now = time.time()  # on the store's clock, as of its latest answer

    def count(self, path: str, **query: object) -> int:
        return self.retrying(lambda: self._list(path, {"per_page": 1, "_fields": "id", **query}))[1]

    def all(self, path: str, **query: object) -> list[Json]:
        return [row for page in self.pages(path, query) for row in page.rows]

    def pages(self, path: str, query: Json, last_id: int = 0, offset: int = 0) -> Iterator[Page]:
        """By rising id. Each page must overlap the one before, or else rows have shifted and it steps back."""
        overlap, idle, previous = max(PAGE_SIZE // 20, 1), 0, list[int]()
        while idle < _MOST_IDLE_PAGES:
            rows, total = self._page(path, query, offset, last_id, previous)
            previous, fresh = [row["id"] for row in rows], [row for row in rows if row["id"] > last_id]
            if offset and len(fresh) == len(rows):
                offset, idle = max(0, offset - (PAGE_SIZE << min(idle, 20)) // 2), idle + 1
                previous = []
                continue
            is_last, last_id = offset + PAGE_SIZE >= total, max([last_id, *previous])
            offset, idle = offset + max(len(rows) - overlap, 1), 0 if fresh else idle + 1
            yield Page(fresh, last_id, offset, is_last)
            if is_last:
                return
        raise self.failure("it keeps giving the same page. A cache in front of the shop may be the cause")

    def _page(
        self, path: str, query: Json, offset: int, last_id: int, previous: list[int]
    ) -> tuple[list[Json], int]:
        asked = {**query, "orderby": "id", "order": "asc", "per_page": PAGE_SIZE, "offset": offset}
        answers = []

        def attempt() -> tuple[list[Json], int]:
            rows, total = self._list(path, asked)
            answers.append(ids := [row["id"] for row in rows])
            if total > PAGE_SIZE and ids != sorted(ids):
                raise self.failure(f"it does not sort {path} by id when asked to. A plug-in may be the cause")
            is_short = len(ids) < min(PAGE_SIZE, total - offset)
            is_stale = ids and (ids == previous or (offset + PAGE_SIZE >= total and ids[-1] < last_id))
            if (is_short or is_stale) and answers.count(ids) < _SAME_ANSWERS:
                raise TransientError("a page was short or repeated")
            return rows, total

        return self.retrying(attempt)

    def _list(self, path: str, query: Json) -> tuple[list[Json], int]:
        response = self._get(path, query)
        rows, total, self.now = json_of(response), response.headers.get("X-WP-Total", ""), time_of(response)
        if not (isinstance(rows, list) and total.isdecimal()):
            raise TransientError("its answer is not a list with the header X-WP-Total")
        return rows, int(total)

    def _get(self, path: str, query: Json) -> httpx.Response:
        try:
            return self.send("GET", path, params=query, auth=self._ways[0])
        except AccessError as error:
            if error.status != 401:
                raise
            self._ways.reverse()
            return self.send("GET", path, params=query, auth=self._ways[0])
        except ServiceError as error:
            if error.status == 404 and path == "orders":
                raise self.failure(
                    "that address has no WooCommerce API. Check the address, and that Settings > Permalinks "
                    "in WordPress is not set to Plain"
                ) from None
            raise

    def _sign(self, request: httpx.Request) -> httpx.Request:
        """One-legged OAuth 1.0a, as in RFC 5849. The address then holds the key, but not the secret."""
        fields = {name: value for name, value in request.url.params.items() if name != "oauth_signature"} | {
            "oauth_consumer_key": self._key,
            "oauth_nonce": secrets.token_hex(16),
            "oauth_signature_method": "HMAC-SHA256",
            "oauth_timestamp": str(int(time.time())),
        }
        query = "&".join(f"{_encoded(name)}={_encoded(value)}" for name, value in sorted(fields.items()))
        signed = "&".join(map(_encoded, (request.method, str(request.url.copy_with(query=None)), query)))
        signature = b64encode(hmac.digest(f"{self._secret}&".encode(), signed.encode(), "sha256")).decode()
        request.url = request.url.copy_with(params={**fields, "oauth_signature": signature})
        return request
