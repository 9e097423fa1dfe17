"""Shopify, through its Admin GraphQL API."""

from collections.abc import Mapping

import orjson

from regulars.connectors.kinds import (
    SOURCE,
    URL,
    Access,
    ConnectionKind,
    Credentials,
    Field,
    require_signature,
)
from regulars.connectors.shopify.api import Api
from regulars.connectors.shopify.syncing import SCOPES, sync
from regulars.connectors.shopify.tagging import CustomerTags, setup
from regulars.connectors.shopify.webhooks import delivery_url, subject_of


def _test(credentials: Credentials) -> Access:
    delivery_url(credentials)
    with Api(credentials, patient=False) as api:
        return api.access()


def _read_webhook(credentials: Credentials, headers: Mapping[str, str], body: bytes) -> str | None:
    require_signature(credentials.get("client_secret"), body, headers.get("x-shopify-hmac-sha256", ""))
    return subject_of(headers.get("x-shopify-topic", ""), orjson.loads(body))


KIND = ConnectionKind(
    name="shopify",
    title="Shopify",
    summary="Orders, refunds, products, stock, customers and their consent, every 15 minutes.",
    steps=(
        "Open Shopify's Dev Dashboard, at dev.shopify.com, as the store's owner. Create an app named Regulars.",
        f"Create a version of the app with these scopes, and release it: {', '.join(s.name for s in SCOPES)}. "
        "Leave out read_all_orders if Shopify does not offer it to you. "
        "Add write_customers if campaigns are to tag customers.",
        "Under Settings > Access requests, switch on protected customer data, with name, email, phone and address.",
        "Install the app in your store. Then copy its client ID and its secret from the app's Settings.",
    ),
    fields=(
        Field(URL, "The store's Shopify address", "Such as my-store.myshopify.com."),
        Field("client_id", "Client ID", optional=True, usual=True),
        Field("client_secret", "Client secret", secret=True, optional=True, usual=True),
        Field(
            "token",
            "Access token",
            "In place of the two above, for an app that was made in the store's admin before 2026.",
            secret=True,
            optional=True,
        ),
        Field(
            "public_url",
            "This server's public address",
            "Such as https://regulars.example. Shopify then tells it of each change at once.",
            optional=True,
        ),
        SOURCE,
    ),
    scopes=SCOPES,
    test=_test,
    sync=sync,
    read_webhook=_read_webhook,
    destination=CustomerTags,
    setup=setup,
)
