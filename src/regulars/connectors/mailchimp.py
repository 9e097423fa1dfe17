"""Mailchimp: a tag for each campaign, and merge fields on the members of one audience.

Only a PATCH without a status is sure to leave a subscription alone, so no contact is ever created.

It never ran against Mailchimp, and follows the SDK `mailchimp-marketing` 3.0.80 and its guides. These are
assumed: the limits of 30 fields and of ten characters in a field's tag, the answers when a bulk change of
tags changes nothing, and that an operation in a batch may skip the check of required fields.

Since campaigns share the products' fields, a join stays pending for a day after another campaign's.
"""

import re
import tarfile
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from hashlib import md5
from io import BytesIO

import orjson

from regulars.connectors.destination import (
    JOB_SECONDS,
    Change,
    Destination,
    Rejections,
    Setup,
    list_name,
    wait_until,
)
from regulars.connectors.http import (
    AccessError,
    Client,
    Json,
    ServiceError,
    TransientError,
    chunks,
    json_of,
    tolerating,
)
from regulars.connectors.kinds import API_ADDRESS, URL, Access, ConnectionKind, Credentials, Field
from regulars.connectors.product_block import CELL, TABLE, inert, shown_products
from regulars.errors import RegularsError

_PAGE, _MOST_TAGGED, _MOST_BYTES = 1_000, 500, 255
_RANKS = (1, 2, 3)  # an audience has room for 30 fields, so all campaigns share those of three products
_PARTS = {"name": "NAME", "url": "URL", "image_url": "IMAGE", "price": "PRICE"}
_PROPERTIES = {  # the tag, of at most ten characters, and the type
    "segment": ("RG_SEGMENT", "text"),
    "value": ("RG_VALUE", "number"),
    "risk": ("RG_RISK", "number"),
    "next_order": ("RG_NEXT", "text"),  # a date field would be read in the audience's own format
}
_FIELDS = {tag: (name, type) for name, (tag, type) in _PROPERTIES.items()} | {
    f"RG{rank}_{end}": (f"product {rank} {part}", "text") for rank in _RANKS for part, end in _PARTS.items()
}
_WITHOUT_REQUIRED = {"skip_merge_validation": "true"}  # a member may lack a field that the owner requires


class Mailchimp(Destination):
    batch = 5_000
    has_one_set_of_products = True

    def __init__(self, credentials: Credentials, patient: bool) -> None:
        key, self._audience = credentials["key"], credentials.get("audience")
        if not (centre := re.fullmatch(r"\w+-([a-z]+[0-9]+)", key, re.ASCII)):
            raise AccessError("A key of Mailchimp ends in its data centre, such as -us21. Copy all of it.")
        url = credentials.get(URL, f"https://{centre[1]}.api.mailchimp.com").rstrip("/")
        basic = b64encode(f"regulars:{key}".encode()).decode()
        headers = {"Authorization": f"Basic {basic}"}
        super().__init__(
            Client("Mailchimp", f"{url}/3.0", secrets=[key, basic], headers=headers, patient=patient)
        )

    @cached_property
    def audience(self) -> Json:
        every = self._all("lists", "lists", "id", "name")
        chosen = [found for found in every if self._audience in (None, found["id"], found["name"])]
        if len(chosen) != 1:
            choices = ", ".join(f"{found['name']} ({found['id']})" for found in every) or "none"
            raise RegularsError(f"Give the name or ID of one audience in Mailchimp. It has: {choices}.")
        return chosen[0]

    def prepare(self, campaign: str) -> None:
        self._tag(campaign, create=True)
        self._add_fields()

    def unfinished_jobs(self) -> set[str]:
        batches = self._all("batches", "batches", "id", "status")
        return {batch["id"] for batch in batches if batch["status"] != "finished"}

    def non_subscribers(self, has_agreed: Mapping[str, bool]) -> set[str]:
        members = self._all(self._path("members"), "members", "email_address", status="subscribed")
        return has_agreed.keys() - {member["email_address"].lower() for member in members}

    def remove(self, campaign: str, changes: Sequence[Change]) -> Rejections:
        tag = self._tag(campaign)
        for emails in chunks([change.email for change in changes] if tag else (), _MOST_TAGGED):
            for email in self._tag_in_bulk(tag, "remove", emails):
                self._untag(email, [campaign])
        return {}

    def write(self, campaign: str, changes: Sequence[Change]) -> Rejections:
        self._add_fields()
        waiting, rejections = {change.id: change for change in changes}, Rejections()

        def attempt() -> None:
            for result in self._run_batch([self._operation(change) for change in waiting.values()]):
                status = result["status_code"]
                if status == 429 or status >= 500 or result["operation_id"] not in waiting:
                    continue
                email = waiting.pop(result["operation_id"]).email
                if why := self._obstacle(status, orjson.loads(result["response"])):
                    rejections[email] = why
            if waiting:
                raise TransientError("it could not update some members")

        self.client.retrying(attempt)
        return rejections

    def add(self, campaign: str, changes: Sequence[Change]) -> Rejections:
        tag, emails = self._tag(campaign, create=True), [change.email for change in changes]
        ignored = [
            email for some in chunks(emails, _MOST_TAGGED) for email in self._tag_in_bulk(tag, "add", some)
        ]
        return dict.fromkeys(ignored, "Mailchimp did not tag them. They may have just unsubscribed.")

    def erase(self, campaigns: Sequence[str], emails: Sequence[str]) -> str:
        blanks = {"merge_fields": dict.fromkeys(_FIELDS.keys() & self._field_tags(), "")}
        for email in emails:
            if self._untag(email, campaigns):
                self.client.call("PATCH", self._member(email), params=_WITHOUT_REQUIRED, json=blanks)
        return "Their tags and fields are removed from Mailchimp. Left to do: delete the contact there."

    def unsubscribes(self, since: datetime | None) -> Iterator[Mapping[str, datetime]]:
        query = {"status": "unsubscribed"}
        if since:
            query["unsubscribed_since"] = since.isoformat(timespec="seconds")
        members = self._all(self._path("members"), "members", "email_address", "last_changed", **query)
        yield {member["email_address"]: datetime.fromisoformat(member["last_changed"]) for member in members}

    def _operation(self, change: Change) -> Json:
        body = orjson.dumps({"merge_fields": _merge_fields(change.properties)}).decode()
        path = f"/{self._member(change.email)}"
        return {
            "method": "PATCH",
            "path": path,
            "params": _WITHOUT_REQUIRED,
            "body": body,
            "operation_id": change.id,
        }

    def _run_batch(self, operations: list[Json]) -> list[Json]:
        batch = self.start_job("batches", {"operations": operations})

        def has_ended() -> bool:
            batch.update(self.client.call("GET", f"batches/{batch['id']}"))
            return bool(batch["status"] == "finished")

        if not wait_until(has_ended, JOB_SECONDS):
            raise self.client.failure(f"its update of the members is still {batch['status']}")
        with Client("Mailchimp", batch["response_body_url"]) as storage:  # another host, which gets no key
            storage.download(archive := BytesIO())
        try:
            with tarfile.open(fileobj=archive) as results:
                files = filter(None, (results.extractfile(entry) for entry in results if entry.isfile()))
                return [result for file in files for result in orjson.loads(file.read())]
        except (tarfile.TarError, EOFError, ValueError):
            raise TransientError("its results cannot be read") from None

    def _obstacle(self, status: int, answer: Json) -> str | None:
        if status in (401, 403):
            raise AccessError("Mailchimp does not let this key change contacts.", status)
        if status == 404:
            return "They are not in the Mailchimp audience, and Regulars adds nobody to it."
        if status != 200:
            return f"Mailchimp refused it: {self.client.quoted(answer.get('detail'))}."
        return None if answer["status"] == "subscribed" else "They are not subscribed in Mailchimp."

    def _tag_in_bulk(self, tag: int | None, verb: str, emails: Sequence[str]) -> list[str]:
        """Gives those whom Mailchimp passed over, as it may anyone who is not subscribed."""
        try:
            answer = self.client.call(
                "POST", self._path(f"segments/{tag}"), json={f"members_to_{verb}": emails}
            )
        except ServiceError as error:
            if error.status == 400 and "None of the emails" in str(error.answer):
                return list(emails)
            raise
        done = [member["email_address"] for member in answer["members_added"] + answer["members_removed"]]
        for problem in answer["errors"]:
            if "exist in the static segment" in problem["error"]:  # they were as wanted already
                done += problem["email_addresses"]
        return sorted(set(emails) - set(map(str.lower, done)))

    def _untag(self, email: str, campaigns: Sequence[str]) -> bool:
        """False if there is no such contact."""
        tags = [{"name": list_name(campaign), "status": "inactive"} for campaign in campaigns]
        with tolerating(404):
            self.client.call("POST", f"{self._member(email)}/tags", json={"tags": tags})
            return True
        return False

    def _tag(self, campaign: str, *, create: bool = False) -> int | None:
        """A tag is a static segment."""
        name, path = list_name(campaign), self._path("segments")

        def attempt() -> int | None:  # it looks again first, in case only the answer was lost
            found = [
                tag for tag in self._all(path, "segments", "id", "name", type="static") if tag["name"] == name
            ]
            if create and not found:
                found = [json_of(self.client.send("POST", path, json={"name": name, "static_segment": []}))]
            return int(found[0]["id"]) if found else None

        return self.client.retrying(attempt)

    def _field_tags(self) -> set[str]:
        return {field["tag"] for field in self._all(self._path("merge-fields"), "merge_fields", "tag")}

    def _add_fields(self) -> None:
        def attempt() -> None:
            present = self._field_tags()
            missing = [tag for tag in _FIELDS if tag not in present]
            for made, tag in enumerate(missing):
                name, type = _FIELDS[tag]
                field = {
                    "tag": tag,
                    "name": f"Regulars {name.replace('_', ' ')}",
                    "type": type,
                    "public": False,
                }
                try:
                    self.client.send("POST", self._path("merge-fields"), json=field)
                except ServiceError as error:
                    if error.status != 400:
                        raise
                    needed = len(missing) - made
                    raise ServiceError(
                        f"{error} The audience needs room for {needed} more fields.", 400
                    ) from None

        self.client.retrying(attempt)

    def _path(self, below: str) -> str:
        return f"lists/{self.audience['id']}/{below}"

    def _member(self, email: str) -> str:
        return self._path(f"members/{md5(email.lower().encode(), usedforsecurity=False).hexdigest()}")

    def _all(self, path: str, name: str, *fields: str, **query: str) -> list[Json]:
        found: list[Json] = []
        query["fields"] = ",".join(f"{name}.{field}" for field in fields)
        while True:
            page = self.client.call("GET", path, params={**query, "count": _PAGE, "offset": len(found)})
            found += (items := page.get(name, []))
            if len(items) < _PAGE:
                return found


def _merge_fields(properties: Json) -> Json:
    """Mailchimp cuts a value at 255 bytes, which would break a link, so a longer one is left out."""
    fields = {tag: properties[name] for name, (tag, _) in _PROPERTIES.items()}
    fields = {tag: v if isinstance(v, int | float) else _clipped(inert(v)) for tag, v in fields.items()}
    if "products" in properties:
        products = dict(enumerate(shown_products(properties), 1))
        for rank in _RANKS:
            for part, end in _PARTS.items():
                value = products.get(rank, {}).get(part, "")
                is_broken = part.endswith("url") and len(value) > _MOST_BYTES
                fields[f"RG{rank}_{end}"] = "" if is_broken else _clipped(value)
    return fields


def _clipped(text: str) -> str:
    return text.encode()[:_MOST_BYTES].decode(errors="ignore")


def _test(credentials: Credentials) -> Access:
    with Mailchimp(credentials, False) as mailchimp:
        return Access(mailchimp.audience["name"])


def _setup(campaign: str) -> Setup:
    def cell(rank: int) -> str:
        tags = {part: f"*|RG{rank}_{end}|*" for part, end in _PARTS.items()}
        return CELL.format(
            if_url=f"*|IF:RG{rank}_URL|*", if_image=f"*|IF:RG{rank}_IMAGE|*", end="*|END:IF|*", **tags
        )

    steps = (
        f"In Mailchimp, create an automation flow with the trigger Tag added, and choose {list_name(campaign)}.",
        "In the flow's settings, let contacts repeat it. Otherwise Mailchimp mails each person only once, ever.",
        "Add an email as its first step, and paste the product block into a Code block of it.",
        "Turn the flow on before you switch the campaign on. It mails only those who are tagged afterwards.",
    )
    made = f"This creates the tag {list_name(campaign)}, and {len(_FIELDS)} hidden fields that all campaigns share."
    return Setup(made, steps, TABLE.format(cells="\n".join(map(cell, _RANKS))))


KIND = ConnectionKind(
    name="mailchimp",
    title="Mailchimp",
    summary="Sends each campaign as a tag, with every member's products, and reads unsubscribes back.",
    steps=(
        "In Mailchimp, open your profile, then Extras > API keys, and choose Create A Key.",
        "Name it Regulars, generate it, and copy it. It is shown only once.",
    ),
    fields=(
        Field("key", "API key", "It ends in your data centre, such as -us21.", secret=True),
        Field("audience", "Audience", "Its name or ID. Needed only if you have several.", optional=True),
        API_ADDRESS,
    ),
    test=_test,
    destination=Mailchimp,
    setup=_setup,
    has_unsubscribes=True,
)
