"""Any other program: deliveries are posted to it as JSON, signed as in the Standard Webhooks specification."""

import hmac
import time
from base64 import b64decode, b64encode
from collections.abc import Sequence
from hashlib import sha256
from uuid import uuid4

import orjson

from regulars.connectors.destination import Change, Destination, Rejections
from regulars.connectors.http import Client, Json
from regulars.connectors.kinds import URL, Access, ConnectionKind, Credentials, Field
from regulars.errors import RegularsError

_SHORTEST_SECRET = 16
_SENT = ("id", "action", "customer_id", "email", "run", "properties")


class Webhook(Destination):
    batch = 100

    def __init__(self, credentials: Credentials, patient: bool) -> None:
        self._key = _key_of(credentials["secret"])
        super().__init__(
            Client("the webhook", credentials[URL], secrets=[credentials["secret"]], patient=patient)
        )

    def remove(self, campaign: str, changes: Sequence[Change]) -> Rejections:
        return self._deliver(campaign, changes, "leave")

    def write(self, campaign: str, changes: Sequence[Change]) -> Rejections:
        return self._deliver(campaign, changes, "update")

    def add(self, campaign: str, changes: Sequence[Change]) -> Rejections:
        return self._deliver(campaign, changes, "join")

    def erase(self, campaigns: Sequence[str], emails: Sequence[str]) -> str:
        self.post(uuid4().hex, {"type": "forget", "campaigns": campaigns, "emails": emails})
        return "The webhook was told to forget them. Left to do: check that it did."

    def post(self, id: str, message: Json) -> None:
        body = orjson.dumps(message)

        def attempt() -> None:
            now = str(int(time.time()))
            signature = b64encode(hmac.digest(self._key, f"{id}.{now}.".encode() + body, "sha256")).decode()
            headers = {"webhook-id": id, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
            self.client.send("POST", content=body, headers={"Content-Type": "application/json", **headers})

        self.client.retrying(attempt)

    def _deliver(self, campaign: str, changes: Sequence[Change], action: str) -> Rejections:
        if chosen := [
            {name: getattr(own, name) for name in _SENT} for own in changes if own.action == action
        ]:
            message = {"type": "deliveries", "campaign": campaign, "deliveries": chosen}
            self.post(sha256(orjson.dumps(message)).hexdigest()[:32], message)
        return {}


def _key_of(secret: str) -> bytes:
    try:
        key = b64decode(secret[6:], validate=True) if secret.startswith("whsec_") else secret.encode()
    except ValueError:
        raise RegularsError("What follows whsec_ in the secret must be base64. Copy it again.") from None
    if len(key) < _SHORTEST_SECRET:
        raise RegularsError(
            f"The secret is too easy to guess. Give it {_SHORTEST_SECRET} characters or more."
        )
    return key


def _test(credentials: Credentials) -> Access:
    with Webhook(credentials, False) as webhook:
        webhook.post(uuid4().hex, {"type": "test"})
        return Access(webhook.client.url.host)  # the rest of the address may be a secret


KIND = ConnectionKind(
    name="webhook",
    title="Webhook",
    summary="Posts who joins and leaves each campaign, with their products, to a program of your own.",
    steps=(
        "Set up an address that takes a POST of JSON, and answers with a status from 200 to 299.",
        "Make up a long random secret, and give it to that program too, so that it can check each signature.",
    ),
    fields=(
        Field(
            URL, "The address to post to", "Such as https://hooks.example/regulars. It gets a test message."
        ),
        Field("secret", "Signing secret", f"At least {_SHORTEST_SECRET} characters.", secret=True),
    ),
    test=_test,
    destination=Webhook,
)
