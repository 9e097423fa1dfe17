"""What an owner does in the dashboard, on any shop."""

import re

from playwright.sync_api import expect

WEEKS, WEEKLY_VISITORS = 6, 250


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
        owner.reads("so a run may mail someone who has ordered since")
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


def read_results(owner, state, planted):
    """The total's range must hold what was `planted`."""
    owner.open("Results")
    words = owner.reads("Win back", "Launch", "Widget")
    shown, low, high = state.shop.earnings().select("extra_revenue", "low", "high").row(-1)
    total = "too early to tell" if shown is None else f"{shown:,.0f} ({low:,.0f} to {high:,.0f})"
    print(f"{words}\n\nPlanted: {planted:,.0f}. Shown: {total}.")
    assert low < planted < high if shown is not None else not planted
    assert planted or re.search("No clear effect yet|Too early to tell", words)
    owner.click("Win back")
    owner.reads("Runs")
    owner.open("Campaigns")
    owner.reads("Win back")
