"""What a connection does for campaigns: it keeps a list or tag of each, and its members' properties."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from itertools import count
from typing import Self

from regulars.connectors import http
from regulars.connectors.http import Json

Rejections = dict[str, str]  # the reason, by email

JOB_SECONDS, SETTLE_SECONDS = 3_600, 600  # the longest waits for a job of ours, and for those before it


@dataclass(frozen=True, slots=True)
class Change:
    """One delivery. `properties` are first_name, segment, value, risk, next_order, currency and products.

    Where `products` is absent, those that the destination has must stay.
    """

    id: str
    action: str  # join, update or leave
    customer_id: str
    email: str
    run: int
    properties: Json
    has_agreed: bool = False  # the shop has their own yes to marketing


@dataclass(frozen=True)
class Setup:
    """What the owner does once for a campaign, so that joining it starts a mail."""

    preparation: str  # what `Destination.prepare` does
    steps: Sequence[str]
    block: str = ""  # HTML that shows the products, for the mail's template


class Destination:
    """Any call may be repeated, and has no further effect then. None may change a subscription.

    A `campaign` is given by its key.
    """

    batch = 1_000  # changes in one call
    has_one_set_of_products = False  # for all campaigns of a person

    def __init__(self, client: http.Client) -> None:
        self.client = client

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()

    def prepare(self, campaign: str) -> None:
        """Makes the empty list, so that a flow can be built on it before anyone joins."""

    def unfinished_jobs(self) -> set[str]:
        return set()

    def settle(self, seconds: float = SETTLE_SECONDS) -> bool:
        """Waits for jobs that an interrupted call may have left, which would overwrite what follows."""
        earlier = self.unfinished_jobs()
        return not earlier or wait_until(lambda: not earlier & self.unfinished_jobs(), seconds)

    def start_job(self, path: str, body: Json) -> Json:
        """An attempt whose answer was lost may have started the job all the same."""
        attempts = count()

        def attempt() -> Json:
            if next(attempts):
                self.settle()
            return dict(http.json_of(self.client.send("POST", path, json=body)))

        return self.client.retrying(attempt)

    def non_subscribers(self, has_agreed: Mapping[str, bool]) -> set[str]:
        """The emails that it may not mail. Each comes with whether the shop has their own yes. Changes nothing."""
        return set()

    def remove(self, campaign: str, changes: Sequence[Change]) -> Rejections:
        """Takes them off the list: those who leave, and those who are about to join again."""
        raise NotImplementedError

    def write(self, campaign: str, changes: Sequence[Change]) -> Rejections:
        """Returns once the properties are in place."""
        raise NotImplementedError

    def add(self, campaign: str, changes: Sequence[Change]) -> Rejections:
        """Puts them on the list, which may start a mail at once."""
        raise NotImplementedError

    def erase(self, campaigns: Sequence[str], emails: Sequence[str]) -> str:
        """Removes all that was written on these people, and tells the owner what stays."""
        raise NotImplementedError

    def unsubscribes(self, since: datetime | None) -> Iterator[Mapping[str, datetime]]:
        """Pages of who has unsubscribed, and when."""
        return iter(())


def key_of(campaign: str) -> str:
    """A campaign's name in letters that any file, property and tag may have. Different names get different keys."""
    key = re.sub("[^a-z0-9]+", "_", campaign.lower()).strip("_")[:40]
    return key if key == campaign else f"{key}_{sha256(campaign.encode()).hexdigest()[:6]}".lstrip("_")


def list_name(key: str) -> str:
    """Of a campaign's list or tag, wherever it is."""
    return f"regulars_{key}"


def wait_until(is_done: Callable[[], bool], seconds: float) -> bool:
    """Asks at growing intervals. False if the time ran out."""
    waited, interval = 0.0, 1.0
    while not is_done():
        if waited >= seconds:
            return False
        http.pause(interval)
        waited, interval = waited + interval, min(interval * 2, 30)
    return True
