"""Bulk operations, by which Shopify writes all orders, products or customers into one file."""

import logging
import tempfile
from array import array
from collections.abc import Iterator
from typing import IO

import numpy as np
import orjson

from regulars.connectors import http
from regulars.connectors.http import Client, Json, TransientError
from regulars.connectors.shopify import queries
from regulars.connectors.shopify.api import Api, denied
from regulars.connectors.shopify.queries import Node

log = logging.getLogger("regulars")

_LONGEST_POLL, _LONGEST_WAIT = 10, 6 * 3_600  # seconds
_UNFINISHED = ("CREATED", "RUNNING")


def start(api: Api, kind: str) -> str:
    """The operation's id. One that is started twice does no harm."""

    def attempt() -> str:
        answer = api.attempt(queries.START_BULK, query=queries.bulk(kind))["bulkOperationRunQuery"]
        for error in answer["userErrors"]:
            is_busy = error["code"] in ("LIMIT_REACHED", "OPERATION_IN_PROGRESS")
            raise TransientError(error["message"], wait=30) if is_busy else api.failure(error["message"])
        return str(answer["bulkOperation"]["id"])

    return api.retrying(attempt)


def wait_for(api: Api, id: str, kind: str) -> Json | None:
    """The operation once it is complete, or None if it has failed or expired."""
    waited, step = 0.0, 0.5
    while (found := api.query(queries.BULK_STATUS, id=id)["bulkOperation"]) and found[
        "status"
    ] in _UNFINISHED:
        if waited > _LONGEST_WAIT:
            raise api.failure(f"it is still listing the {kind}s. The next sync goes on waiting")
        if step == _LONGEST_POLL:
            log.info("Shopify is listing the %ss: %s entries so far.", kind, f"{int(found['objectCount']):,}")
        http.pause(step)
        waited, step = waited + step, min(2 * step, _LONGEST_POLL)
    if found and found["errorCode"] == "ACCESS_DENIED":
        raise denied(f"to the list of all {kind}s")
    return found if found and found["status"] == "COMPLETED" else None


def read(operation: Json, node: Node) -> Iterator[Json]:
    """The result's nodes, each with its children, as an ordinary query would give them."""
    if not operation["url"]:
        return  # there are none
    # The address is on another host, and is its own key. The file has no name, so a crash leaves nothing behind.
    with (
        Client("Shopify", operation["url"], secrets=[operation["url"]]) as storage,
        tempfile.TemporaryFile() as file,
    ):
        storage.download(file)
        try:
            lines = _Lines(file)
        except ValueError:
            lines = None
        if lines is None or lines.count < int(operation["objectCount"]):
            raise storage.failure("its file is cut short. Try again later")
        yield from lines.children_of("", node)


class _Lines:
    """A child may stand anywhere after its parent. Only the lines' places are kept in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        parents, places, place = array("q"), array("q"), 0
        for line in file:
            parents.append(hash(orjson.loads(line).get("__parentId", "")))
            places.append(place)
            place += len(line)
        order = np.argsort(parents, kind="stable")
        self._file, self.count = file, len(places)
        self._parents, self._places = np.asarray(parents)[order], np.asarray(places)[order]

    def children_of(self, parent: str, node: Node) -> Iterator[Json]:
        first = self._parents.searchsorted(hash(parent))
        last = self._parents.searchsorted(hash(parent), "right")
        for place in self._places[first:last]:
            self._file.seek(place)
            found = orjson.loads(self._file.readline())
            for nested in node.nested:  # no node has more than one
                found[nested.name] = {"nodes": list(self.children_of(found["id"], nested.node))}
            yield found
