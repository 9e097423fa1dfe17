"""WooCommerce, through version 3 of its REST API."""

from collections.abc import Mapping

import orjson

from regulars.connectors.http import tolerating
from regulars.connectors.kinds import (
    SOURCE,
    URL,
    Access,
    ConnectionKind,
    Credentials,
    Field,
    Scope,
    require_signature,
)
from regulars.connectors.woocommerce.api import Api
from regulars.connectors.woocommerce.syncing import sync


def _test(credentials: Credentials) -> Access:
    """A key has the rights of its user, who may be allowed to see only some things."""
    granted = set()
    with Api(credentials, patient=False) as api:
        for name in ("orders", "products"):
            with tolerating(403):
                api.count(name)
                granted.add(f"read {name}")
        return Access(api.site, granted)


def _read_webhook(credentials: Credentials, headers: Mapping[str, str], body: bytes) -> str | None:
    if body.startswith(b"webhook_id="):
        return None  # the unsigned ping when a webhook is saved
    require_signature(credentials.get("webhook_secret"), body, headers.get("x-wc-webhook-signature", ""))
    if headers.get("x-wc-webhook-resource") != "product":
        return "orders"
    product = orjson.loads(body)
    return f"product {int(product.get('parent_id') or product['id'])}"


KIND = ConnectionKind(
    name="woocommerce",
    title="WooCommerce",
    summary="Orders, refunds, products and stock from your WordPress shop, every 15 minutes.",
    steps=(
        "In WordPress, open WooCommerce > Settings > Advanced > REST API, and choose Add key.",
        "Describe it as Regulars, choose an administrator or a shop manager as its user, "
        "and leave the permissions at Read.",
        "Generate the key, and copy the consumer key and the consumer secret. They are shown only once.",
    ),
    fields=(
        Field(URL, "The shop's address", "Such as https://shop.example."),
        Field("key", "Consumer key", "It begins with ck_.", secret=True),
        Field("secret", "Consumer secret", "It begins with cs_.", secret=True),
        Field(
            "webhook_secret",
            "Webhook secret",
            "To hear of changes at once, add webhooks under Advanced > Webhooks for created, updated and deleted "
            "orders and products. Deliver them to this server's /webhooks/woocommerce, with a long secret that "
            "you also enter here.",
            secret=True,
            optional=True,
        ),
        SOURCE,
    ),
    scopes=(Scope("read orders", "to see what was sold"), Scope("read products", "to see what is in stock")),
    test=_test,
    sync=sync,
    read_webhook=_read_webhook,
)
