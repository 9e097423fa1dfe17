"""Words messages for the command line, and keeps users' text from steering the terminal."""

import re
import shlex
from typing import Any

from regulars.messages import Action, Interface, Option

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Where the command line does not simply use Python's name.
_FLAGS = {"n": "-n", "k": "-k", "rates": "--rate", "path": "--shop"}
_COMMANDS = {"import_": "import", "set_tag": "tags set"}


class CommandLine(Interface):
    def option(self, option: Option) -> str:
        return " or ".join(_flag(option.name, choice) for choice in option.choices or [True])

    def action(self, action: Action) -> str:
        flags = (_flag(name, value) for name, value in action.options.items())
        words = [_COMMANDS.get(action.method, action.method), *map(shlex.quote, action.arguments), *flags]
        return f"`regulars {' '.join(words)}`"


def printable(message: object) -> str:
    return _CONTROL.sub("\ufffd", CommandLine().render(message))


def _flag(name: str, value: Any) -> str:
    if (name, value) == ("tax_included", False):
        return "--tax-added"
    flag = _FLAGS.get(name) or f"--{name.replace('_', '-')}"
    if isinstance(value, dict):
        return " ".join(_flag(name, f"{key}={inner}") for key, inner in value.items())
    return flag if value is True else f"{flag} {shlex.quote(str(value))}"
