"""The widget in Chromium, on a shop page that another server sends."""

import hmac
import shutil
import threading
import time
from contextlib import contextmanager
from functools import partial
from html import escape
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright
from stand_ins.camping_shop import PlainSite, build_shop, follow_a_first_time_buyer
from support import needs, orders

from regulars import Shop
from regulars.store.database.storefront.journal import Journal

MARKUP = '<img src=x onerror="window.attacked=1">'
CATALOGUE = pl.DataFrame(
    [
        ("tent", "Tent", 249.0, "/tent.html", "/tent.svg"),
        ("mug", MARKUP, 7.5, "javascript:window.attacked=1", None),
        ("pot, 1 l", "Pot & lid", 30.0, None, "/missing.svg"),
        ("rope", "Rope", 12.0, None, None),
    ],
    schema=["product_id", "product_name", "price", "url", "image_url"],
    orient="row",
)
BEST_SELLERS = CATALOGUE["product_name"].to_list()
ANN = "ann+shop@example.com"
SETTINGS = """
currency = "EUR"
forecasts.enabled = false
recommend.method = "best-sellers"
serve = {{ origins = ["{origin}"], rate = 1000 }}
"""
# No inline script or style is allowed, as on a careful shop's pages.
PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><link rel="icon" href="tent.svg">
<meta http-equiv="Content-Security-Policy" content="default-src 'self' {server}">
<link rel="stylesheet" href="shop.css"><body>{body}"""


@contextmanager
def file_server(folder):
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="module")
def browser():
    needs(shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    """The shop's own site: its folder and its origin."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "tent.html").write_text("<h1>The tent</h1>")
    (folder / "tent.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="4" height="4"/>')
    (folder / "shop.css").write_text(
        "body { color: rgb(1, 2, 3) } .tall { height: 3000px } div:empty { display: none }"
        "regulars-list::part(price) { color: rgb(4, 5, 6) }"
    )
    with file_server(folder) as origin:
        yield folder, origin


@pytest.fixture(scope="module")
def built(tmp_path_factory, state):
    """Products sell in the catalogue's order, and Ann has bought only the rope."""
    path = tmp_path_factory.mktemp("widget")
    (path / "regulars.toml").write_text(SETTINGS.format(origin=state[1]))
    ids = CATALOGUE["product_id"].to_list()
    lines = [(f"c{n}", f"o{n}", n, product, 1, 5) for n in range(9) for product in ids[: 1 + n // 3]]
    shop = Shop(path)
    shop.import_(orders(*lines, (ANN, "a", 8, "rope", 1, 5)), CATALOGUE)
    shop.build()
    return path


class Visit:
    """A shopper's tab, and the server behind the widget."""

    def __init__(self, page, served, state):
        self.page, self.served = page, served
        self.folder, self.origin = state
        self.key = served.state.shop.create_key("public")
        self.names = page.locator("regulars-list .name")
        self.warnings = []
        page.on("console", lambda said: said.type == "warning" and self.warnings.append(said.text))
        page.on("pageerror", self.warnings.append)

    def tag(self, loading="async", **data):
        given = {"key": self.key.token, **data}
        attributes = " ".join(f'data-{name}="{escape(str(value))}"' for name, value in given.items())
        return f'<script {loading} src="{self.served.url}/widget.js" {attributes}></script>'

    def signed(self, seconds):
        expires = int(time.time()) + seconds
        signature = hmac.new(self.key.signing_secret.encode(), f"{expires}.{ANN}".encode(), "sha256")
        return {"customer": ANN, "expires": expires, "signature": signature.hexdigest()}

    def open(self, *body, origin=None):
        name = f"{time.monotonic_ns()}.html"
        (self.folder / name).write_text(PAGE.format(server=self.served.url, body="".join(body)))
        self.page.goto(f"{origin or self.origin}/{name}")

    def until(self, happened):
        deadline = time.monotonic() + 10
        while not happened() and time.monotonic() < deadline:
            self.page.wait_for_timeout(20)

    def events(self, at_least=0):
        stored = partial(Journal(self.served.state.folder.manifest).events, ["impression", "click"])
        self.until(lambda: stored().height >= at_least)
        return stored().select("event", "customer_id", "product_id").sort("event", descending=True).rows()


@pytest.fixture
def visit(browser, serve, built, state, tmp_path):
    served = serve(shutil.copytree(built, tmp_path / "shop"))
    with browser.new_context(viewport={"width": 360, "height": 700}) as context:
        yield Visit(context.new_page(), served, state)


def test_a_list_takes_the_shops_look_and_counts_once_when_it_is_seen(visit):
    page = visit.page
    visit.open('<p class="tall"></p>', visit.tag(prices="", link="/search?q={name}&id={id}"))
    expect(visit.names).to_have_text(BEST_SELLERS)
    expect(page.get_by_role("heading")).to_have_css("color", "rgb(1, 2, 3)")
    expect(page.get_by_text("€249.00")).to_have_css("color", "rgb(4, 5, 6)")
    expect(page.get_by_role("link", name="Pot")).to_have_attribute(
        "href", f"{visit.origin}/search?q=Pot%20%26%20lid&id=pot%2C%201%20l"
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.wait_for_timeout(150)
    assert visit.events() == []

    for top in (4000, 0, 4000):
        page.evaluate(f"scrollTo(0, {top})")
        page.wait_for_timeout(80)
    assert visit.events(1) == [("impression", None, None)]
    expect(page.locator("regulars-list img")).to_have_count(1)  # the broken picture is gone
    assert page.evaluate("[document.cookie, localStorage.length, sessionStorage.length]") == ["", 0, 0]
    assert visit.warnings == []


def test_a_signed_list_is_the_customers_and_so_is_its_click(visit):
    visit.open(visit.tag(goal="again", **visit.signed(60), link="/tent.html"))
    expect(visit.names).to_have_text(["Rope"])
    visit.names.click()
    expect(visit.page.get_by_role("heading")).to_have_text("The tent")
    assert visit.events(2) == [("impression", ANN, None), ("click", ANN, "rope")]


def test_an_expired_signature_gets_the_anonymous_list(visit):
    visit.open(visit.tag(goal="new", **visit.signed(-3600)))
    expect(visit.names).to_have_text(BEST_SELLERS)
    assert visit.events(1) == [("impression", None, None)]
    assert ["anonymous list" in warning for warning in visit.warnings] == [True]


def test_an_expired_signature_does_not_end_a_hold_out(visit, monkeypatch):
    monkeypatch.setattr(
        "regulars.store.database.storefront.experiments.Experiment.arm_of", lambda *_: "hold-out"
    )
    visit.served.state.shop.start_experiment("spring", ["best-sellers", "hold-out"])
    visit.open(visit.tag(**visit.signed(-3600)))
    visit.until(lambda: visit.warnings)
    assert (["expired" in warning for warning in visit.warnings], visit.names.count()) == ([True], 0)
    assert "anonymous" not in visit.warnings[0]


def test_several_tags_each_find_their_place(visit):
    visit.open(
        visit.tag("", target="#later", n=1, title="First"),
        f"<main>{visit.tag('defer', basket='tent, mug', title='')}</main>",
        f"""<footer>{visit.tag(basket='["pot, 1 l", "tent", "mug"]')}</footer>""",
        '<aside id="later"></aside>',
    )
    for place, names in {"aside": ["Tent"], "main": ["Pot & lid", "Rope"], "footer": ["Rope"]}.items():
        expect(visit.page.locator(f"{place} .name")).to_have_text(names)
    assert visit.page.get_by_role("heading").all_inner_texts() == ["You may also like", "First"]


def test_a_hostile_catalogue_stays_inert(visit):
    def spoil(route):
        """An import drops such addresses, but the widget must not depend on that."""
        response = route.fetch()
        script = " JavaScript:window.attacked=1"
        items = [item | {"url": script, "image_url": script} for item in response.json()["items"]]
        route.fulfill(response=response, json={"items": items})

    visit.page.route("**/v1/recommendations?*", spoil)
    visit.open(visit.tag(title=MARKUP, link="javascript:window.attacked=1//{id}"))
    expect(visit.names).to_have_text(BEST_SELLERS)
    expect(visit.page.get_by_role("heading")).to_have_text(MARKUP)
    assert visit.page.locator("regulars-list").locator("a, img").count() == 0


def test_errors_and_empty_lists_show_nothing(visit):
    with file_server(visit.folder) as unlisted:
        visit.open(visit.tag(), origin=unlisted)
        visit.until(lambda: visit.warnings)
    assert ["origins" in warning for warning in visit.warnings] == [True]
    assert visit.page.locator("regulars-list").count() == 0

    with visit.page.expect_response(lambda response: "basket" in response.url) as emptied:
        visit.open(visit.tag(key="pk_wrong"), visit.tag(basket='["tent", "mug", "pot, 1 l", "rope"]'))
    assert emptied.value.json()["items"] == []
    visit.until(lambda: len(visit.warnings) > 1)
    assert ["key" in warning for warning in visit.warnings[1:]] == [True]
    assert visit.page.locator("regulars-list").count() == 0
    assert visit.events() == []


def test_a_list_follows_the_cart_and_the_country_and_reports_carts_only_with_consent(visit):
    def tell(*command):
        visit.page.evaluate("(command) => regularsQueue.push(command)", command)

    visit.open(visit.tag(placement="cart", basket="tent", n=2, **visit.signed(60)))
    expect(visit.names).to_have_text(BEST_SELLERS[1:3])
    tell("cart", ["tent", "mug"])
    expect(visit.names).to_have_text(BEST_SELLERS[2:])
    with visit.page.expect_request(lambda request: "country=AT" in request.url):
        tell("country", "AT")
    carts = partial(Journal(visit.served.state.folder.manifest).events, ["cart"])
    assert carts().is_empty()
    tell("consent", True)
    tell("cart", ["mug", "0|rope|Seil"])
    visit.until(lambda: carts().height == 3)
    assert sorted(carts().select("product_id", "customer_id").rows()) == [
        (id, ANN) for id in ("mug", "rope", "tent")
    ]
    assert (visit.events(1), visit.warnings) == ([("impression", ANN, None)], [])


def test_views_after_a_no_stay_untold_and_long_ids_still_get_a_list(visit):
    visit.open(visit.tag(n=1))
    expect(visit.names).to_have_text(BEST_SELLERS[:1])
    tell = partial(visit.page.evaluate, "(commands) => regularsQueue.push(...commands)")
    tell([["consent", False], ["view", "rope"], ["view", "mug"], ["consent", True]])
    assert [id for id, _ in visit.page.evaluate("JSON.parse(localStorage.regulars).viewed")] == ["mug"]
    tell([["view", f"{n}|{'tent' if n == 19 else n}|{'天' * 80}"] for n in range(20)])
    expect(visit.names).not_to_have_text(BEST_SELLERS[:1])
    expect(visit.names).to_have_count(1)
    assert visit.warnings == []


def test_a_first_time_buyer_is_followed_from_the_list_to_the_readout(browser, serve, tmp_path):
    (site := tmp_path / "site").mkdir()
    with file_server(site) as origin, browser.new_context() as context:
        shop = build_shop(tmp_path / "shop", origin)
        PlainSite(serve(shop.path).url, shop.create_key("public")).write(site)
        assert len(list(follow_a_first_time_buyer(context.new_page(), origin, shop))) == 4
