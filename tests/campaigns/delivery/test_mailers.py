import random
import re
from html.parser import HTMLParser

import httpx
import jinja2
import polars as pl
import pytest
from stand_ins.delivery_trials import (
    MAILERS,
    STATUSES,
    TROUBLES,
    a_day_passes,
    connected,
    email_of,
    members,
    plant,
    run_trial,
)
from stand_ins.klaviyo import Klaviyo
from stand_ins.mailchimp import Mailchimp
from stand_ins.mailers import SUBSCRIBED, ShopifyTags, WebhookReceiver
from support import NO_MODELS, orders

from regulars import RegularsError
from regulars.campaigns.delivery import (
    Sent,
    deliveries,
    destinations,
    mail_setup,
    read_unsubscribes,
    send,
    stage,
)
from regulars.campaigns.schedule import has_work
from regulars.connectors import klaviyo
from regulars.connectors.http import ATTEMPTS
from regulars.store.database.marketing.deliveries import Deliveries

every_mailer = pytest.mark.parametrize("kind", MAILERS)
both_mailers = pytest.mark.parametrize("kind", [Klaviyo, Mailchimp])


@pytest.fixture
def shop_settings():
    return NO_MODELS


@pytest.fixture
def folder(shop):
    return shop._folder


def offer(folder, mailer, names, campaign="back", run=1, value=10, **others):
    stage(folder, campaign, mailer.kind, members(campaign, dict.fromkeys(names, (run, value)), **others))


def errors(folder):
    return dict(deliveries(folder, "back").filter(state="failed").select("customer_id", "error").rows())


@every_mailer
def test_through_faults_and_kills_the_destination_ends_up_exactly_right(kind, folder):
    """benchmarks/delivering.py plants failures and kills at every request."""
    with connected(kind, folder) as mailer:
        assert mailer.kind in destinations(folder)
        draw, most = (
            random.Random(1),
            {Klaviyo: 55, Mailchimp: 77, ShopifyTags: 29, WebhookReceiver: 10}[kind],
        )
        for trouble, at in zip(TROUBLES, draw.sample(range(most), len(TROUBLES)), strict=True):
            plant(mailer, trouble, at)
        run_trial(folder, mailer, retries=True)
        assert errors(folder).keys() == set(mailer.refuses)
        before = len(mailer.requests)
        assert send(folder) == Sent() and len(mailer.requests) == before


@both_mailers
def test_a_large_list_keeps_to_the_limits(kind, folder, monkeypatch):
    names = [f"n{number}" for number in range(1_100)]
    monkeypatch.setattr(klaviyo, "_MOST_BYTES", 30_000)  # for more imports than may start in a second
    with connected(kind, folder, dict.fromkeys(map(email_of, names), SUBSCRIBED)) as mailer:
        mailer.failing_operations = 3
        offer(folder, mailer, names)
        assert send(folder) == Sent(sent=1_100) and len(mailer.mails) == 1_100


@both_mailers
def test_an_unsubscribe_there_is_a_no_here(kind, folder, shop):
    shop.import_(orders(*[(n, n, 0, "M", 1, 9) for n in "abc"], email=list(map(email_of, "abc"))))
    with connected(kind, folder, STATUSES | {email_of("c"): "bounced"}) as mailer:
        offer(folder, mailer, "abc")
        assert send(folder) == Sent(sent=2, failed=1)
        mailer.unsubscribe(email_of("a"))
        assert has_work(folder)  # with no campaign on, for the sake of exports
        assert (shop.run_campaigns(), has_work(folder)) == ([], False)
        assert shop.customers().sort("customer_id")["accepts_marketing"].to_list() == [False, None, None]
        assert mailer.lists["regulars_back"] == {email_of("b")}


def test_a_no_that_comes_while_the_properties_are_written_stops_the_join(folder, shop):
    def decline(request):
        if request.method == "POST" and request.path.endswith("jobs"):
            shop.import_(
                pl.DataFrame({"email": [email_of("a")], "accepts_marketing": ["no"]}), kind="customers"
            )

    with connected(Klaviyo, folder) as mailer:
        offer(folder, mailer, "ab")
        mailer.before_request = decline
        assert send(folder) == Sent(sent=1, failed=1) and "declined" in errors(folder)["a"]
        assert [email for _, email, _ in mailer.mails] == [email_of("b")]


def test_a_join_whose_answer_was_lost_is_followed_by_its_newer_properties(folder):
    with connected(WebhookReceiver, folder) as mailer:
        offer(folder, mailer, "a")
        mailer.fail("done, but unanswered", times=ATTEMPTS)
        assert send(folder).failed == 1
        offer(folder, mailer, "a", value=20)
        assert send(folder) == Sent(sent=1)
        assert len(mailer.mails) == 1 and mailer.held("regulars_back", email_of("a"))[0] == 20


def test_in_mailchimp_a_second_campaign_waits_a_day_and_then_keeps_its_products(folder):
    with connected(Mailchimp, folder) as mailer:
        offer(folder, mailer, "a")
        offer(folder, mailer, "a", "best")
        assert send(folder) == Sent(sent=1, pending=1) and mailer.held("", email_of("a")) == (10, "back 1")
        a_day_passes(folder)
        offer(folder, mailer, "a", value=20)
        assert send(folder) == Sent(sent=2) and mailer.held("", email_of("a"))[1] == "best 1"


@every_mailer
def test_forget_removes_what_was_written_or_says_what_is_left(kind, folder, shop):
    with connected(kind, folder) as mailer:
        assert read_unsubscribes(folder) == {}
        offer(folder, mailer, "abc")
        send(folder)
        offer(folder, mailer, "bc")
        send(folder)
        for name in "ab":
            assert shop.forget(email_of(name)).unreached == []
            assert mailer.held("regulars_back", email_of(name)) == (None, None)
        assert mailer.lists["regulars_back"] == {email_of("c")} and mailer.statuses == STATUSES
        mailer.fail("unavailable", times=2)
        assert re.search("Left to do: delete them in .* under c@x.example", str(shop.forget(email_of("c"))))
        assert deliveries(folder, "back").is_empty() and not has_work(folder)
        folder.manifest.execute("UPDATE owed_removals SET tried_at = datetime(tried_at, '-2 hours')")
        assert has_work(folder) and mailer.lists["regulars_back"]
        shop.run_campaigns()
        assert not mailer.lists["regulars_back"] and mailer.held("regulars_back", email_of("c")) == (
            None,
            None,
        )
        folder.imports()
        assert not any(b"c@x.example" in path.read_bytes() for path in shop.path.glob("regulars.db*"))


def test_a_new_email_brings_no_second_mail_of_one_run(folder):
    with connected(WebhookReceiver, folder) as mailer:
        for run, email in [(1, "old@x.example"), (1, "new@x.example"), (2, "new@x.example")]:
            offer(folder, mailer, "a", run=run, email=email)
            send(folder)
        assert [mail[1:] for mail in mailer.mails] == [
            ("old@x.example", "back 1"),
            ("new@x.example", "back 2"),
        ]


def test_past_deliveries_are_pruned_and_forget_still_finds_them(folder, shop):
    with connected(WebhookReceiver, folder) as mailer:
        for run, names in enumerate(["ab", "ab", "ab", "b"], 1):
            offer(folder, mailer, names, run=run)
            send(folder)
        folder.manifest.execute("UPDATE deliveries SET at = datetime(at, '-31 days')")
        Deliveries(folder.manifest).prune()
        assert folder.manifest.rows("SELECT customer_id, run FROM deliveries") == [("a", 3), ("b", 4)]
        shop.forget(email_of("a"))
        assert mailer.held("regulars_back", email_of("a")) == (None, None)


def test_klaviyo_gets_only_its_subscribers_and_those_who_told_the_shop_yes(folder, shop):
    agreed = ["willing", "malformed"]
    shop.import_(pl.DataFrame({"customer_id": agreed, "accepts_marketing": "yes"}), kind="customers")
    with connected(Klaviyo, folder, STATUSES | {email_of("silent"): "never_subscribed"}) as mailer:
        offer(folder, mailer, ["a", "silent", "stranger", *agreed])
        assert send(folder) == Sent(sent=2, failed=3) and "Invalid email" in errors(folder)["malformed"]
        assert mailer.lists["regulars_back"] == {email_of("a"), email_of("willing")}
        assert email_of("stranger") not in mailer.properties and "no yes" in errors(folder)["silent"]


def test_a_failure_shows_on_the_connection_and_keeps_no_other_destination_back(folder, shop):
    with connected(Mailchimp, folder) as mailer:
        mailer.fields |= {f"OWN{number}": "text" for number in range(12)}
        offer(folder, mailer, "a")
        stage(folder, "best", "file", members("best", {"a": (1, 10)}))
        sent = send(folder)
        assert (sent.sent, sent.failed) == (1, 1) and "room for 2 more fields" in str(sent)
        assert "room for 2 more" in shop.connections()["problem"][0]
        del mailer.fields["OWN0"], mailer.fields["OWN1"]
        assert send(folder) == Sent(sent=1) and shop.connections()["problem"][0] is None


def test_connecting_names_what_is_wrong(folder, shop):
    with connected(Mailchimp, folder) as mailer:
        mailer.audiences["b2"] = "Trade"
        for given, said in [
            ({}, r"Newsletter \(a1\), Trade"),
            ({"key": "abc"}, "data centre"),
            ({"key": "a-us1"}, "refused"),
        ]:
            with pytest.raises(RegularsError, match=said):
                shop.connect("mailchimp", **given)
        assert str(shop.connect("mailchimp", audience="Newsletter")) == "Connected to Mailchimp: Newsletter."
    with connected(WebhookReceiver, folder), pytest.raises(RegularsError, match="too easy"):
        shop.connect("webhook", secret="short")
    with connected(ShopifyTags, folder) as mailer, pytest.raises(RegularsError, match="write_customers"):
        mailer.scopes = mailer.scopes[:-1]
        mail_setup(folder, "back", "shopify", create=True)


@pytest.mark.parametrize(
    "call",
    [
        ("POST", "profile-subscription-bulk-create-jobs", {}, {"data": {}}),
        ("GET", "profiles", {"page[size]": 101}, None),
        ("GET", "profiles", {"filter": 'contains(email,"a")'}, None),
        ("GET", "lists", {"name": "a"}, None),
        ("POST", "lists", {}, {"data": {"type": "lists", "attributes": {"name": "a"}}}),
        ("POST", "lists", {}, {"data": {"type": "list", "attributes": {"name": "a", "colour": "red"}}}),
    ],
)
def test_the_stand_in_refuses_what_klaviyo_would(call):
    with Klaviyo([], {}) as mailer, klaviyo.Klaviyo(mailer.credentials, False) as api:
        with pytest.raises(RegularsError, match="400"):
            api.client.call(call[0], f"api/{call[1]}", params=call[2], json=call[3])
        assert len(mailer.violations) == 1


def test_klaviyos_rate_limits_are_waited_out(folder):
    with connected(Klaviyo, folder) as mailer, klaviyo.Klaviyo(mailer.credentials, True) as api:
        for _ in range(25):
            api.unfinished_jobs()
        assert (mailer.throttled, mailer.now) == (2, 2)
        assert httpx.get(f"{mailer.url}/api/lists", trust_env=False).status_code == 401


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@both_mailers
def test_a_products_text_stays_text_in_the_block_even_if_nothing_is_escaped(kind, folder):
    odd = {
        "name": "<b>Mug</b> & *|UNSUB|* {{ x }}",
        "url": 'https://s.example/ü" id="',
        "image_url": "javascript:x",
    }
    plain = {"name": "é" * 200, "image_url": "https://s.example/t.png", "price": 10.0}
    with connected(kind, folder) as mailer:
        block = mail_setup(folder, "back", mailer.kind, create=True).block
        assert mailer.names == ["regulars_back"] and mailer.mails == []
        offer(folder, mailer, "a", products=[odd | {"price": 9.5}, plain])
        send(folder)
    person = mailer.properties[email_of("a")]
    if kind is Klaviyo:  # Jinja reads Django's templates, but for the way a filter takes its argument
        html = jinja2.Template(re.sub(r"\|lookup:('\w+')", r"[\1]", block)).render(person=person)
    else:
        html = re.sub(r"\*\|IF:(\w+)\|\*(.*?)\*\|END:IF\|\*", lambda m: m[2] * bool(person[m[1]]), block)
        html = re.sub(r"\*\|(\w+)\|\*", lambda m: person[m[1]], html)
    page = Parsed(html)
    assert {tag for tag, _ in page.tags} == {"table", "tr", "td", "a", "img", "br"}
    assert [found.get("href") or found["src"] for tag, found in page.tags if tag in ("a", "img")] == [
        "https://s.example/%C3%BC%22%20id=%22",
        "https://s.example/t.png",
    ]
    assert "Mug" in page.text and "9.50 EUR" in page.text and "10 EUR" in page.text
    assert not re.search(r"\*\||\{\{", html)


def test_the_command_prints_each_mailers_block(run):
    blocks = {"klaviyo": "person|lookup:'regulars_win_back_products'", "mailchimp": "*|RG3_NAME|*"}
    for mailer, block in blocks.items():
        code, out, notes = run("template", "Win back", mailer)
        assert code == 0 and block in out and "regulars_win_back" in notes
