"""Messages as the dashboard, the API and the report word them."""

import re
from pathlib import Path

import pytest

import regulars
from regulars import RegularsError
from regulars.messages import Action, Hint, Message, Option, Setting
from regulars.web.dashboard.import_form import asked_meanings, asked_options
from regulars.web.dashboard.rendering import templates
from regulars.web.interfaces import Dashboard, HttpApi

HEADER = "customer,order,date,sku,qty,price"
SALE = "a,1,2024-01-31,mug,1"


@pytest.mark.parametrize(
    ("content", "given", "options", "meanings"),
    [
        (f"{HEADER}\na,1,01/02/2024,mug,1,3", {}, {"date_order": ["dmy", "mdy"]}, {}),
        (
            f"{HEADER}\na,1,24/02/12,mug,1,3\nb,2,24/02/13,mug,1,3",
            {},
            {"date_order": ["ymd", "dmy", "mdy"]},
            {},
        ),
        (f"{HEADER}\n{SALE},1.234".replace(",", "\t"), {}, {"decimal": [".", ","]}, {}),
        (f"{HEADER}\n{SALE},3 kr", {"shop_currency": "EUR"}, {"currency": ["SEK"]}, {}),
        (f"{HEADER},currency\n{SALE},3,AED", {"shop_currency": "EUR"}, {"rates": ["AED=0.25"]}, {}),
        (
            f"{HEADER},currency\n{SALE},3,EUR",
            {"after": f"{HEADER}\n{SALE},3"},
            {"shop_currency": ["EUR"]},
            {},
        ),
        ("\x00\x01\x02" * 50, {}, {"encoding": []}, {}),
        ("customer,sku,qty,price\na,mug,1,3", {"kind": "orders"}, {}, {}),
        (
            f"customer,order,date,sku,Amount\n{SALE}",
            {},
            {},
            {"line_total": "Amount", "quantity": "Amount"},
        ),
    ],
    ids=["day", "year", "decimal", "sign", "rate", "shop currency", "encoding", "no date", "amount"],
)
def test_each_question_gets_its_control(shop, tmp_path, content, given, options, meanings):
    file = tmp_path / "file.csv"
    if earlier := given.pop("after", None):
        file.write_text(earlier)
        shop.import_(file)
    file.write_text(content)
    with pytest.raises(RegularsError) as refused:
        shop.import_(file, **given)
    problem = refused.value.message
    assert (asked_options(problem), asked_meanings(problem)) == (options, meanings)
    assert not re.search(r"--|\w=|`", Dashboard().render(problem).striptags())


def test_each_interface_names_its_own_way():
    message = Message(
        "<b> is retired. Narrow ",
        Option("where"),
        Hint(", or add ", Option("force", True)),
        ". See ",
        Action("set_tag", "big one", state="active"),
    )
    assert (
        HttpApi().render(message)
        == "<b> is retired. Narrow `where`. See `regulars tags set 'big one' --state active`"
    )
    page = templates().from_string("{{ message }}").render(message=message)
    assert page == '&lt;b&gt; is retired. Narrow the condition. See <a href="/tags">“Tags”</a>'


def test_a_setting_is_a_place_in_the_file_or_a_link_also_after_it_was_stored():
    message = Message("See <i>", Setting("[rates]", "AED = 0.25"), ".")
    assert message == "See <i>[rates] in regulars.toml, as in AED = 0.25."
    linked = 'See &lt;i&gt;<a href="/settings#rates">“Exchange rates” in Settings</a>.'
    assert Dashboard().render(Message.from_json(message.to_json())) == linked


def test_no_message_names_the_settings_file_or_a_command_in_its_own_words():
    """Only the sign-in and the server's own name cannot be settled in the dashboard."""
    source, wording = Path(regulars.__file__).parent, re.compile(r"(?<![`\w])regulars\.toml|<code>regulars ")
    found = {
        path.name
        for path in [*source.rglob("*.py"), *source.rglob("*.html")]
        if "cli" not in path.relative_to(source).parts and wording.search(path.read_text())
    }
    assert found <= {"messages.py", "folder.py", "state.py", "middleware.py", "login.html"}
    for path in source.rglob("*.py"):
        for key in re.findall(r'\bSetting\("([^"]+)"', path.read_text()):
            assert "in Settings</a>" in Dashboard().render(Message(Setting(key)))


def test_an_accounts_notes_name_a_control_in_the_dashboard_and_no_argument_in_the_report(shop, tmp_path):
    file = tmp_path / "file.csv"
    file.write_text("customer,order,date,sku\na,1,2024-01-31,mug\nb,2,2024-02-28,cup")
    shop.import_(file)
    [account] = shop.accounts()
    card = '{% from "report/account.html" import account_card %}{{ account_card(account, money, filter) }}'
    for filter, said in (("rendered", "name it with “Read as”"), ("for_report", "name it with “map”.")):
        assert said in templates().from_string(card).render(account=account, money=max, filter=filter)
