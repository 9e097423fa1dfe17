"""A first-time buyer in Firefox and Chromium, also behind nginx with HTTPS, and with each platform's snippets.

It needs firefox-esr, chromium, nginx, openssl and php, and benchmarks/requirements-browsers.txt.
Shopify and WordPress are stand-ins, written from their documentation.

    python benchmarks/browsers.py
"""

import hmac
import json
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from html import escape
from pathlib import Path

import httpx
import liquid
from marionette_driver.marionette import Marionette
from playwright.sync_api import sync_playwright

from regulars import Shop
from regulars.store.database.storefront.journal import Journal
from regulars.web.server import address_of, listen, make_server
from regulars.web.snippets import list_code, set_up
from regulars.web.state import ServerState

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from stand_ins.camping_shop import (
    BUYER,
    ORDER_ID,
    PlainSite,
    build_shop,
    eventually,
    follow_a_first_time_buyer,
)

NGINX = """daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off; types {{ text/html html; }} client_body_temp_path temp; proxy_temp_path temp;
    ssl_certificate {certificate}; ssl_certificate_key {certificate};
    server {{ listen 127.0.0.1:{site} {tls}; root site; }}
    server {{
        listen 127.0.0.1:{proxy} ssl http2;
        location / {{
            proxy_pass {server};
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
            proxy_set_header X-Forwarded-Proto $scheme;
        }}
    }}
}}"""
LISTS = {"home": ("home", "recent"), "product": ("product",), "thanks": ()}


class ShopifySite(PlainSite):
    """Its product has no SKU and a translated title. The pixel runs in a sandbox, without an origin."""

    adding_to_cart = "fetch('/cart/add.js').then((answer) => answer.text())"
    banner = """<script>
        const allowed = () => document.cookie.includes("banner=true");
        const answer = (consents) => {
            document.cookie = `banner=${consents}`;
            document.dispatchEvent(new CustomEvent("visitorConsentCollected"));
        };
        const Shopify = { routes: { root: "/" }, loadFeatures: (_, loaded) => setTimeout(() => {
            Shopify.customerPrivacy = { analyticsProcessingAllowed: allowed, preferencesProcessingAllowed: allowed };
            loaded(false);
        }, 100) };</script>"""

    def write(self, folder):
        super().write(folder)
        (folder / "cart.js").write_text(json.dumps({"items": [{"sku": "ROPE-1"}]}))

    def page(self, kind, product=""):
        snippets = set_up("shopify", self.server, self.key)
        if kind == "thanks":
            checkout = {"email": BUYER.upper(), "order": {"id": f"gid://shopify/OrderIdentity/{ORDER_ID}"}}
            sandbox = f"""<script>onmessage = ({{ data }}) => {{
                const browser = {{ localStorage: {{ getItem: async (name) => data[name] ?? null }} }};
                const analytics = {{ subscribe: (_, then) => then({json.dumps({"data": {"checkout": checkout}})}) }};
                {snippets["pixel"].code} }}</script>"""
            tell = "this.contentWindow.postMessage({ ...localStorage }, '*')"
            return f'<iframe sandbox="allow-scripts allow-forms" srcdoc="{escape(sandbox)}" onload="{tell}"></iframe>'
        variant = {"id": 4711, "sku": "", "title": "Groß"}
        theme = liquid.Environment(loader=liquid.DictLoader({"regulars": snippets["snippet"].code}))
        theme.filters["json"] = json.dumps
        theme.filters["hmac_sha256"] = lambda text, key: hmac.new(
            key.encode(), text.encode(), "sha256"
        ).hexdigest()
        lists = (
            f'<div id="{name}">{list_code("shopify", name, self.server, self.key)}</div>'
            for name in LISTS[kind]
        )
        return self.banner + theme.from_string(f"{snippets['layout'].code}<body>{''.join(lists)}").render(
            request={"page_type": "product" if product else "index"},
            product={
                "title": "Kocher, rot",
                "handle": product,
                "selected_or_first_available_variant": variant,
            },
            cart={"items": []},
            localization={"country": {"iso_code": "DE"}},
            routes={"search_url": "/search"},
        )


class WooCommerceSite(PlainSite):
    adding_to_cart = "fetch('/home.html?wc-ajax=add_to_cart').then((answer) => answer.text())"
    banner = """<script>
        window.wp_consent_type = "optin";
        window.wp_has_consent = () => document.cookie.includes("banner=true");
        const answer = (consents) => {
            document.cookie = `banner=${consents}`;
            document.dispatchEvent(new CustomEvent("wp_listen_for_consent_change"));
        };</script>"""

    def write(self, folder):
        super().write(folder)
        (folder / "regulars_cart.json").write_text(self.php("cart", "ROPE-1"))

    def page(self, kind, product=""):
        return self.banner + self.php(kind, product)

    def php(self, kind, product):
        functions = set_up("woocommerce", self.server, self.key)["functions"].code
        source = Path(__file__).with_name("wordpress.php").read_text().replace("// functions.php", functions)
        return subprocess.check_output(["php", "--", kind, product], input=source, text=True)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as bound:
        return bound.getsockname()[1]


@contextmanager
def running(command, port):
    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            eventually(is_listening, seconds=120)
            yield
        finally:
            process.terminate()


@contextmanager
def serving(path):
    listener, server = listen("127.0.0.1", 0), make_server(ServerState(path))
    address, thread = address_of(listener), threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        eventually(lambda: server.started, seconds=300)
        yield address
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def chromium(folder):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_context(ignore_https_errors=True).new_page(), f"Chromium {browser.version}"


class FirefoxTab:
    def __init__(self, client):
        self.goto = client.navigate
        self.evaluate = lambda code: client.execute_script(
            "return window.eval(arguments[0])", [code], sandbox=None
        )


@contextmanager
def firefox(folder):
    (profile := folder / "profile").mkdir()
    (profile / "user.js").write_text(f'user_pref("marionette.port", {(port := free_port())});')
    with running(["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", profile], port):
        client = Marionette("127.0.0.1", port=port)
        about = client.start_session({"acceptInsecureCerts": True})
        yield FirefoxTab(client), f"Firefox {about['browserVersion']}"
        client.delete_session()


def check_the_cart(tab, origin, site, shop):
    tab.goto(f"{origin}/home.html")
    tab.evaluate("void answer(true)")
    tab.evaluate(f"void {site.adding_to_cart}")
    eventually(
        lambda: Journal(shop._folder.manifest).events(["cart"])["product_id"].to_list(), ["ROPE-1"].__eq__
    )
    return "a product that is added without loading a page is reported"


def check_forged_addresses(proxy, key, certificate):
    def added(address, n):
        transport = httpx.HTTPTransport(
            verify=ssl.create_default_context(cafile=certificate), local_address=address
        )
        view = {
            "id": f"{address} {n}",
            "event": "view",
            "product_id": "CAP-1",
            "session_id": f"{address} {n}",
        }
        with httpx.Client(transport=transport, headers={"X-Forwarded-For": f"192.0.2.{n}"}) as client:
            return client.post(f"{proxy}/v1/events?key={key.token}", json=view).json()["added"]

    assert [sum(added(address, n) for n in range(10)) for address in ("127.0.0.2", "127.0.0.3")] == [1, 1]
    return "of ten made-up sessions with forged X-Forwarded-For, one counts from each address"


def run(built, certificate, open_browser, kind_of_site, https):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        shop, ports = (
            Shop(shutil.copytree(built, folder / "shop")),
            {"site": free_port(), "proxy": free_port()},
        )
        origin, proxy = (
            f"{'https' if https else 'http'}://127.0.0.1:{ports['site']}",
            f"https://127.0.0.1:{ports['proxy']}",
        )
        shop.set_origins([origin])
        server, key = stack.enter_context(serving(shop.path)), shop.create_key("public")
        (folder / "site").mkdir()
        (site := kind_of_site(proxy if https else server, key)).write(folder / "site")
        settings = NGINX.format(certificate=certificate, server=server, tls="ssl" if https else "", **ports)
        (folder / "nginx.conf").write_text(settings)
        stack.enter_context(
            running(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"], ports["proxy"])
        )
        tab, name = stack.enter_context(open_browser(folder))
        print(
            f"{name}, {kind_of_site.__name__}, {'behind nginx with HTTPS' if https else 'direct'}", flush=True
        )
        for seen in follow_a_first_time_buyer(tab, origin, shop):
            print(f"  {seen}", flush=True)
        if kind_of_site is not PlainSite:
            print(f"  {check_the_cart(tab, origin, site, shop)}")
        if https:
            print(f"  {check_forged_addresses(proxy, key, certificate)}")


def main():
    with tempfile.TemporaryDirectory() as folder:
        built, certificate = (
            build_shop(Path(folder) / "shop", "https://shop.example").path,
            f"{folder}/site.pem",
        )
        options = (
            "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        )
        command = ["openssl", *options.split(), "-keyout", "-"]
        Path(certificate).write_bytes(subprocess.check_output(command, stderr=subprocess.DEVNULL))
        run(built, certificate, chromium, ShopifySite, https=True)
        run(built, certificate, chromium, WooCommerceSite, https=True)
        run(built, certificate, firefox, PlainSite, https=True)


if __name__ == "__main__":
    main()
