"""A synced order counts for the visit that names it."""

from datetime import UTC, datetime, timedelta

import pytest

from regulars.identity.visit_orders import buyer_hash, order_link
from regulars.store.database.storefront.visit_links import VisitLinks
from regulars.store.imports import StoredImports


@pytest.mark.parametrize("platform", ["woo", "shopify"])
def test_a_synced_order_follows_a_click(platform, shop, store, request):
    request.getfixturevalue(platform)
    store.now = datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=5)
    order = next(order for order in iter(store.place, None) if order.email)
    click = {"id": "1", "event": "click", "product_id": "any", "session_id": "s", "placement": "cart"}
    shop.post_events([click | {"occurred_at": store.now - timedelta(minutes=1)}])
    shop.sync()
    stored = StoredImports(shop._folder.imports()).table("copies")["other_number"]
    [id] = [number for number in stored if number.endswith(str(order.id))]
    link = order_link("s", id, shop.settings().clock())
    if platform == "shopify":
        link = link._replace(buyer_hash=buyer_hash(id, order.email.lower()))
    VisitLinks(shop._folder.manifest).add([link])
    credited = shop.attribution().select("placement", "attributed_orders", "attributed_revenue")
    assert credited.rows() == [("cart", 1, float(order.goods))]
