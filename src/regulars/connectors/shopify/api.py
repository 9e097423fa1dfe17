"""Calls to Shopify: its tokens, its throttling by cost, and nodes with more children than one query may hold."""

import re
import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import httpx

from regulars.connectors.http import (
    AccessError,
    Client,
    Json,
    ServiceError,
    TransientError,
    checked_url,
    chunks,
    is_loopback,
    json_of,
    time_of,
)
from regulars.connectors.kinds import URL, Access, Credentials
from regulars.connectors.shopify import queries
from regulars.connectors.shopify.queries import Node
from regulars.errors import RegularsError

VERSION = "2026-10"


def number_of(gid: str) -> int:
    return int(gid.rpartition("/")[2])


def gid_of(node: Node, number: int) -> str:
    return f"gid://shopify/{node.type}/{number}"


class Api(Client):
    def __init__(self, credentials: Credentials, *, patient: bool = True) -> None:
        self._app = {name: credentials.get(name, "") for name in ("client_id", "client_secret")}
        self._token, self._may_renew = credentials.get("token"), all(self._app.values())
        if not (self._token or self._may_renew):
            raise AccessError("Shopify needs the app's client ID and client secret, or else an access token.")
        secrets = [self._app["client_secret"], self._token or ""]
        super().__init__("Shopify", str(_store_url(credentials[URL])), secrets=secrets, patient=patient)
        self.now = time.time()  # on Shopify's clock, as of its latest answer
        self.shop: Json = {}  # once `access` was called

    def access(self) -> Access:
        found = self.query(queries.ACCESS)
        self.shop = found["shop"]
        granted = {scope["handle"] for scope in found["currentAppInstallation"]["accessScopes"]}
        granted |= {scope.replace("write_", "read_", 1) for scope in granted}
        if "read_customers" in granted:
            self.query(queries.PROTECTED_DATA)
        return Access(self.shop["myshopifyDomain"], granted)

    def query(self, text: str, **variables: object) -> Json:
        """The `data` of a query, or of a mutation that is safe to repeat."""
        return self.retrying(lambda: self.attempt(text, **variables))

    def attempt(self, text: str, **variables: object) -> Json:
        response = self._post({"query": text, "variables": variables})
        answer, self.now = json_of(response), time_of(response)
        if not isinstance(answer, dict) or not (answer.get("errors") or answer.get("data")):
            raise TransientError("its answer has no data")
        if errors := answer.get("errors"):
            raise self._explained(errors if isinstance(errors, list) else [{"message": errors}], answer)
        return dict(answer["data"])

    def nodes(self, node: Node, gids: Sequence[str]) -> Iterator[tuple[str, Json | None]]:
        """Each id with its node and all of that node's children, or with None if Shopify does not show it."""
        for some in chunks(gids, node.per_query):
            for gid, found in zip(some, self.retrying(partial(self._nodes, node, some)), strict=True):
                yield gid, found if found and self._add_children(node, found) else None

    def _nodes(self, node: Node, gids: Sequence[str]) -> list[Json | None]:
        found = self.attempt(node.by_ids(), ids=gids)["nodes"]
        is_shifted = any(own and own["id"] != gid for own, gid in zip(found, gids, strict=False))
        if is_shifted or len(found) != len(gids):
            raise TransientError("a page was short or repeated")
        return list(found)

    def _add_children(self, node: Node, found: Json) -> bool:
        """False if the node was deleted meanwhile."""
        for nested in node.nested:
            page, cursors = found[nested.name], list[str]()
            while nested.per_page and page["pageInfo"]["hasNextPage"]:
                cursors.append(page["pageInfo"]["endCursor"])
                page = self.next_page(node.more_of(nested), ("node", nested.name), cursors, id=found["id"])
                if page is None:
                    return False
                found[nested.name]["nodes"] += page["nodes"]
        return True

    def next_page(self, text: str, path: Sequence[str], cursors: Sequence[str], **variables: object) -> Any:
        """The connection at that path in the answer, after the last of the `cursors` that were followed so far."""

        def attempt() -> Any:
            page: Any = self.attempt(text, after=cursors[-1] if cursors else None, **variables)
            for name in path:
                page = page and page[name]
            if page and page["pageInfo"]["endCursor"] in cursors:
                raise TransientError("a page was repeated")
            return page

        return self.retrying(attempt)

    def _post(self, body: Json) -> httpx.Response:
        path = f"admin/api/{VERSION}/graphql.json"
        if self._token:
            try:
                return self.send("POST", path, json=body, headers={"X-Shopify-Access-Token": self._token})
            except AccessError as error:
                if error.status != 401 or not self._may_renew:
                    raise
        self._token = None
        self._token = self._new_token()
        return self.send("POST", path, json=body, headers={"X-Shopify-Access-Token": self._token})

    def _new_token(self) -> str:
        """It lasts a day, and is never stored."""
        try:
            response = self.send(
                "POST", "admin/oauth/access_token", json={**self._app, "grant_type": "client_credentials"}
            )
        except ServiceError as error:
            if error.status not in (400, 404):
                raise
            raise AccessError(
                "Shopify refused the credentials. They may be mistyped or revoked, or the app is not installed in "
                "this store. The app and the store must belong to one organisation."
            ) from None
        if not isinstance(answer := json_of(response), dict) or not answer.get("access_token"):
            raise TransientError("its answer has no token")
        self.secrets.add(token := str(answer["access_token"]))
        return token

    def _explained(self, errors: list[Json], answer: Json) -> ServiceError:
        codes, said = {error.get("extensions", {}).get("code") for error in errors}, errors[0].get("message")
        if "THROTTLED" in codes:
            cost, wait = answer.get("extensions", {}).get("cost"), None
            if cost and (status := cost["throttleStatus"])["restoreRate"]:
                wait = max(
                    (cost["requestedQueryCost"] - status["currentlyAvailable"]) / status["restoreRate"], 1
                )
            return TransientError("it is asked too much at once", wait=wait)
        if "ACCESS_DENIED" in codes:
            return denied(self.quoted(said))
        if codes & {"INTERNAL_SERVER_ERROR", "TIMEOUT"}:
            return TransientError(self.quoted(said))
        return self.failure(str(said))


def denied(said: str) -> AccessError:
    return AccessError(
        f"Shopify denied access ({said}). Check the app's scopes, and that it may see protected customer data, "
        "with name, email, phone and address."
    )


def _store_url(typed: str) -> httpx.URL:
    url = checked_url(typed)
    if url.host == "admin.shopify.com" and (store := re.match(r"/store/([a-z0-9-]+)", url.path)):
        return checked_url(f"{store[1]}.myshopify.com")
    if not (url.host.endswith(".myshopify.com") or is_loopback(url)):
        raise RegularsError(
            "Give the store's address at Shopify, such as my-store.myshopify.com. Settings > Domains shows it."
        )
    return url.copy_with(raw_path=b"/", fragment=None)
