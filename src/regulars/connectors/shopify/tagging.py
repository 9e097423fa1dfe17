"""A tag on Shopify's customers for each campaign. Nothing else about them is written."""

from collections.abc import Sequence
from functools import cached_property

from regulars.connectors.destination import Change, Destination, Rejections, Setup, list_name
from regulars.connectors.http import Json, chunks
from regulars.connectors.kinds import Credentials, Scope, require_scopes
from regulars.connectors.shopify.api import Api

WRITING = Scope("write_customers", "to tag the members of a campaign")
_AT_ONCE = 50  # a mutation costs 10 points, and a request may cost 1,000


class CustomerTags(Destination):
    batch = _AT_ONCE

    def __init__(self, credentials: Credentials, patient: bool) -> None:
        super().__init__(api := Api(credentials, patient=patient))
        self._unchecked = api

    @cached_property
    def _api(self) -> Api:
        require_scopes("Shopify", [WRITING], self._unchecked.access())
        return self._unchecked

    def prepare(self, campaign: str) -> None:
        _ = self._api  # a tag needs no making, but the permission can be checked

    def remove(self, campaign: str, changes: Sequence[Change]) -> Rejections:
        return self._mutate("tagsRemove", [campaign], self._customers([change.email for change in changes]))

    def write(self, campaign: str, changes: Sequence[Change]) -> Rejections:
        return {}

    def add(self, campaign: str, changes: Sequence[Change]) -> Rejections:
        emails = [change.email for change in changes]
        customers = self._customers(emails)
        rejections = {
            email: "Shopify has no customer with their email." for email in emails if email not in customers
        }
        for email, customer in customers.items():
            if (customer["defaultEmailAddress"] or {}).get("marketingState") == "UNSUBSCRIBED":
                rejections[email] = "They are unsubscribed in Shopify."
        willing = {email: customer for email, customer in customers.items() if email not in rejections}
        return rejections | self._mutate("tagsAdd", [campaign], willing)

    def erase(self, campaigns: Sequence[str], emails: Sequence[str]) -> str:
        for some in chunks(emails, _AT_ONCE):
            if refused := self._mutate("tagsRemove", campaigns, self._customers(some)):
                raise self.client.failure(min(refused.values()))
        return "Their campaigns' tags are removed from Shopify."

    def _customers(self, emails: Sequence[str]) -> dict[str, Json]:
        field = "customerByIdentifier(identifier: {emailAddress: $}) { id defaultEmailAddress { marketingState } }"
        found = self._for_each("query", field, "String", emails)
        return {email: customer for email, customer in zip(emails, found, strict=True) if customer}

    def _mutate(self, name: str, campaigns: Sequence[str], customers: dict[str, Json]) -> Rejections:
        tags = ", ".join(f'"{list_name(key)}"' for key in campaigns)  # a key has only a-z, 0-9 and _
        field = f"{name}(id: $, tags: [{tags}]) {{ userErrors {{ message }} }}"
        results = self._for_each("mutation", field, "ID", [customer["id"] for customer in customers.values()])
        return {
            email: f"Shopify refused it: {self.client.quoted(result['userErrors'][0]['message'])}."
            for email, result in zip(customers, results, strict=True)
            if result["userErrors"]
        }

    def _for_each(self, operation: str, field: str, type: str, values: Sequence[str]) -> list[Json]:
        """One request that has the field once for each value, which takes the place of its `$`."""
        variables = {f"v{number}": value for number, value in enumerate(values)}
        declared = ", ".join(f"${name}: {type}!" for name in variables)
        fields = " ".join(f"{name}: {field.replace('$', f'${name}')}" for name in variables)
        found = self._api.query(f"{operation}({declared}) {{ {fields} }}", **variables) if values else {}
        return [found[name] for name in variables]


def setup(campaign: str) -> Setup:
    return Setup(
        f"This checks that the Regulars app has the scope {WRITING.name}.",
        (
            f"In Shopify, make a customer segment with the condition customer_tags CONTAINS '{list_name(campaign)}'.",
            "Mail that segment, or start an automation when someone joins it. Shopify gets no products.",
        ),
    )
