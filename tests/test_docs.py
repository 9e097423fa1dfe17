"""The manual and the product agree."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
from typer.main import get_command

from regulars import Shop
from regulars.cli import app
from regulars.customers.segments import METHODS
from regulars.recommend.methods import NAMES
from regulars.store.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = (ROOT / "docs" / "reference.md").read_text()


def block(language):
    return re.search(rf"```{language}\n(.*?)```", REFERENCE, re.DOTALL)[1]


def test_the_reference_lists_every_command_and_method():
    assert set(re.findall(r"\| `regulars (\w+)`", REFERENCE)) == set(get_command(app).commands)
    assert [name for name in dir(Shop) if name[0] != "_" and f"`{name}`" not in REFERENCE] == []


@pytest.mark.parametrize(("page", "names"), [("recommending.md", NAMES), ("segments.md", METHODS)])
def test_every_method_is_described(page, names):
    assert [name for name in names if f"`{name}`" not in (ROOT / "docs" / page).read_text()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_options_and_links_exist(page):
    text = page.read_text()
    for line in re.findall(r"^    (?:\.venv/bin/)?regulars (.*)", text.replace("\\\n", " "), re.MULTILINE):
        words, command = shlex.split(re.split(r"\s{3,}(?!-)", line)[0]), get_command(app)
        while words and words[0] in getattr(command, "commands", ()):
            command = command.commands[words.pop(0)]
        options = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
        assert command.name, line
        assert {word for word in words if re.fullmatch("--?[a-z-]+", word)} <= options, line
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_example_settings_are_valid_and_complete():
    written = tomllib.loads(block("toml"))
    assert Settings.model_validate(written).segments.k == 5
    assert written.keys() == Settings.model_fields.keys()


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(block("python"), {})
    assert "shape: (3, 6)" in capsys.readouterr().out
