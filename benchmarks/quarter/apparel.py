"""A made-up clothes shop behind the tests' WooCommerce and Klaviyo, in which mails and lists cause orders."""

import random
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

from playwright.sync_api import expect
from servers import api_client, wait_until_idle
from stand_ins.apparel_shop import ApparelStore, ApparelWooCommerce
from stand_ins.klaviyo import Klaviyo
from stand_ins.mailers import SUBSCRIBED
from tasks import WEEKLY_VISITORS, WEEKS, add_widget, connect, read_results, review, start_campaign

# What is planted: the chances of an order by any visitor, and of one more after seeing a list or getting a mail.
ORDERS_ANYWAY, ORDERS_FOR_A_LIST, ORDERS_FOR_A_MAIL = 0.12, 0.15, 0.1


def start():
    return datetime.now(UTC) - timedelta(weeks=WEEKS, hours=1)


def pass_a_week(state, clock, store, klaviyo, api, answered):
    """Gives the revenue that lists and mails caused. `answered` is how many of the mails have had their effect."""
    luck, caused = random.Random(len(store.orders)), 0
    store.now = datetime.now(UTC).replace(microsecond=0) + timedelta(minutes=5)
    for _ in range(WEEKLY_VISITORS):
        visit, draw = {"session_id": f"{luck.getrandbits(128):032x}"}, luck.random()
        sees_a_list = bool(api.get("/v1/recommendations", params=visit).raise_for_status().json()["items"])
        if draw < ORDERS_ANYWAY + ORDERS_FOR_A_LIST * sees_a_list:
            order = store.sell()
            api.post("/v1/purchases", json=visit | {"order_id": str(order.id)}).raise_for_status()
            caused += order.goods * (draw >= ORDERS_ANYWAY)
    ids = {customer.email: id for id, customer in store.customers.items()}
    for _, email, _ in klaviyo.mails[answered:]:
        if luck.random() < ORDERS_FOR_A_MAIL:
            caused += store.sell(ids[email]).goods
    store.trade(7)
    subscribe(store, klaviyo)
    clock.move_to(store.now)
    wait_until_idle(state)
    return float(caused)


def subscribe(store, klaviyo):
    for customer in store.customers.values():
        klaviyo.statuses.setdefault(customer.email, SUBSCRIBED)
        klaviyo.properties.setdefault(customer.email, {})


def walk(owner, state, site, stack, clock):
    store, pauses = ApparelStore(), []
    stack.enter_context(patch("regulars.connectors.http.pause", pauses.append))
    woocommerce = stack.enter_context(ApparelWooCommerce(store, site.url))
    klaviyo = stack.enter_context(Klaviyo(pauses, {}))
    subscribe(store, klaviyo)
    fields = {"The shop's address": "url", "Consumer key": "key", "Consumer secret": "secret"}
    connect(owner, "WooCommerce", woocommerce, fields)
    owner.reads("Your store is synced")
    review(owner)
    owner.open("Overview")
    owner.click("Connect it")
    connect(owner, "Klaviyo", klaviyo, {"Private API key": "key", "Another address": "url"})
    owner.reads("switch on a campaign")
    start_campaign(owner, "Win back", "Klaviyo")
    start_campaign(owner, "Replenishment", "Klaviyo")
    store.now = datetime.now(UTC).replace(microsecond=0)
    store.add_garment("Linen Overshirt", 95)
    owner.open("Data", "Connections")
    owner.click("Sync now")
    start_campaign(owner, "Launch", "Klaviyo", "linen overshirt")
    add_widget(owner, site, next(iter(store.products.values())).variants[0].sku)
    wait_until_idle(state)
    assert {name for name, _, _ in klaviyo.mails} == {
        f"regulars_{n}" for n in ("win_back", "replenishment", "launch")
    }

    api = stack.enter_context(api_client(state, owner))
    caused = answered = 0
    for _ in range(WEEKS):
        mails = len(klaviyo.mails)
        caused, answered = caused + pass_a_week(state, clock, store, klaviyo, api, answered), mails
        owner.open("Overview")
        expect(owner.page.get_by_role("alert")).to_have_count(0)
    assert not klaviyo.violations
    read_results(owner, state, caused)
    owner.open("Customers", "Search")
    owner.fill("Name, email or ID", "muller jurgen")
    owner.page.keyboard.press("Enter")
    expect(owner.page.locator("main table")).to_contain_text("Jürgen Müller")
