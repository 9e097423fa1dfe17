"""Messages are written for the command line. Here they are reworded, and read for the questions that they ask."""

import re
from dataclasses import dataclass

from regulars.web.dashboard.labels import IMPORT_OPTIONS

_REWORDINGS = {
    r"Name it with --map .*": "Choose its column below.",
    r"Say which: --map .*": "Say which it is.",
    r"Add --date-order .*": "Say how its dates are written.",
    r"Name the decimal mark: --decimal .*": "Say which is the decimal mark.",
    r"add --map \w+=COLUMN": "choose it when you check the columns",
    r"--map for": "the columns for",
    r"add --rate (\S+), or write .*": r"write it like \1 under “Exchange rates”.",
    r", as in --(shop-)?currency (\w+)": r", such as \2",
    r"--currency (\w+)": r"the currency \1",
    r"add --tax-\w+": "say so under “Tax” in the import's options",
    r"(add|with) --encoding": r"\1 “Text encoding” in the import's options",
    r"add --kind orders": "choose “Orders” under “The file holds”",
    r"^.* holds the made-up demo\..*": "This shop holds the made-up demo. Remove it on the Data page first.",
    r", or add --force": "",
    r" To use it: regulars tags set .*": " Make it active on the Tags page.",
    r" To keep someone out .*--even-if-unknown\.": "",
    r" Import an order export: regulars import FILE\.": " Upload an order export.",
    r" `regulars [^`]*` (shows|lists|makes) [^.]*\.": "",
}


def without_commands(message: str) -> str:
    for pattern, instead in _REWORDINGS.items():
        message = re.sub(pattern, instead, message)
    return message


@dataclass(frozen=True)
class Question:
    options: list[str]  # the controls that answer it
    meanings: list[tuple[str, str]]  # or the fields that a column could hold, each with its header


def question_in(problem: str | None) -> Question:
    """The importer's messages name the options that would settle them."""
    flags = [flag.replace("-", "_") for flag in re.findall(r"--([a-z-]+)", problem or "")]
    meanings = re.findall(r'--map "(\w+)=(.*?)"(?= or |\.$)', problem or "")
    return Question([name for name in IMPORT_OPTIONS if name in flags], meanings)
