import io
import json
import os
import re
import shutil
import time
from datetime import datetime, timedelta
from html import unescape
from types import SimpleNamespace
from urllib.parse import unquote
from zipfile import ZipFile

import httpx
import polars as pl
import pytest
from support import orders

from regulars import Shop
from regulars.audiences.policy import utc_now
from regulars.campaigns.schedule import has_work
from regulars.jobs.scheduler import Scheduler
from regulars.jobs.worker import run_job
from regulars.report.charts import segment_colours
from regulars.store.database.marketing.campaigns import CampaignStates
from regulars.store.uploads import KEPT_SECONDS, Uploads
from regulars.web.api.auth import sign
from regulars.web.dashboard.form_parsing import MAX_FORM_BYTES
from regulars.web.dashboard.pages import ROUTES
from regulars.web.dashboard.rendering import from_now

MARKUP = "</script><img src=x onerror=alert(1)>{{ 7*7 }} 'q' \"&"
ODD_ID = "a/b?c=1#../é"
PAGES = [
    *("/", "/segments", "/segments/movement", "/forecast", "/customers", "/customer/forget", "/audiences"),
    *("/audiences/edit", "/audience?audience=win_back", "/audiences/edit?audience=win_back", "/tags"),
    *("/tags/edit", "/tags/edit?tag=big_spender", "/rules", "/recommendations", "/backtest", "/experiments"),
    *("/merchandising", "/merchandising/edit"),
    *("/campaigns", "/campaigns/edit", "/campaign?campaign=launch", "/campaigns/edit?campaign=win_back"),
    *("/sales", "/sales?by=product&since=2024-01-01", "/value", "/value?by=first_product&cost=5"),
    *("/data", "/variants", "/storefront", "/data/connections", "/data/connect?kind=woocommerce"),
    "/data/mail-setup?kind=klaviyo&campaign=Win+back",
    *("/settings/keys", "/results/clicks", "/results", "/settings"),
]
THREE = orders(("a", "1", 0, "mug", 1, 5), ("b", "2", 40, "cup", 2, 4), ("c", "3", 70, "mug", 1, 5))
VIEWS = THREE.select("customer_id", "product_id", occurred_at="ordered_at", event=pl.lit("view"))
QUICK = '[recommend]\nmethod = "trending"\n'


class Marketer:
    """A signed-in browser without scripts."""

    def __init__(self, served):
        self.state, self.shop = served.state, served.state.shop
        self.http = served.browser(follow_redirects=True)
        self.http.get("/login", params={"token": self.shop.create_key("login").token})
        self.csrf = re.search(r'name="csrf" value="(\w+)"', self.http.get("/data").text)[1]

    def get(self, path, **query):
        return self._settled(self.http.get(path, params=query or None))

    def post(self, path, files=None, **form):
        return self._settled(self.http.post(path, data={"csrf": self.csrf, **form}, files=files))

    def upload(self, text, name="orders.csv"):
        page = self.post("/data/upload", files={"files": (name, text.encode())})
        return page, page.url.params.get("id")

    def _settled(self, page):
        deadline = time.monotonic() + 60
        while "<div data-poll" in page.text:
            assert time.monotonic() < deadline
            time.sleep(0.02)
            page = self.http.get(page.url)
        return page


def words(page):
    text = re.sub(r"<(script|template)\b.*?</\1>", "", page.text, flags=re.DOTALL)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", text)).split())


@pytest.fixture(autouse=True)
def jobs_in_a_thread(monkeypatch):
    """A process for each job would cost seconds. The browser's test runs them for real."""
    monkeypatch.setattr(Scheduler, "_run_worker", lambda self, id: run_job(self._folder.path, id))


def built(path, *sources):
    path.mkdir()
    (path / "regulars.toml").write_text(f"# mine\n{QUICK}")
    if sources:
        Shop(path).import_(*sources)
        Shop(path).build()
    return path


@pytest.fixture
def open_shop(serve, tmp_path):
    return lambda *sources: Marketer(serve(built(tmp_path / "shop", *sources)))


@pytest.fixture
def marketer(serve, hostile_shop, tmp_path):
    return Marketer(serve(shutil.copytree(hostile_shop, tmp_path / "shop")))


@pytest.fixture(scope="module")
def hostile_shop(tmp_path_factory):
    """Every text in this shop is hostile."""
    lines = [
        (ODD_ID if n % 37 == 0 else f"c{n % 37}", f"o{n}", 2 * n, f"p{(2 * n + side) % 20}", 1 + n % 3, 9)
        for n in range(150)
        for side in (0, 1)
    ]
    frame = orders(*lines).with_columns(
        product_name=MARKUP + pl.col("product_id"),
        category=pl.lit(MARKUP),
        utm_source=pl.when(pl.col("customer_id") < "c2").then(pl.lit(MARKUP)),
        customer_name=pl.lit(MARKUP),
        country=pl.when(pl.col("customer_id") < "c2").then(pl.lit("DE")).otherwise(pl.lit("FR")),
    )
    return built(tmp_path_factory.mktemp("hostile") / "shop", (MARKUP, frame))


def test_every_page_shows_hostile_text_as_text(marketer):
    pages = {path: marketer.get(path) for path in PAGES}
    link = re.search(r'href="(/customer\?id=a[^"]*)"', pages["/customers"].text)[1]
    pages["portrait"] = marketer.get(unescape(link))
    for path, page in pages.items():
        assert page.status_code == 200, path
        assert "<img src=x" not in page.text, path
        assert not re.search(r"\b(None|nan|null)\b|--\w", words(page)), path
        assert not re.search(r"<script(?! src=\"/static/| type=\"application/json\")", page.text), path
        assert page.headers["cache-control"] == "no-store"
        assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    for path in (
        "/sales",
        "/value?by=first_product&cost=5",
        "/customers",
        "/rules",
        "/recommendations",
        "/data",
        "portrait",
    ):
        assert MARKUP in words(pages[path]), path
    assert ODD_ID in words(pages["portrait"])
    assert marketer.get("/customer/data", id=ODD_ID).json()["customer_id"] == ODD_ID


def test_attributes_of_orders_are_broken_down_and_offered_as_conditions(open_shop):
    marketer = open_shop(THREE.with_columns(Region=pl.Series(["West", "East", "West"])))
    assert '<option value="region"' in marketer.get("/sales").text
    assert re.search(r"West 10\S* 2 .* East 8", words(marketer.get("/sales", by="region")))
    assert re.search(
        r"East 8.* West 10", words(marketer.get("/sales", by="region", sort="label", order="asc"))
    )
    chosen = {"by": "region", "since": "2024-02-01", "where": "amount < 6"}
    downloaded = pl.read_csv(marketer.get("/sales", **chosen, download=1).content)
    assert downloaded.select("region", "net_revenue", "orders").rows() == [("West", 5, 1)]
    assert "before it begins" in words(marketer.get("/sales", **chosen, until="2024-01-01"))
    assert "covers that cost with the first order" in words(marketer.get("/value", margin=50, cost=3))
    for subject in ("region", "ordered_with:region"):
        assert f'<option value="{subject}"' in marketer.get("/audiences/edit").text
        page = marketer.post("/audiences/count", joiner="AND", subject=subject, test="=", value="West")
        assert re.search(r"\b2 customers", words(page))


@pytest.mark.parametrize(
    ("frame", "path", "said"),
    [
        (None, "/segments", "Welcome to Regulars"),
        (THREE.drop("customer_id"), "/audiences", "No customers yet"),
        (THREE.drop("product_id", "unit_price"), "/rules", "No products yet"),
        (THREE.drop("customer_id", "product_id"), "/audiences", "No customers yet"),
        (THREE.head(1), "/segments/movement", "Too little history"),
        (VIEWS, "/", "Visits since"),
    ],
    ids=["empty", "no customers", "no products", "only sales", "one day", "only events"],
)
def test_shops_with_little_data(open_shop, frame, path, said):
    marketer = open_shop() if frame is None else open_shop(frame)
    assert said in words(marketer.get(path))
    assert [page for page in PAGES if marketer.get(page).status_code != 200] == []


def test_a_customer_known_only_by_id(open_shop):
    marketer = open_shop(THREE)
    assert "Customer b" in words(marketer.get("/customer", id="b"))
    assert "For b" in words(marketer.get("/recommendations", customer="b"))


def test_no_route_opens_without_a_session_its_token_and_our_host(marketer):
    keys = [marketer.shop.create_key(kind).token for kind in ("secret", "public", "login")]
    [cookie] = marketer.http.cookies.keys()
    with httpx.Client(base_url=marketer.http.base_url) as stranger:
        for route in ROUTES:
            foreign = marketer.http.request(route.method, route.path, headers={"Host": "shop.example"})
            assert (foreign.status_code, "`hosts`" in foreign.text) == (400, True)
            for key in () if route.public else ("", *keys):
                headers = {"Authorization": f"Bearer {key}".strip(), "Cookie": f"{cookie}={key}"}
                assert stranger.request(route.method, route.path, headers=headers).status_code == 401
            for form in ({}, {"csrf": "é" * 64}) if route.method == "POST" else ():
                assert marketer.http.post(route.path, data=form).status_code == 403
    made_up = {"/regulars-demo/pictures/{name}", "/regulars-demo/products/{id}"}
    assert {route.path for route in ROUTES if route.public} == {"/login", "/static/{name}", *made_up}


def test_a_link_works_once_and_signing_out_ends_the_session(open_shop):
    marketer = open_shop()
    link = f"{marketer.http.base_url}/login?token={marketer.shop.create_key('login').token}"
    cookie = httpx.get(link, headers={"X-Forwarded-Proto": "https"}).headers["set-cookie"]
    assert all(flag in cookie for flag in ("HttpOnly", "SameSite=lax", "Secure"))
    assert "has been used" in httpx.get(link).text
    kept = dict(marketer.http.cookies)
    marketer.post("/logout")
    assert httpx.get(f"{marketer.http.base_url}/data", cookies=kept).status_code == 401


def test_nothing_is_stored_of_a_refused_upload(open_shop, monkeypatch):
    marketer = open_shop()
    files = {"files": ("orders.csv", b"x" * 5000)}
    assert marketer.http.post("/data/upload", files=files).status_code == 403
    assert marketer.http.post("/data/upload", data={"csrf": "0"}, files=files).status_code == 403
    assert not (marketer.shop.path / "uploads").exists()
    whole = marketer.http.build_request("POST", "/data/upload", data={"csrf": marketer.csrf}, files=files)
    headers = {"Content-Type": whole.headers["content-type"]}
    assert "cut short" in marketer.http.post("/data/upload", content=whole.read()[:-99], headers=headers).text
    monkeypatch.setattr("regulars.web.dashboard.form_parsing.MAX_UPLOAD_BYTES", 1000)
    assert (
        marketer.http.post("/data/upload", content=iter([whole.read()]), headers=headers).status_code == 413
    )
    assert marketer.post("/data/upload", files=files).status_code == 413
    assert marketer.post("/data/demo", filler="x" * MAX_FORM_BYTES).status_code == 413
    assert list((marketer.shop.path / "uploads").iterdir()) == []


def test_variants_are_split_and_merged_without_a_settings_file(open_shop):
    marketer = open_shop(THREE.with_columns(product_name=pl.Series(["Tee - S", "Tee - M", "Tee - S"])))
    assert "2 variants count as 1 product (2 by name)" in words(marketer.get("/data"))
    assert "2 variants, told by their names" in words(marketer.get("/variants"))
    assert "Kept apart: Tee" in words(marketer.post("/variants", split="Tee", merge="Tee"))
    assert "at least two" in words(marketer.post("/variants", merge="mug"))
    assert "2 variants, as you chose" in words(marketer.post("/variants", merge=["mug", "cup"]))
    assert (marketer.shop.path / "regulars.toml").read_text().startswith("# mine")


def test_not_using_one_of_a_fields_columns_leaves_the_other(open_shop):
    marketer = open_shop()
    header = "Name,Email,Created at,Lineitem quantity,Lineitem name,Lineitem price,Shipping Country,Billing Country"
    _, id = marketer.upload(f"{header}\n#1,a@b.c,2024-01-05,1,Mug,5,DE,FR\n#2,d@b.c,2024-01-05,1,Mug,5,,FR\n")
    marketer.post("/data/columns", id=id, action="import", **{"column-0-7": ""})
    assert marketer.shop.customers().sort("customer_id")["country"].to_list() == ["DE", None]


def test_the_choice_of_no_column_is_worded(open_shop):
    marketer = open_shop()
    page, id = marketer.upload(
        "order_id,date_created,product_id,product_qty,product_net_revenue\n1,2024-01-05,7,1,5\n"
    )
    page = marketer.post("/data/columns", id=id, action="import")
    assert "No column holds the status" in words(page)
    assert "COLUMN" not in words(page)
    assert "1 added" in words(marketer.post("/data/columns", id=id, meaning="status", action="import"))


def test_an_upload_asks_what_is_ambiguous_and_can_be_undone(open_shop):
    marketer = open_shop()
    text = "Customer,Order,Date,Product,Amount\na,1,01/02/2024,mug,3\nb,2,02/01/2024,cup,4\n"
    page, id = marketer.upload(text, "../../<b>my orders.csv")
    [stored] = Uploads(marketer.state.folder).get(id).files()
    assert (stored.name, stored.stat().st_mode & 0o777) == ("_b_my orders.csv", 0o600)
    assert "mug · cup" in words(page)
    assert "“Amount” is the line total" in words(page)
    page = marketer.post("/data/columns", id=id, meaning="line_total", action="import")
    assert "Say which with the import option “Dates are written”." in words(page)
    assert ("Month first" in words(page), "Year first" in words(page)) == (True, False)
    page = marketer.post("/data/columns", id=id, date_order="mdy", action="import")
    assert "Orders from 2024-01-02 to 2024-02-01: 2 added" in words(page)
    assert marketer.shop.sales()["net_revenue"].to_list() == [3, 4]
    assert not stored.exists()
    latest = {"import": re.search(r'name="import" value="(\w+)"', page.text)[1]}
    assert "Welcome to Regulars" in words(marketer.post("/data/undo", **latest))
    assert "Nothing was undone" in words(marketer.post("/data/undo", **latest))


def test_an_upload_asks_what_a_reports_unknown_type_is(open_shop):
    marketer = open_shop()
    rows = ["2024-03-01,Payment,1,a@x.com,30,1", "2024-03-02,<b>Pledge,2,b@x.com,5,1"]
    page, id = marketer.upload("\n".join(["Date,Type,Order,Email,Gross,Fee", *rows]))
    assert "“&lt;b&gt;Pledge” is" in page.text
    marketer.post("/data/columns", id=id, action="import", **{"type-0": "sale"})
    assert marketer.shop.sales()["net_revenue"].sum() == 35


def test_abandoned_uploads_are_deleted(open_shop):
    marketer = open_shop()
    uploads = Uploads(marketer.state.folder)
    (page, discarded), (_, old), (_, fresh) = (marketer.upload(" ") for _ in range(3))
    assert "orders.csv is empty" in words(page)
    marketer.post("/data/discard", id=discarded)
    os.utime(marketer.shop.path / "uploads" / old, (0, time.time() - KEPT_SECONDS))
    uploads.delete_expired()
    assert [path.name for path in (marketer.shop.path / "uploads").iterdir()] == [fresh]


def test_an_audience_from_controls_to_a_workbook(marketer):
    rows = {"subject": ["country", "bought_category", "monetary"], "test": ["=", "=", ">="]}
    form = {"joiner": "AND", **rows, "value": ["DE", MARKUP, "140"]}
    expected = marketer.shop.customers().filter(pl.col("monetary") >= 140, country="DE")["customer_id"]
    assert 0 < len(expected) < 37
    assert f"{len(expected)} customers" in words(marketer.post("/audiences/count", **form))
    marketer.post("/audiences/edit", name="Größe eins", **form)
    edit = marketer.get("/audiences/edit", audience="größe_eins").text
    assert 'value="140"' in edit
    assert re.search(r"<textarea[^>]*></textarea>", edit)
    page = marketer.post("/audience/export", audience="größe_eins", format="xlsx")
    file = marketer.get("/export/file", id=page.url.params["id"])
    assert set(pl.read_excel(io.BytesIO(file.content))["customer_id"]) == set(expected)
    line = {"product_id": "p1", "unit_price": 5}
    declining = {"order_id": "no", "customer_id": expected[0], "accepts_marketing": False, "lines": [line]}
    marketer.shop.post_orders([declining])
    file = marketer.get("/export/file", id=page.url.params["id"])
    assert set(pl.read_excel(io.BytesIO(file.content))["customer_id"]) == set(expected[1:])
    marketer.post("/audience/export", audience="größe_eins", country="FR", products=0)
    assert marketer.shop.exports()["recipients"].to_list() == [len(expected), 0]
    marketer.post("/audience/remove", audience="größe_eins")
    assert "größe_eins" not in marketer.shop.audiences()["audience"]


def test_a_campaign_from_its_form_to_a_file(marketer):
    form = {"audience": "", "offer": ["p3", ""], "size": 10, "holdout": 20, "schedule": "manual"}
    page = marketer.post("/campaigns/edit", name="<b>2025 autumn", **form)
    assert "<b>2025 autumn has mailed nobody yet" in words(page)
    asked = {"campaign": page.url.params["campaign"]}
    preview = marketer.post("/campaign/preview", **asked)
    assert ("would mail 8 customers" in words(preview), "<img src=x" in preview.text) == (True, False)
    marketer.post("/campaign/on", **asked)
    assert "waits for a yes" in words(marketer.post("/campaign/run", **asked))
    assert "Yes, send it" in words(marketer.get("/campaign", **asked))
    assert "chose 8 customers" in words(marketer.post("/campaign/run", yes=1, **asked))
    said = words(marketer.get("/campaign", **asked))
    assert "Download each run's file" in said and "8 sent" not in said
    page = marketer.post("/export/fetch", number=1, format="csv", **asked)
    assert "Back to the campaign" in words(page)
    assert pl.read_csv(marketer.get("/export/file", id=page.url.params["id"]).content).height == 8
    assert "Paused" in words(marketer.post("/campaign/pause", **asked))


def test_an_audience_of_the_listed_customers_has_just_those(marketer):
    segment = marketer.shop.customers(where="country = 'DE'")["segment"][0]
    page = marketer.get("/customers", where="country = 'DE' OR monetary < 0", segment=segment, q="c1")
    builder = marketer.get(unescape(re.search(r'href="([^"]*)">Make an audience', page.text)[1]))
    condition = unescape(re.search(r"<textarea[^>]*>(.*?)</textarea>", builder.text)[1])
    assert re.search(rf"\b{marketer.shop.measure(condition)['customers']} customers? found", words(page))


def test_bad_input_is_explained_and_kept(marketer):
    row = {"joiner": "AND", "subject": "monetary", "test": ">=", "name": "mine"}
    posts = [
        ("/audiences/edit", {**row, "value": "lots"}, "takes a number", 'value="lots"'),
        ("/audiences/edit", {**row, "value": ""}, "a value, or remove that row", 'value="mine"'),
        ("/audiences/edit", {**row, "value": "1", "holdout": "nan"}, "from 0 to 50", 'value="nan"'),
        ("/audiences/edit", {**row, "value": "1", "name": "Win back"}, "already an audience", "Win back"),
        ("/tags/edit", {**row, "value": "1", "free": "monetry > 1"}, "Did you mean", "monetry &gt; 1"),
        ("/audience/export", {"audience": "win_back", "products": "99"}, "from 0 to 20", 'value="99"'),
        ("/experiments", {"name": "mine", "control": "auto", "challenger": "auto"}, "two different", "mine"),
        ("/storefront/origins", {"origins": "shop.example/a"}, "is not a site", "shop.example/a</textarea>"),
        ("/settings/shop", {"timezone": "Mars/Olympus"}, "not a time zone", 'value="Mars/Olympus"'),
        ("/settings/shop", {"currency": "€"}, "three letters", 'value="€"'),
        ("/settings/rates", {"code": "AED", "worth": "inf", "from": ""}, "finite", 'value="inf"'),
        ("/settings/rates", {"code": "AED", "worth": "a lot", "from": ""}, "as a number", 'value="a lot"'),
        ("/settings/customers", {"former": "c1", "present": "c1"}, "in a circle", 'value="c1"'),
        (
            "/settings/borders",
            {"category": MARKUP, "way": "ships_to", "countries": "Oz"},
            "not a country",
            "Oz",
        ),
        ("/customer/forget", {"id": "c1"}, "Tick the box", 'value="c1"'),
    ]
    gets = [
        ("/customers", {"page": "1e99", "q": "c1"}, "The page must be", 'value="c1"'),
        ("/recommendations", {"customer": "nobody"}, "There is no customer", 'value="nobody"'),
        ("/recommendations", {"product": "anvil"}, "No product has", 'value="anvil"'),
        ("/segments/movement", {"since": "2030-01-01"}, "a day before the end", 'value="2030-01-01"'),
        ("/rules", {"confidence": "-1"}, "from 0 to 100", 'value="-1"'),
    ]
    for send, cases in ((marketer.post, posts), (marketer.get, gets)):
        for path, fields, said, kept in cases:
            page = send(path, **fields)
            assert (page.status_code, said in words(page), kept in page.text) == (400, True, True), said


def test_search_pages_through_every_match_once(marketer):
    pages = [marketer.shop.search_customers("C1", by="frequency", skip=skip, n=4) for skip in (0, 4, 8, 12)]
    found = pl.concat(table for table, _ in pages)
    assert sorted(found["customer_id"]) == ["c1", *(f"c1{n}" for n in range(10))]
    assert found["frequency"].is_sorted(descending=True)
    assert {total for _, total in pages} == {11}


def test_a_build_keeps_its_backtest(marketer, monkeypatch):
    assert "Run the backtest" in words(marketer.get("/backtest"))
    page = marketer.post("/backtest")
    assert re.search(r"the orders of \d+ days were hidden", words(page))
    assert page.text.count('class="card conclusion') == 1 and "NDCG" not in page.text
    fresh = Shop(marketer.shop.path)
    assert fresh.contents().backtest.rows() == fresh.evaluate(list(fresh.contents().methods)).rows()
    monkeypatch.setattr(Shop, "evaluate", None)
    marketer.post("/report")
    body, appendix = marketer.get("/report").text.partition("</main>")[0].split('id="appendix"')
    assert "were hidden" in body
    assert all(word in appendix and word not in body for word in ("NDCG", "Elbow", "Silhouette"))
    for name, colour in segment_colours(fresh.segmentation()).items():
        dots = re.findall(rf'rgb\(([\d,]+)\)"></span>{name.capitalize()}<', body)
        figures = map(json.loads, re.findall(r'application/json">(.*?)</script>', body))
        traces = [trace for figure in figures for trace in figure["data"]]
        drawn = [trace["marker"]["color"] for trace in traces if trace.get("name") == name]
        [flows] = (trace["node"] for trace in traces if "node" in trace)
        drawn += [found for label, found in zip(flows["label"], flows["color"], strict=True) if label == name]
        assert {*drawn, *(f"rgb({dot})" for dot in dots)} <= {f"rgb({colour})"}


def test_tags_experiments_and_forgetting(marketer):
    marketer.post("/tags/edit", name="Whale", joiner="OR", subject="frequency", test=">=", value="5")
    assert "Whale" in words(marketer.get("/customer", id=ODD_ID))
    page = marketer.post("/experiments", name="Spring 1", control="hold-out", challenger="trending", share=90)
    assert "Running since" in words(page)
    assert marketer.shop.experiment("Spring 1").table["share"].to_list() == [0.1, 0.9]
    marketer.post("/experiment/stop", name="Spring 1")
    assert "Spring 1 stopped" in words(marketer.get("/experiments"))
    done = words(marketer.post("/customer/forget", id=ODD_ID, sure=1))
    assert "Forgot the customer" in done
    assert ODD_ID not in done
    gone = marketer.get("/customer", id=ODD_ID)
    assert (gone.status_code, "have been forgotten" in words(gone)) == (404, True)


def test_a_mailing_with_a_hold_out_is_read_out(marketer):
    marketer.shop.set_audience("all", "frequency > 0", holdout=0.3)
    marketer.post("/audience/export", audience="all", products=0)
    soon = datetime.now() + timedelta(minutes=1)
    bought = orders(*[(f"c{n}", f"new{n}", 0, "p1", 1, 9) for n in range(1, 30)])
    Shop(marketer.shop.path).import_(bought.with_columns(ordered_at=soon))
    Shop(marketer.shop.path).build()
    shown, mailed = words(marketer.get("/experiment", name="all")), marketer.shop.experiment("all").table[1]
    assert mailed["buyers"].item() > 0
    assert (
        "Ordered {:.1%} likely {:.1%} to {:.1%}".format(*mailed.select("^conversion(_low|_high)?$").row(0))
        in shown
    )


def test_trying_a_list_is_as_on_the_storefront(marketer, monkeypatch):
    marketer.shop.post_orders(
        [{"order_id": "n", "customer_id": "new", "lines": [{"product_id": "p1", "unit_price": 1}]}]
    )
    page = marketer.get("/recommendations", customer="new", country="JP", viewed="p2")
    assert "For new, after viewing 1 product" in words(page)
    assert '<option value="JP" selected>' in page.text
    monkeypatch.setattr(
        "regulars.store.database.storefront.experiments.Experiment.arm_of", lambda *_: "hold-out"
    )
    marketer.shop.start_experiment("spring", ["trending", "hold-out"])
    assert "in the hold-out of the experiment spring" in words(
        marketer.get("/recommendations", customer="new")
    )
    assert marketer.shop.experiment("spring").table["customers"].sum() == 0

    marketer.shop.post_events([{"id": "1", "event": "click", "product_id": "p1", "placement": "cart"}])
    shown = words(marketer.post("/storefront/widget-key"))
    assert "Of 20 products, 20 lack a link" in shown
    assert "A list was seen not yet A list was clicked just now" in shown
    assert "Cart Impressions 0 Clicks 1" in words(marketer.get("/results/clicks"))


def test_a_reload_makes_no_second_key_and_origins_keep_the_other_settings(open_shop):
    marketer = open_shop()
    for _ in range(2):
        marketer.post("/storefront/widget-key")
        secret = marketer.post("/settings/keys", kind="secret", name=MARKUP, id="0123abcd")
    assert "sk_" not in secret.text
    assert sorted(marketer.shop.keys()["kind"]) == ["public", "secret", "session"]
    for platform in ("shopify", "woocommerce", "html"):
        shown = words(marketer.get("/storefront", platform=platform))
        assert f"{marketer.http.base_url}/widget.js" in shown
        assert not re.search("PUBLIC_KEY|SIGNING_SECRET|SERVER", shown)
        [token] = set(re.findall(r"pk_\w+", shown))
    assert marketer.get("/storefront", address="https://a.example/'.evil()").status_code == 400
    marketer.post("/settings/keys/revoke", id=marketer.state.keys.find(token).id)
    assert marketer.state.keys.find(token) is None
    marketer.post("/storefront/origins", origins="HTTPS://Shop.example/\nhttp://localhost:3000")
    assert marketer.shop.settings().serve.origins == ["https://shop.example", "http://localhost:3000"]
    assert marketer.state.folder.settings_path.read_text().startswith(f"# mine\n{QUICK}")


def test_undo_names_its_import_and_leaves_no_report_on_offer(open_shop):
    marketer = open_shop(THREE)
    shop = Shop(marketer.shop.path)
    shop.import_(("week <2>", orders(("dee", "5", 77, "cup", 1, 4))))
    shop.build()
    assert "Download it" in words(marketer.post("/report"))
    page = marketer.get("/data")
    assert "Undo import 2 (week <2>)" in words(page)
    marketer.post("/data/undo", **{"import": re.search(r'name="import" value="(\w+)"', page.text)[1]})
    shop.build()
    assert marketer.get("/report").status_code == 404
    assert "Download it" not in words(marketer.get("/", done="report"))


def test_pages_say_which_orders_lie_beyond_the_data(open_shop):
    marketer = open_shop(orders(*((f"c{day}", str(day), day, "mug", 1, 5) for day in [*range(40), 400])))
    page = marketer.get("/")
    assert "1 order of 2025-02-04 lies beyond" in words(page)
    assert "with “Upload and check” on the Data page" in words(page)


def test_each_move_since_the_last_import_leads_to_its_customers(open_shop):
    marketer = open_shop(THREE)
    Shop(marketer.shop.path).import_(orders(("a", "4", 70.2, "mug", 1, 5), ("dee", "5", 77, "cup", 1, 4)))
    Shop(marketer.shop.path).build()
    page = marketer.get("/segments/movement", since="last-import")
    links = re.findall(r'<a href="(/customers\?where=[^"]*)">(.*?)</a>', page.text)
    found = {move: re.findall(r"/customer\?id=(\w+)", marketer.get(unescape(to)).text) for to, move in links}
    assert found == {"New → promising": ["a"], "Not a customer → new": ["dee"]}
    assert "not a day" in words(marketer.get("/segments/movement", since="') OR ('"))


def test_a_customers_page_shows_what_falls_due(open_shop):
    marketer = open_shop(orders(*(("ann", str(day), day, "<b>tea", 1, 5) for day in range(0, 121, 30))))
    page = marketer.get("/customer", id="ann")
    assert "Due again" in words(page)
    assert "<td>2024-05-30</td>" in page.text
    assert "<b>tea" not in page.text


def test_a_merchandising_rule_is_previewed_saved_tested_switched_and_removed(marketer):
    form = {"name": MARKUP, "action": "pin", "by": "hand", "products": [MARKUP + "p7", ""], "goes_with": "p2"}
    preview = marketer.post("/merchandising/edit", **form, factor="passed over")
    assert f"{MARKUP}p7 pinned by the rule “{MARKUP}”" in words(preview)
    assert marketer.shop.merchandising().is_empty()
    assert "Several products" in words(marketer.post("/merchandising/edit", **form | {"products": "onerror"}))
    saved = marketer.post("/merchandising/edit", **form, save="1")
    assert f"Pin {MARKUP}p7 beside {MARKUP}p2" in words(saved)
    assert marketer.shop.recommend(product="p2")["product_id"][0] == "p7"
    assert "of that name already" in words(marketer.post("/merchandising/edit", **form, save="1"))

    form = {"rule": MARKUP, "action": "boost", "by": "condition", "category": MARKUP, "least_margin": "12.5"}
    marketer.post("/merchandising/edit", **form, countries="Austria", save="1")
    rule = marketer.shop.merchandising().row(0, named=True)
    assert rule["where"].endswith("\"&' AND margin >= 0.125")
    assert (rule["products"], rule["goes_with"], rule["countries"]) == ([], [], ["AT"])
    again = marketer.get("/merchandising/edit", rule=MARKUP)
    assert 'name="least_margin" value="12.5"' in again.text
    costs = marketer.post("/merchandising/backtest")
    assert "Hits without" in words(costs) and "Hits without" in words(marketer.get("/backtest"))
    assert not any("<img src=x" in page.text for page in (preview, saved, again, costs))

    marketer.post("/merchandising/edit", **form, name="Renamed", save="1")
    marketer.post("/merchandising/switch", rule="Renamed", on="")
    assert marketer.shop.merchandising()["state"].to_list() == ["off"]
    assert "No rules yet" in words(marketer.post("/merchandising/remove", rule="Renamed"))


def test_a_backup_is_downloaded_and_its_widget_key_gets_its_secret_back(open_shop, serve, tmp_path):
    marketer = open_shop(THREE)
    key = marketer.shop.create_key("public")
    link = unescape(re.search(r'href="(/data/backup/file[^"]*)"', marketer.post("/data/backup").text)[1])
    (tmp_path / "backup.zip").write_bytes(marketer.http.get(link).content)
    Shop(tmp_path / "restored").restore(tmp_path / "backup.zip")
    Shop(tmp_path / "restored").build()
    marketer.shop.forget("a")
    assert "no longer kept" in marketer.http.get(link).text

    served = serve(tmp_path / "restored")
    owner, widget = Marketer(served), served.browser(headers={"Authorization": f"Bearer {key.token}"})
    expires = int(time.time() + 60)
    signed = {"customer": "a", "expires": expires, "signature": sign(key.signing_secret, "a", expires)}
    assert widget.get("/v1/recommendations").status_code == 200
    assert widget.get("/v1/recommendations", params=signed).status_code == 403
    assert "A backup leaves it out" in owner.get("/settings/keys").text
    assert (
        "personal lists again" in owner.post("/settings/keys/signing-secret", secret=key.signing_secret).text
    )
    assert widget.get("/v1/recommendations", params=signed).status_code == 200


def test_who_moved_has_one_period(marketer):
    since = "2024-09-01"
    page, moves = marketer.get("/segments/movement", since=since), marketer.shop.movement(since)
    assert "Since the end of 1 September 2024" in words(page) and "In the last" not in words(page)
    [figure] = re.findall(r'application/json">(.*?)</script>', page.text)
    assert json.loads(figure)["data"][0]["link"]["value"] == moves["customers"].to_list()
    assert moves.rows() != marketer.shop.movement().rows()


def test_methods_stand_side_by_side_and_lead_to_their_customers(marketer):
    page = marketer.get("/segments/methods")
    assert not re.search(r"Hartigan|silhouette|elbow|\b1 units|favourite_", words(page))
    cards = page.text.split("<article")[1:]
    assert len(cards) == 7
    for method, card in (("quartile", cards[1]), ("kmeans", cards[2])):
        link, name = re.search(r'href="(/customers[^"]*)">(.*?)</a>', card).groups()
        listed = re.findall(r"/customer\?id=([^\"]+)", marketer.get(unescape(link)).text)
        assert set(map(unquote, listed)) == set(
            marketer.shop.customers(method, segment=name.lower())["customer_id"]
        )
    assert "Low-frequency" in words(marketer.post("/segments/method", method="quartile"))


def test_names_are_found_as_people_type_them_and_forget_shows_who(open_shop):
    people = {
        "customer_id": ["C56", "C56", "C560"],
        "customer_name": ["Jürgen Müller", "Jürgen Müller", "Anna Weiß"],
        "email": ["former@a.example", "j@a.example", "anna@a.example"],
        "product_name": ["Crème bowl", "Cup", "Crème bowl"],
    }
    marketer = open_shop(THREE.with_columns(pl.DataFrame(people)))
    typed = {
        "C56": ["muller", "mueller", "Müller, Jürgen", "former@a.example", "former"],
        "C560": ["weiss", "WEIẞ"],
    }
    for id, texts in typed.items():
        for text in texts:
            assert marketer.shop.search_customers(text)[0]["customer_id"].to_list() == [id], text
    assert marketer.shop.search_customers("anna müller")[1] == 0
    assert marketer.shop.search_products("bowl creme")["product_id"].to_list() == ["mug"]
    said = words(marketer.get("/customer/forget", id="C56"))
    assert (
        "Jürgen Müller" in said and "j@a.example" in said and "Orders 2, the last on 10 February 2024" in said
    )
    assert "Anna" not in said and "Forget this customer" not in marketer.get("/customer/forget", id="C5").text


def test_everyday_settings_change_the_results_and_keep_the_file(open_shop):
    named = {"product_name": ["Mug", "Postage", "Mug"], "category": ["Knives", "Cups", "Knives"]}
    marketer = open_shop(THREE.with_columns(pl.DataFrame(named), currency=pl.lit("EUR")))
    shop, revenue = marketer.shop, lambda: marketer.shop.sales("total")["net_revenue"].item()
    assert 'Overrule this under <a href="/settings#counted">' in marketer.get("/data").text
    assert revenue() == 10
    marketer.post("/settings/products", merchandise="cup", new_charge="Mug")
    assert revenue() == 8
    marketer.post("/settings/products", merchandise="cup")
    assert revenue() == 18
    marketer.post("/settings/customers", exclude="c\r\n")
    assert revenue() == 13
    assert "no ECB rate from EUR to AED" in words(marketer.post("/settings/shop", currency="aed"))
    rates = {"code": ["aed", "AED", ""], "worth": ["0.25", "0.5", ""], "from": ["", "2024-02-01", ""]}
    assert 'value="2024-02-01"' in marketer.post("/settings/rates", **rates, rates_currency="EUR").text
    assert "are saved" in words(
        marketer.post("/settings/shop", name="Mine", currency="aed", timezone="Asia/Dubai")
    )
    assert revenue() == 5 * 4 + 8 * 2
    assert "AED 36.00" in words(marketer.get("/"))
    assert any("AED\xa0" in segment.description for segment in shop.segmentation().segments)
    marketer.post("/settings/borders", category="Knives", way="not_ships_to", countries="Australia, UK")
    assert ["mug" in shop.recommend(country=code)["product_id"] for code in ("DE", "GB")] == [True, False]
    marketer.post("/settings/policy", gap_days=14, after_order_days=1)
    assert "twice within 14 days" in words(marketer.get("/campaigns"))
    marketer.post("/settings/analysis", forecasts=1)
    assert "Open the settings" in words(marketer.get("/recommendations"))
    shop.change_settings({"restrictions": [{"category": "Knives", "ships_to": []}]})
    assert "are saved" in words(
        marketer.post("/settings/borders", category="Knives", way="ships_to", countries="")
    )
    assert "# mine" in (shop.path / "regulars.toml").read_text()


def test_the_latest_rates_are_fetched_by_a_button(open_shop, monkeypatch):
    monkeypatch.setattr("regulars.connectors.ecb._download", lambda url: b"a page of the hotel's wifi")
    assert "rates are unchanged" in words(open_shop().post("/settings/rates/fetch"))


def test_the_overview_leads_from_one_step_to_the_next(marketer):
    assert "Next: Switch on a first campaign" in words(marketer.get("/"))
    marketer.post("/campaign/on", campaign="win_back")
    said = words(marketer.get("/"))
    assert "Win back waits for your yes" in said and "Next: Show recommendations" in said
    marketer.post("/campaign/run", campaign="win_back", yes=1)
    marketer.shop.post_events([{"id": "1", "event": "impression", "placement": "home"}])
    assert "Next: The widget is showing" in words(marketer.get("/"))
    assert "is being measured" in words(marketer.post("/results/measure"))
    assert "Next:" not in words(marketer.get("/"))
    assert "Start a storefront experiment" not in words(marketer.get("/experiments"))


def test_campaigns_that_wait_for_newer_orders_go_on_after_an_upload(open_shop):
    marketer = open_shop(THREE)
    assert "Reset" not in words(marketer.get("/campaign", campaign="win_back"))
    assert "has nobody who can be mailed" in words(marketer.get("/campaign", campaign="replenishment"))
    for name in ("win_back", "second_order"):
        marketer.post("/campaign/on", campaign=name)
    said = words(marketer.get("/"))
    assert "2 campaigns wait for your yes" in said and said.count("Bring newer orders") == 1
    CampaignStates(marketer.state.folder.manifest).record_check(utc_now())
    assert not has_work(marketer.state.folder)
    newer, archive = (
        THREE.with_columns(order_id="new" + pl.col("order_id"), ordered_at=utc_now()),
        io.BytesIO(),
    )
    with ZipFile(archive, "w") as files:
        files.writestr("inner.csv", newer.write_csv())
    page = marketer.post("/data/upload", files={"files": ("week.zip", archive.getvalue())})
    assert "Undo import 2 (week.zip)" in words(marketer.post("/data/columns", id=page.url.params["id"]))
    deadline = time.monotonic() + 20
    while "for your yes" in words(marketer.get("/")):
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_a_form_is_not_lost_in_a_page_of_progress_while_there_is_no_build(open_shop, monkeypatch):
    monkeypatch.setattr(Scheduler, "request_build", lambda self, job: None)
    marketer = open_shop()
    Shop(marketer.shop.path).import_(THREE)
    page = marketer.post("/campaigns/edit", name="Spring", audience="win_back")
    assert (page.status_code, "Not saved yet" in words(page)) == (503, True)
    assert "data-poll" in marketer.http.get("/campaigns").text


def test_results_lead_with_a_figure_only_if_it_is_beyond_chance(marketer, monkeypatch):
    row = {"kind": "campaign", "key": "a", "name": "A", "reached": 90, "held_out": 10, "revenue": 999.0}
    for lows, said in (
        ([-900, -900], "Together No clear effect yet It could be anything from 900 less to 500 more revenue"),
        ([50, -900], "Together The total is not clear yet"),
        ([50, 50], "Together About 200 more revenue It is likely from 50 to 500 more"),
    ):
        table = pl.DataFrame([row | {"extra_revenue": 200, "low": low, "high": 500} for low in lows])
        monkeypatch.setattr(Shop, "earnings", lambda self, table=table: table)
        assert said in words(marketer.get("/results"))


def test_times_are_told_from_now():
    told = [from_now(time.time() + seconds) for seconds in (5, -59, -3_700, -200_000)]
    assert told == ["just now", "just now", "1 hour ago", "2 days ago"]
    assert [from_now(time.time() + seconds, ahead=True) for seconds in (-90, 290)] == [
        "in a moment",
        "in 5 minutes",
    ]


def test_a_session_lasts_while_it_is_used_and_lets_another_browser_in(open_shop, monkeypatch):
    marketer, now = open_shop(), time.time()
    link = re.search(r"<code>(http.*?)</code>", marketer.post("/settings/keys", kind="login").text)[1]
    assert "set-cookie" in httpx.get(link).headers
    for days, status in ((20, 200), (45, 200), (76, 401)):
        clock = SimpleNamespace(time=lambda days=days: now + days * 86_400)
        monkeypatch.setattr("regulars.store.database.keys.time", clock)
        assert marketer.get("/settings/keys").status_code == status
