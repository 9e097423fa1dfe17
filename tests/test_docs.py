"""The manual and the product agree: its examples run, and it leaves nothing out."""

import re
import shlex
import shutil
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
import uvicorn
from typer.main import get_command

from regulars import Shop
from regulars.cli import app
from regulars.customers.methods import METHODS
from regulars.recommend.methods import NAMES
from regulars.store.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: page for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
}
REFERENCE = PAGES["reference.md"].read_text()
# Only the options of these are checked. They need a cluster, a database server, a download, a store or a damaged shop;
# and `--compare`, which has a test of its own, fits every clustering six times.
NOT_RUN = re.compile(r"--engine spark|postgresql://|\$data|rates update|^connect \w|^sync|--compare")
PAGES_NOT_RUN = ("figures.md", "scale.md")
_EXAMPLE = re.compile(r"^    regulars ([^\n]*)|^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(name):
    """A page's commands and Python blocks, in order, as pairs of which one is empty."""
    return _EXAMPLE.findall(PAGES[name].read_text().replace("\\\n", " "))


def options_of(command):
    return {name for option in command.params for name in (*option.opts, *option.secondary_opts)}


@pytest.fixture
def follow(run, monkeypatch):
    """Does what a page says, in the working folder. The server starts on a free port and stops at once."""
    monkeypatch.setattr(uvicorn.Server, "run", lambda server, sockets: sockets[0].close())

    def follow(name):
        printed, names = {}, {}
        for command, python in examples(name):
            if python:
                exec(python, names)
            elif not NOT_RUN.search(command):
                words = shlex.split(command, comments=True)
                words = [Shop().keys()["id"][0] if word == "KEY_ID" else word for word in words]
                code, out, notes = run(*words, *(["--port", 0] if words[0] == "serve" else []))
                assert code == 0, f"regulars {command}\n{notes}"
                printed[command] = out + notes
        return printed

    return follow


def write_the_other_files():
    """Those that pages name, and the tutorial does not make."""
    week = pl.read_csv("next-week.csv").drop_nulls("category").filter(pl.col("quantity") > 0).head(5)
    week.select("product_id", basket_id="order_id").write_csv("carts.csv")
    with closing(sqlite3.connect("store.db")) as database, database:
        database.execute(f"CREATE TABLE order_lines ({', '.join(week.columns)})")
        database.executemany(f"INSERT INTO order_lines VALUES ({', '.join('?' * week.width)})", week.rows())
    shopify = {
        "orders": "Name,Email,Created at,Lineitem quantity,Lineitem name,Lineitem price\n#1,a@b.c,2025-10-01,1,Mug,5",
        "products": "Handle,Title,Variant Price\nmug,Mug,5",
        "customers": "Email,Accepts Email Marketing,Accepts SMS Marketing\na@b.c,no,no",
    }
    for kind, text in shopify.items():
        Path(f"{kind}_export.csv").write_text(text)
    Path("paypal.csv").write_text(
        "Date,Type,Gross,From Email Address,Transaction ID\n2025-10-02,Website Payment,7.00,d@e.f,T1"
    )


def test_the_tutorial_runs_and_then_every_page_on_its_shop(follow, subtests, tmp_path_factory, monkeypatch):
    # What is tested is the manual, and a ranker would be trained again after every change to the shop.
    Path("shop").mkdir()
    Path("shop/regulars.toml").write_text('recommend.method = "trending"')
    printed = follow("tutorial.md")
    mail = pl.read_csv("mail.csv")
    assert (set(mail["country"]), set(mail["accepts_marketing"])) == ({"DE"}, {True})
    assert mail["product_3"].null_count() == 0
    assert (
        "From before the last import, on 2025-10-08, to the end of 2025-10-15"
        in printed["movement --since last-import"]
    )
    assert "Demo customer 42" in printed["customer C42"]
    assert "<script async" in printed["keys create public --origin http://localhost:3000"]

    start = Path.cwd()
    write_the_other_files()
    Shop().stop_experiment("autumn")
    Shop().build()
    for name in sorted(filter(examples, PAGES.keys() - {"tutorial.md", *PAGES_NOT_RUN})):
        with subtests.test(name):
            monkeypatch.chdir(shutil.copytree(start, tmp_path_factory.mktemp("page") / "work"))
            follow(name)


def test_the_reference_lists_every_command_and_method():
    assert set(re.findall(r"\| `regulars (\w+)`", REFERENCE)) == set(get_command(app).commands)
    assert [name for name in dir(Shop) if name[0] != "_" and f"`{name}`" not in REFERENCE] == []


def test_every_option_has_help_and_the_manual_names_no_other():
    commands = list(get_command(app).commands.values())
    commands += [inner for command in commands for inner in getattr(command, "commands", {}).values()]
    options = [option for command in commands for option in command.params if option.opts[0][0] == "-"]
    assert [option.opts for option in options if not option.help] == []
    text = "".join(page.read_text() for name, page in PAGES.items() if name != "figures.md")
    mentioned = set(re.findall(r"--(?!regulars-)[a-z][a-z-]+", text))
    assert mentioned <= {"--help"}.union(*map(options_of, commands))


@pytest.mark.parametrize(("page", "names"), [("recommending.md", NAMES), ("segments.md", METHODS)])
def test_every_method_is_described(page, names):
    assert [name for name in names if f"`{name}`" not in PAGES[page].read_text()] == []


def test_options_and_links_exist(subtests):
    root = get_command(app)
    for name, page in PAGES.items():
        with subtests.test(name):
            for line in filter(None, (command for command, _ in examples(name))):
                words, command = shlex.split(line, comments=True), root
                while words and words[0] in getattr(command, "commands", ()):
                    command = command.commands[words.pop(0)]
                assert command is not root, line
                assert {word for word in words if re.fullmatch("--?[a-z-]+", word)} <= options_of(command), (
                    line
                )
            for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
                linked = page.parent / target if target else page
                assert linked.exists(), target
                if anchor:
                    headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                    assert anchor in [
                        re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings
                    ]
            assert page.parent == ROOT or f"(docs/{name})" in PAGES["README.md"].read_text()


def test_the_example_settings_are_valid_and_the_reference_has_them_all():
    for name, page in PAGES.items():
        for block in re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL):
            written = tomllib.loads(block)
            assert Settings.model_validate(written).model_fields_set == written.keys()
            assert name != "reference.md" or written.keys() == Settings.model_fields.keys()
