"""A small shop with its own site, and a first-time buyer's way through it in any browser.

A browser is anything with `goto(url)` and `evaluate(expression)`. benchmarks/browsers.py uses this too.
"""

import hmac
import json
import re
import time
from datetime import datetime

import polars as pl
from support import orders

from regulars import Shop
from regulars.store.database.storefront.journal import EVENT_KINDS, Journal
from regulars.web.snippets import list_code

KINDS = ("Sock", "Cap", "Map", "Rope", "Stove")  # in the order in which they sell
PRODUCTS = {f"{kind.upper()}-{n}": f"{kind} {name}" for kind in KINDS for n, name in enumerate("ABCDEFGH")}
STOVES = [id for id in PRODUCTS if id.startswith("STOVE")]
BUYER, ORDER_NUMBER, ORDER_ID = "new@example.com", "1042", "6278078300337"
_NAMES = """[...document.querySelector('#%s regulars-list')?.shadowRoot.querySelectorAll('.name') ?? []]
    .map((name) => name.textContent)"""
_CALLS = "performance.getEntriesByType('resource').map((call) => call.name).join()"


def build_shop(path, origin):
    path.mkdir(exist_ok=True)
    settings = (
        f'currency = "EUR"\nforecasts.enabled = false\nserve = {{ origins = ["{origin}"], rate = 1000 }}'
    )
    (path / "regulars.toml").write_text(settings)
    sales = [id for id in PRODUCTS for _ in range(len(KINDS) - KINDS.index(PRODUCTS[id].split()[0]))]
    catalogue = pl.DataFrame({"product_id": list(PRODUCTS), "product_name": list(PRODUCTS.values())})
    catalogue = catalogue.with_columns(
        category=pl.col("product_name").str.split(" ").list.first(),
        price=20.0,
        url="/" + pl.col("product_id") + ".html",
    )
    shop = Shop(path)
    shop.import_(
        orders(*((f"c{n}@example.com", f"o{n}", n % 20, id, 1, 20) for n, id in enumerate(sales))), catalogue
    )
    shop.set_merchandising("No ropes", "bury", where="category = 'Rope'")
    shop.build()
    return shop


class PlainSite:
    """A hand-made shop with the snippets for "another platform". Its banner has `answer(consents)`."""

    banner = """<script>
        const tell = (consents) => (window.regularsQueue ??= []).push(["consent", consents]);
        const answer = (consents) => { document.cookie = `banner=${consents}`; tell(consents); };
        tell(document.cookie.includes("banner=true"));</script>"""

    def __init__(self, server, key):
        self.server, self.key = server, key

    def write(self, folder):
        pages = {"home": self.page("home"), "thanks": self.page("thanks")}
        for name, page in (pages | {id: self.page("product", id) for id in STOVES}).items():
            (folder / f"{name}.html").write_text(f'<!doctype html><link rel="icon" href="data:,">{page}')

    def page(self, kind, product=""):
        def tag(name):
            return f'<div id="{name}">{list_code("html", name, self.server, self.key)}</div>'

        signature = hmac.new(self.key.signing_secret.encode(), f"order.{ORDER_NUMBER}".encode(), "sha256")
        purchase = json.dumps(["purchase", {"order_id": ORDER_NUMBER, "signature": signature.hexdigest()}])
        body = {
            "home": tag("home") + tag("recent"),
            "product": tag("product").replace("PRODUCT_ID", product),
            "thanks": f"<script>regularsQueue.push({purchase})</script>{tag('recent')}",
        }
        return f"{self.banner}<body>{body[kind]}"


def eventually(read, holds=bool, seconds=20):
    deadline = time.monotonic() + seconds
    while not holds(value := read()) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert holds(value), value
    return value


def follow_a_first_time_buyer(browser, origin, shop):
    """Yields each thing that it has seen to hold."""

    def names(list_name):
        return browser.evaluate(_NAMES % list_name)

    def events(*kinds):
        return Journal(shop._folder.manifest).events(kinds or EVENT_KINDS)

    def open_stoves():
        for stove in STOVES[:4]:
            browser.goto(f"{origin}/{stove}.html")
            eventually(lambda: names("product"))
        browser.goto(f"{origin}/home.html")
        return eventually(lambda: names("home"))

    def stored():
        return browser.evaluate("localStorage.length + sessionStorage.length")

    def is_stoves(listed):
        return len(listed) == 4 and set(listed) == {PRODUCTS[id] for id in STOVES[4:]}

    shop.start_experiment("visit", {"auto": 0.5, "without No ropes": 0.5})
    assert not any("Stove" in name for name in open_stoves())
    assert stored() == 0
    assert not any(word in browser.evaluate(_CALLS) for word in ("session_id", "viewed"))
    assert set(eventually(events, len).rows_by_key(["event", "session_id", "customer_id"])) == {
        ("impression", None, None)
    }
    assert shop.experiment("visit").table["customers"].sum() == 0
    yield "without consent nothing is stored or sent about the visitor"

    browser.evaluate("void answer(true)")
    assert is_stoves(listed := open_stoves()), listed
    assert eventually(lambda: names("recent")) == [PRODUCTS[id] for id in STOVES[3::-1]]
    assert eventually(lambda: events("view"), lambda views: len(views) == 4)["session_id"].n_unique() == 1
    yield "after four stoves, the home page lists the other stoves, and those four as recently viewed"

    browser.evaluate("document.querySelector('#home regulars-list').shadowRoot.querySelector('a').click()")
    [clicked] = eventually(lambda: events("click"), len)["product_id"]
    eventually(lambda: events("view"), lambda views: len(views) == 5)
    browser.goto(f"{origin}/thanks.html")
    eventually(lambda: shop._folder.manifest.rows("SELECT 1 FROM visit_links"))
    export = {"Name": f"#{ORDER_NUMBER}", "Id": ORDER_ID, "Email": BUYER}
    lines = {"Lineitem sku": [clicked, "MAP-0"], "Lineitem quantity": 1, "Lineitem price": [20, 5]}
    time.sleep(1 - time.time() % 1)  # an export's times are whole seconds
    shop.import_(pl.DataFrame(export | lines | {"Created at": f"{datetime.now():%F %T}"}))
    arms = shop.experiment("visit").table.select("customers", "clicks", "buyers", "orders", "revenue")
    assert sorted(arms.rows()) == [(0, 0, 0, 0, 0), (1, 1, 1, 1, 25)]
    home = shop.attribution().filter(placement="home").select("clicks", "^.*_(orders|revenue)$")
    assert home.rows() == [(1, 1, 25, 20)]
    yield "their first order, from an export, counts in their arm and for the home page's list"

    browser.goto(f"{origin}/home.html")
    eventually(lambda: names("recent"))
    browser.evaluate("void answer(false)")
    eventually(lambda: (names("recent"), stored()), ([], 0).__eq__)
    eventually(
        lambda: browser.evaluate(_CALLS),
        lambda calls: re.search(r"session_id.*placement=home&n=4(&country=..)?(,|$)", calls),
    )
    yield "withdrawing empties the browser's storage, and the list is asked for without an id or a trail"
