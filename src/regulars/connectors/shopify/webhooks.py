"""Subscribes to Shopify's webhooks, and says what one of them is about."""

from collections.abc import Set

from regulars.connectors.http import Json, checked_url
from regulars.connectors.kinds import Credentials
from regulars.connectors.mirror import CUSTOMER, ORDER, PRODUCT
from regulars.connectors.shopify import queries
from regulars.connectors.shopify.api import Api
from regulars.errors import RegularsError

INVENTORY, ERASED = "inventory", "erased"
_STOCK = "inventory_levels/update"
# What each topic is about, and the field that has its id.
_TOPICS = {
    **{
        f"{kind}s/{event}": (kind, "id")
        for kind in (PRODUCT, CUSTOMER)
        for event in ("create", "update", "delete")
    },
    **{f"orders/{event}": (ORDER, "id") for event in ("create", "updated", "delete")},
    "refunds/create": (ORDER, "order_id"),
    "customers_email_marketing_consent/update": (CUSTOMER, "customer_id"),
    _STOCK: (INVENTORY, "inventory_item_id"),
}


def subject_of(topic: str, body: Json) -> str | None:
    """The topic is not signed, so an erasure is known by its body."""
    if "orders_to_redact" in body:
        return f"{ERASED} {int(body['customer']['id'])}"
    kind, field = _TOPICS.get(topic, (None, ""))
    return kind and f"{kind} {int(body[field])}"


def delivery_url(credentials: Credentials) -> str | None:
    if "public_url" not in credentials:
        return None
    if "client_secret" not in credentials:
        raise RegularsError("Webhooks need the app's client secret, with which Shopify signs them.")
    return f"{str(checked_url(credentials['public_url'])).rstrip('/')}/webhooks/shopify"


def subscribe(api: Api, uri: str, granted: Set[str]) -> list[str]:
    """Adds what is missing, since Shopify drops a webhook that keeps failing. Gives a note if it is refused."""
    have = {
        found["topic"] for found in api.query(queries.SUBSCRIPTIONS, uri=uri)["webhookSubscriptions"]["nodes"]
    }
    for topic in _TOPICS:
        name = topic.replace("/", "_").upper()
        if name not in have and (topic != _STOCK or "read_inventory" in granted):
            answer = api.query(queries.SUBSCRIBE, topic=name, uri=uri)["webhookSubscriptionCreate"]
            if errors := answer["userErrors"]:
                said = api.quoted(errors[0]["message"])
                return [f"Shopify did not take the webhooks ({said}), so changes wait for a sync."]
    return []
