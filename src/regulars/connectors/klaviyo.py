"""Klaviyo: a list for each campaign, and properties on its members' profiles.

Its calls to subscribe and unsubscribe are never made. The first wipes earlier unsubscribes, and the second, for
someone who is not on the list, ends all their mail.

It never ran against Klaviyo. The tests check it against the SDK `klaviyo-api` 24.0.0, of revision 2026-07-15.
It is assumed that one malformed email refuses a whole import and points to its row, and that a rejected row's
error has its email.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import httpx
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
from regulars.connectors.http import Client, Json, ServiceError, chunks, json_of
from regulars.connectors.kinds import API_ADDRESS, URL, Access, ConnectionKind, Credentials, Field
from regulars.connectors.product_block import CELL, TABLE, inert, shown_products

REVISION = "2026-07-15"
_JOBS, _MEDIA_TYPE = "profile-bulk-import-jobs", "application/vnd.api+json"
_MOST_BYTES = 4_500_000  # of an import; Klaviyo takes 5 MB
_PAGE, _MOST_ADDED = 100, 1_000
_SHARED = ("first_name", "segment", "value", "risk", "next_order")
_SUPPRESSED_AT = "subscriptions.email.marketing.suppression.timestamp"
# A bounce, or the owner's own suppression, is not the customer's word.
_NOES = ("UNSUBSCRIBE", "SPAM_COMPLAINT")


class Klaviyo(Destination):
    batch = 5_000

    def __init__(self, credentials: Credentials, patient: bool) -> None:
        key, url = credentials["key"], credentials.get(URL, "https://a.klaviyo.com")
        headers = {"Authorization": f"Klaviyo-API-Key {key}", "revision": REVISION}
        headers |= {"Accept": _MEDIA_TYPE, "Content-Type": _MEDIA_TYPE}
        super().__init__(Client("Klaviyo", url, secrets=[key], headers=headers, patient=patient))

    def account(self) -> str:
        for path in ("api/lists", "api/profiles"):
            self.client.call("GET", path, params={"page[size]": 1})
        [account] = self.client.call("GET", "api/accounts")["data"]
        return str(account["attributes"]["contact_information"]["organization_name"] or account["id"])

    def prepare(self, campaign: str) -> None:
        self._list(campaign, create=True)

    def unfinished_jobs(self) -> set[str]:
        return {job["id"] for job in self._all(_JOBS, {"filter": 'any(status,["queued","processing"])'})}

    def non_subscribers(self, has_agreed: Mapping[str, bool]) -> set[str]:
        """Its flows also mail profiles that never subscribed, so a list must not have those without a yes."""
        unknown = [email for email, agreed in has_agreed.items() if not agreed]
        profiles = self._profiles(unknown)
        return set(unknown) - {
            e for e, own in profiles.items() if _marketing(own).get("consent") == "SUBSCRIBED"
        }

    def remove(self, campaign: str, changes: Sequence[Change]) -> Rejections:
        profiles = self._profiles([change.email for change in changes])
        self._relate("DELETE", self._list(campaign), list(profiles.values()))
        return {}

    def write(self, campaign: str, changes: Sequence[Change]) -> Rejections:
        # An import creates the profiles that are missing, and an address may have changed since the run.
        strangers = self.non_subscribers({change.email: change.has_agreed for change in changes})
        rejections = dict.fromkeys(strangers, "They are not subscribed in Klaviyo, and gave the shop no yes.")
        profiles = [_profile(campaign, change) for change in changes if change.email not in strangers]
        largest = max((len(orjson.dumps(profile)) for profile in profiles), default=1)
        for some in chunks(profiles, max(_MOST_BYTES // largest, 1)):
            if job := self._start_import(some, rejections):
                self._finish_import(job, rejections)
        return rejections

    def add(self, campaign: str, changes: Sequence[Change]) -> Rejections:
        emails, profiles = [change.email for change in changes], dict[str, Json]()

        def has_all() -> bool:  # a new profile may take a moment to be found
            profiles.update(self._profiles([email for email in emails if email not in profiles]))
            return all(email in profiles for email in emails)

        wait_until(has_all, 30)
        list_id = self._list(campaign, create=True)
        rejections = {email: why for email in emails if (why := _obstacle(profiles.get(email), list_id))}
        self._relate("POST", list_id, [profiles[email] for email in emails if email not in rejections])
        return rejections

    def erase(self, campaigns: Sequence[str], emails: Sequence[str]) -> str:
        profiles = list(self._profiles(emails).values())
        names = [*(f"regulars_{name}" for name in _SHARED), *map(_products_property, campaigns)]
        for campaign in campaigns:
            self._relate("DELETE", self._list(campaign), profiles)
        for profile in profiles:
            data = {"type": "profile", "id": profile["id"], "attributes": {}, **_unsetting(names)}
            self.client.call("PATCH", f"api/profiles/{profile['id']}", json={"data": data})
        return "Their lists and properties are removed from Klaviyo. Left to do: delete their profile there."

    def unsubscribes(self, since: datetime | None) -> Iterator[Mapping[str, datetime]]:
        start = (since or datetime(2000, 1, 1, tzinfo=UTC)).strftime("%Y-%m-%dT%H:%M:%SZ")
        for page in self._pages("profiles", _with_consent(f"greater-than({_SUPPRESSED_AT},{start})")):
            yield {
                email: datetime.fromisoformat(found["timestamp"])
                for profile in page
                for found in sorted(
                    _marketing(profile).get("suppression") or (), key=lambda s: s["timestamp"]
                )
                if found["reason"] in _NOES and (email := profile["attributes"].get("email"))
            }

    def _start_import(self, profiles: Sequence[Json], rejections: Rejections) -> str | None:
        """One malformed profile makes Klaviyo refuse them all, and point to it."""
        while profiles:
            data = {"type": "profile-bulk-import-job", "attributes": {"profiles": {"data": profiles}}}
            try:
                return str(self.start_job(f"api/{_JOBS}", {"data": data})["data"]["id"])
            except ServiceError as error:
                problems = error.answer.get("errors", ()) if error.status == 400 else ()
                refused = {
                    profiles[int(place[1])]["attributes"]["email"]: self._refusal(problem)
                    for problem in problems
                    if (place := re.search(r"/profiles/data/(\d+)", str(problem.get("source"))))
                }
                if not refused:
                    raise
            rejections |= refused
            profiles = [profile for profile in profiles if profile["attributes"]["email"] not in refused]
        return None

    def _finish_import(self, id: str, rejections: Rejections) -> None:
        job: Json = {}

        def has_ended() -> bool:
            job.update(self.client.call("GET", f"api/{_JOBS}/{id}")["data"]["attributes"])
            return job["status"] in ("complete", "cancelled")

        wait_until(has_ended, JOB_SECONDS)
        if job["status"] != "complete":
            raise self.client.failure(f"its import of the profiles is {job['status']}")
        for error in self._all(f"{_JOBS}/{id}/import-errors", {}) if job.get("failed_count") else ():
            payload = error["attributes"].get("original_payload") or {}
            if not (email := payload.get("attributes", payload).get("email")):
                raise self.client.failure("it refused a profile, and does not say which")
            rejections[email.lower()] = self._refusal(error["attributes"])

    def _refusal(self, problem: Json) -> str:
        return f"Klaviyo refused it: {self.client.quoted(problem.get('detail'))}."

    def _list(self, campaign: str, *, create: bool = False) -> str | None:
        name = list_name(campaign)

        def attempt() -> str | None:  # it looks again first, in case only the answer was lost
            response = self.client.send("GET", "api/lists", params={"filter": f'equals(name,"{name}")'})
            found = json_of(response)["data"]
            if create and not found:
                data = {"type": "list", "attributes": {"name": name}}
                found = [json_of(self.client.send("POST", "api/lists", json={"data": data}))["data"]]
            return str(min(found, key=lambda own: own["attributes"]["created"])["id"]) if found else None

        return self.client.retrying(attempt)

    def _relate(self, method: str, list_id: str | None, profiles: Sequence[Json]) -> None:
        for some in chunks(profiles if list_id else (), _MOST_ADDED):
            data = [{"type": "profile", "id": profile["id"]} for profile in some]
            self.client.call(method, f"api/lists/{list_id}/relationships/profiles", json={"data": data})

    def _profiles(self, emails: Sequence[str]) -> dict[str, Json]:
        return {
            (profile["attributes"].get("email") or "").lower(): profile
            for some in chunks(emails, _PAGE)
            for profile in self._all("profiles", _with_consent(f"any(email,{orjson.dumps(some).decode()})"))
        }

    def _all(self, path: str, query: Json) -> Iterator[Json]:
        return (item for page in self._pages(path, query) for item in page)

    def _pages(self, path: str, query: Json) -> Iterator[list[Json]]:
        """Only the cursor is taken from a link, so the key goes to no other address."""
        query = {**query, "page[size]": _PAGE}
        while True:
            page = self.client.call("GET", f"api/{path}", params=query)
            yield page["data"]
            if not (following := (page.get("links") or {}).get("next")):
                return
            if (cursor := httpx.URL(following).params.get("page[cursor]")) == query.get("page[cursor]"):
                raise self.client.failure("a page was repeated")
            query["page[cursor]"] = cursor


def _products_property(campaign: str) -> str:
    return f"regulars_{campaign}_products"


def _profile(campaign: str, change: Change) -> Json:
    """The profile's own name is left alone. Each campaign has its own property for products."""
    values = {f"regulars_{name}": change.properties[name] for name in _SHARED}
    known: Json = {name: inert(v) if isinstance(v, str) else v for name, v in values.items() if v is not None}
    known[_products_property(campaign)] = shown_products(change.properties)
    attributes = {"email": change.email, "properties": known}
    return {"type": "profile", "attributes": attributes, **_unsetting([n for n in values if n not in known])}


def _unsetting(names: list[str]) -> Json:
    return {"meta": {"patch_properties": {"unset": names}}} if names else {}


def _with_consent(condition: str) -> Json:
    fields = {"additional-fields[profile]": "subscriptions", "fields[profile]": "email,subscriptions"}
    return {"filter": condition, **fields}


def _marketing(profile: Json) -> Json:
    found: Any = profile["attributes"]
    for name in ("subscriptions", "email", "marketing"):
        found = found.get(name) or {}
    return dict(found)


def _obstacle(profile: Json | None, list_id: str | None) -> str | None:
    if profile is None:
        return "Klaviyo shows no profile with their email."
    marketing = _marketing(profile)
    has_left = any(found["list_id"] == list_id for found in marketing.get("list_suppressions") or ())
    if has_left or not marketing.get("can_receive_email_marketing"):
        return "They are unsubscribed or suppressed in Klaviyo."
    return None


def _test(credentials: Credentials) -> Access:
    with Klaviyo(credentials, False) as klaviyo:
        return Access(klaviyo.account())


def _setup(campaign: str) -> Setup:
    cell = CELL.format(
        if_url="{% if item.url %}",
        if_image="{% if item.image_url %}",
        end="{% endif %}",
        **{name: f"{{{{ item.{name} }}}}" for name in ("name", "url", "image_url", "price")},
    )
    loop = f"{{% for item in person|lookup:'{_products_property(campaign)}' %}}\n{cell}\n{{% endfor %}}"
    steps = (
        f"In Klaviyo, create a flow with the trigger Added to list, and choose {list_name(campaign)}.",
        "In the trigger, allow re-entry. Otherwise Klaviyo mails each person only once, ever.",
        "Add an email to the flow, and paste the product block into an HTML block of it.",
        "Set the flow live before you switch the campaign on. It mails only those who join afterwards.",
    )
    return Setup(f"This creates the empty list {list_name(campaign)}.", steps, TABLE.format(cells=loop))


KIND = ConnectionKind(
    name="klaviyo",
    title="Klaviyo",
    summary="Sends each campaign to a list, with every member's products, and reads unsubscribes back.",
    steps=(
        "In Klaviyo, open Settings > API keys, and choose Create Private API Key.",
        "Name it Regulars, and choose Custom Key. Give it read access to Accounts, and full access to List and "
        "Profiles. Leave Subscriptions at no access.",
        "Create the key, and copy it. It is shown only once.",
    ),
    fields=(Field("key", "Private API key", "It begins with pk_.", secret=True), API_ADDRESS),
    test=_test,
    destination=Klaviyo,
    setup=_setup,
    has_unsubscribes=True,
)
