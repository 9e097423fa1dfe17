import shutil
from datetime import date, timedelta

import polars as pl
from playwright.sync_api import expect, sync_playwright
from support import needs

# The importer does not know "Who", so uncorrected every order would be a guest's.
ORDERS = pl.DataFrame(
    {
        "Who": [f"buyer{n % 20}" for n in range(50)],
        "Order": range(50),
        "Date": [date(2024, 1, 1) + timedelta(days=3 * n) for n in range(50)],
        "Product": [f"<i>Mug {n % 4}</i>" for n in range(50)],
        "Qty": 1,
        "Price": 9.5,
    }
)


def test_from_a_file_to_an_exported_audience(serve, tmp_path):
    needs(shutil.which("chromium"), "Chromium")
    ORDERS.write_csv(tmp_path / "orders.csv")
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "regulars.toml").write_text('[recommend]\nmethod = "trending"\n')
    served = serve(tmp_path / "shop")
    requests, errors = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 360, "height": 800})
        page.set_default_timeout(90_000)
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))

        page.goto(f"{served.url}/login?token={served.state.shop.create_key('login').token}")
        page.get_by_label("Choose or drop your files").set_input_files(tmp_path / "orders.csv")
        page.get_by_role("button", name="Upload and check").click()
        who = page.get_by_label("Who", exact=True)
        assert who.input_value() == ""
        assert "No column was recognised as the customer" in page.inner_text("main")
        who.select_option("customer_id")
        page.get_by_role("button", name="Import").click()

        page.get_by_role("link", name="See the overview").click()
        page.locator(".chart .point").first.wait_for(state="attached")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.get_by_role("link", name="Export an audience").click()
        page.get_by_role("link", name="New audience").click()
        page.get_by_label("Subject").select_option("frequency")
        page.get_by_label("Value").fill("3")
        expect(page.locator("#count")).to_contain_text("10 customers", timeout=30_000)
        page.get_by_label("Name").fill("Regular buyers")
        page.get_by_role("button", name="Save the audience").click()
        page.get_by_role("button", name="Export").click()
        with page.expect_download() as download:
            page.get_by_role("link", name="Download regular_buyers.csv").click()
        exported = pl.read_csv(download.value.path())

    assert sorted(exported["customer_id"]) == [f"buyer{n}" for n in range(10)]
    assert set(exported["product_1"]) <= set(ORDERS["Product"])
    assert [url for url in requests if not url.startswith(f"{served.url}/")] == []
    assert errors == []
