"""A quarter's work in a browser, from an empty shop to what it all earned. It stops at the first surprise.

python benchmarks/quarter.py apparel        a made-up shop behind the tests' WooCommerce and Klaviyo; six weeks pass
python benchmarks/quarter.py retail|olist   uploads the public data; its campaigns go to files, and no time passes

--phone walks at a phone's width. --pictures FOLDER keeps a picture of each page. Needs Chromium, and time-machine.
Jobs run in a thread of this process, so that they share its clock when that is moved.
"""

import argparse
import random
import re
import shutil
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import httpx
import time_machine
from common import DATA, ONLINE_RETAIL
from playwright.sync_api import expect, sync_playwright

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from stand_ins.apparel_shop import ApparelStore, ApparelWooCommerce
from stand_ins.base import Reply, StandIn
from stand_ins.klaviyo import Klaviyo
from stand_ins.mailers import SUBSCRIBED

from regulars.jobs.scheduler import Scheduler
from regulars.jobs.worker import run_job
from regulars.web.server import address_of, listen, make_server
from regulars.web.state import ServerState

# Each with a breakdown of customers' value, since Olist sells in one country, and with its currency.
FILES = {
    "retail": (ONLINE_RETAIL, "Country", "GBP"),
    "olist": (DATA / "olist-sample.zip", "First category", "BRL"),
}
WEEKS, WEEKLY_VISITORS = 6, 250
# What is planted: the chances of an order by any visitor, and of one more after seeing a list or getting a mail.
ORDERS_ANYWAY, ORDERS_FOR_A_LIST, ORDERS_FOR_A_MAIL = 0.12, 0.15, 0.1
NOT_FOR_OWNERS = re.compile(
    r"regulars\.toml|`|\bregulars [a-z]+\b| --\w|\b(None|nan|null|NDCG)\b|\b[a-z]+_[a-z_]+\b"
)


class Site(StandIn):
    """The shop's own pages, into which the owner pastes the snippets."""

    def __init__(self):
        super().__init__()
        self.snippets = {}

    def answer(self, request):
        id = request.query.get("id", "")
        if request.path == "/picture":
            picture = f'<svg xmlns="http://www.w3.org/2000/svg" style="background: hsl({id}0 30% 70%)"/>'
            return Reply(picture.encode(), headers={"Content-Type": "image/svg+xml"})
        snippet = self.snippets.get(request.path, "").replace("PRODUCT_ID", id)
        page = f'<h1>Shop</h1><script>regularsQueue = [["consent", true]]</script>{snippet}'
        return Reply(page.encode(), headers={"Content-Type": "text/html"})


class Owner:
    """Does only what a page offers. After the sign-in link, it types no address."""

    def __init__(self, page, pictures):
        self.page, self.pictures, self.seen = page, pictures, 0
        self.own_words = set()  # of the shop's data, which may look like internal names

    def open(self, entry, tab=None):
        if self.page.locator(".menu").is_visible():
            self.page.get_by_text("Menu", exact=True).click()
        self.page.get_by_role("navigation", name="Main").get_by_role("link", name=entry).click()
        if tab:
            self.page.get_by_role("navigation", name="Tabs").get_by_role("link", name=tab).click()
        self.wait()

    def click(self, name):
        main = self.page.locator("main")
        main.get_by_role("button", name=name).or_(main.get_by_role("link", name=name)).first.click()
        self.wait()

    def fill(self, label, value):
        self.page.get_by_label(label).first.fill(value)

    def choose(self, label, option):
        self.page.get_by_label(label).select_option(label=option)

    def wait(self):
        self.page.wait_for_load_state()
        expect(self.page.locator("main:not(:has([data-poll]))")).to_be_visible(timeout=300_000)
        self.page.wait_for_load_state()

    def sees(self, *texts):
        self.seen += 1
        if self.pictures:
            name = re.sub(r"\W+", "-", self.page.title().removesuffix(" · Regulars").lower())
            self.page.screenshot(path=self.pictures / f"{self.seen:02}-{name}.png", full_page=True)
        words = self.page.inner_text("main")
        for text in texts:
            assert re.search(text, words, re.IGNORECASE), f"No {text!r} at {self.page.url}:\n{words}"
        assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), self.page.url
        for users_own in self.page.locator("main code").all_inner_texts():
            words = words.replace(users_own, "")
        return words

    def reads(self, *texts):
        """Like `sees`, and the page must name no command, settings file or column."""
        words = self.sees(*texts)
        found = {match[0] for match in NOT_FOR_OWNERS.finditer(words)} - self.own_words
        assert not found, f"{self.page.url} shows {found}"
        return words


def connect(owner, title, service, fields):
    owner.click(f"Connect {title}")
    owner.sees("Make the credentials")
    for label, name in fields.items():
        owner.fill(label, service.credentials[name])
    owner.click("Test and connect")


def upload(owner, file):
    owner.page.get_by_label("Choose or drop your files").set_input_files(file)
    owner.click("Upload and check")
    owner.sees("Check the columns")
    owner.click(re.compile("^Import$"))
    owner.sees("every row is accounted for")


def review(owner, breakdown="Country", currency="EUR"):
    owner.click("See the overview")
    owner.reads("The week of", "Next:")
    owner.click("See the whole week")
    owner.reads("on the period before")
    owner.open("Sales", "Customer value")
    owner.choose("Table by", breakdown)
    owner.click("Show")
    owner.reads("The first order brings", breakdown)
    owner.open("Settings")
    owner.fill("Name", "Harbour & Hill")
    owner.fill("Currency", currency)
    owner.click("Save: Your shop")
    owner.reads("The settings are saved")


def start_campaign(owner, name, mailer, product=None):
    owner.open("Campaigns")
    owner.click(name)
    owner.reads("Not switched on")
    if product:
        owner.click("Choose the products")
        owner.fill("Add a product", product)
        owner.reads()
        owner.click("Save the campaign")
    if mailer:
        owner.click(f"Send it to {mailer}")
        owner.sees("Build the mail")
        owner.click(f"Prepare {mailer}")
        owner.click("Back to the campaign")
    owner.click("Preview")
    owner.reads(r"would mail [\d,]+ customer")
    owner.click("Switch on")
    if owner.page.get_by_role("button", name="Yes, send it").count():
        owner.reads("so it may mail someone who has ordered since")
        owner.click("Yes, send it")
    owner.reads()


def add_widget(owner, site, product):
    owner.open("Overview")
    owner.click("Add the widget")
    owner.fill("Sites that may show the widget", site.url)
    owner.click("Save the sites")
    owner.choose("Your shop runs on", "Another platform")
    owner.click("Show the snippets")
    shopper = owner.page.context.new_page()
    for path, label in {"/": "Home page", "/product": "Product pages", "/cart": "Cart"}.items():
        button = owner.page.get_by_role("button", name=f"Copy: {label}")
        site.snippets[path] = button.evaluate("button => button.previousElementSibling.textContent")
        with shopper.expect_request(lambda request: "impression" in (request.post_data or "")):
            shopper.goto(f"{site.url}{path}?id={product}")
        expect(shopper.locator("regulars-list li")).to_have_count(4)
    shopper.locator("regulars-list a").first.click()
    shopper.wait_for_timeout(1500)  # the click is reported while the next page loads
    shopper.close()
    owner.page.reload()
    owner.sees(r"A list was seen\s+just now", r"A list was clicked\s+just now")
    owner.click("Measure the widget")
    owner.reads("The widget is being measured")


def look_around(owner):
    for entry, tabs in {
        "Overview": [None],
        "Sales": ["Forecast"],
        "Customers": ["Segments", "Who moved", "Search"],
        "Campaigns": ["Campaigns", "Audiences", "Tags"],
        "Recommendations": ["Try it", "Merchandising", "Bought together"],
        "Results": ["Experiments", "Clicks"],
        "Data": ["Connections", "Sizes and colours"],
        "Settings": ["Access"],
    }.items():
        for tab in tabs:
            owner.open(entry, tab)
            owner.reads()
    owner.open("Data")
    owner.sees("Where every row went")
    owner.open("Results", "Experiments")
    owner.click("Widget test")
    owner.reads("No recommendations")
    owner.open("Recommendations", "Backtest")
    owner.click("Run the backtest")
    owner.reads(r"your lists had [\d,]+ hit|Too few cases")
    owner.open("Customers")
    owner.click("Other ways to segment")
    owner.reads("in use", "Groups by vote")
    owner.page.locator("article").nth(2).get_by_role("link").first.click()
    owner.reads("customers found")
    owner.page.locator("main table a").first.click()
    owner.reads("Latest purchases")
    owner.click("Forget…")
    owner.reads("Known as", r"Orders\s+\d")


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


def wait_until_idle(state):
    """The server looks for work every two seconds."""
    idle_since = time.monotonic()
    while time.monotonic() - idle_since < 3:
        time.sleep(0.1)
        if state.jobs.oldest_unfinished():
            idle_since = time.monotonic()


def walk_apparel(owner, state, site, stack, clock):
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

    secret = {"Authorization": f"Bearer {state.shop.create_key('secret').token}"}  # as the shop's own server
    api = stack.enter_context(httpx.Client(base_url=owner.page.evaluate("location.origin"), headers=secret))
    caused = answered = 0
    for _ in range(WEEKS):
        mails = len(klaviyo.mails)
        caused, answered = caused + pass_a_week(state, clock, store, klaviyo, api, answered), mails
        owner.open("Overview")
        expect(owner.page.get_by_role("alert")).to_have_count(0)
    assert not klaviyo.violations
    owner.open("Results")
    owner.reads(r"About €[\d,]+ more revenue", "Win back", "Replenishment", "Launch", "Widget")
    total = state.shop.earnings().row(-1, named=True)
    print(
        f"Planted: {caused:,.0f}. Shown: {total['extra_revenue']:,.0f} ({total['low']:,.0f} to {total['high']:,.0f})."
    )
    assert total["low"] < caused < total["high"]
    owner.click("Win back")
    owner.reads("Runs")
    owner.open("Customers", "Search")
    owner.fill("Name, email or ID", "muller jurgen")
    owner.page.keyboard.press("Enter")
    expect(owner.page.locator("main table")).to_contain_text("Jürgen Müller")


def walk_file(owner, state, site, file, breakdown, currency):
    upload(owner, file)
    products = state.shop.sales("product").drop_nulls("product_id")
    owner.own_words = set(state.shop.products()["category"].drop_nulls())
    review(owner, breakdown, currency)
    start_campaign(owner, "Win back", None)
    start_campaign(owner, "Replenishment", None)
    start_campaign(owner, "Launch", None, state.shop.recommend(n=1)["product_id"][0])
    add_widget(owner, site, products["product_id"][0])
    owner.open("Results")
    owner.reads("Too early to tell", "Win back", "Launch", "Widget")


@contextmanager
def serving(folder):
    state, listener = ServerState(folder), listen("127.0.0.1", 0)
    server, address = make_server(state), address_of(listener)
    thread = threading.Thread(target=server.run, args=([listener],))
    with patch.object(Scheduler, "_run_worker", lambda self, id: run_job(folder, id)):
        thread.start()
        try:
            yield state, address
        finally:
            server.should_exit = True
            thread.join()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("shop", choices=["apparel", *FILES])
    parser.add_argument("--phone", action="store_true")
    parser.add_argument("--pictures", type=Path)
    parser.add_argument("--keep", type=Path, help="a new folder for the shop, which then stays")
    given = parser.parse_args()
    with ExitStack() as stack:
        start = datetime.now(UTC) - timedelta(weeks=WEEKS, hours=1)
        clock = stack.enter_context(time_machine.travel(start)) if given.shop == "apparel" else None
        folder = given.keep or Path(stack.enter_context(tempfile.TemporaryDirectory())) / "shop"
        state, address = stack.enter_context(serving(folder))
        site = stack.enter_context(Site())
        browser = stack.enter_context(sync_playwright()).chromium.launch(
            executable_path=shutil.which("chromium")
        )
        size = {"width": 375, "height": 740} if given.phone else {"width": 1366, "height": 768}
        page, errors = browser.new_context(viewport=size).new_page(), []
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("pageerror", errors.append)
        owner = Owner(page, given.pictures)
        page.goto(f"{address}/login?token={state.shop.create_key('login').token}")
        owner.reads("Welcome to Regulars")
        if given.shop == "apparel":
            walk_apparel(owner, state, site, stack, clock)
        else:
            walk_file(owner, state, site, *FILES[given.shop])
        look_around(owner)
        assert not errors, errors
        print(f"All {owner.seen} pages were as expected.")


if __name__ == "__main__":
    main()
