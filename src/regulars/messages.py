"""Errors and notes as data, so that each interface can name its own way to settle them.

    Message("The dates are ambiguous. Say which: ", Option("date_order", "dmy", "mdy"), ".")

Python shows `date_order="dmy" or date_order="mdy"`, the command line its flag, and the dashboard a control.
"""

import json
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

Kind = Literal["note", "question", "invalid", "not_found", "storage", "not_ready"]
# Where the command line does not simply use Python's name.
_FLAGS = {"n": "-n", "k": "-k", "rates": "--rate", "types": "--type", "path": "--shop"}
_COMMANDS = {
    "import_": "import",
    "set_tag": "tags set",
    "set_campaign": "campaigns set",
    "run_campaign": "campaigns run",
    "evaluate_merchandising": "evaluate --merchandising",
    "changed_orders": "imports --changed",
    "enter_signing_secret": "keys enter",
    "regroup": "variants",
    "update_rates": "rates update",
}


@dataclass(init=False)
class Option:
    """An argument of a `Shop` method, by its name in Python, with the values to choose from or an example."""

    name: str
    choices: tuple[Any, ...]

    def __init__(self, name: str, *choices: Any) -> None:
        self.name, self.choices = name, choices


@dataclass(init=False)
class Action:
    """A call of a `Shop` method that the user may make next."""

    method: str
    arguments: tuple[str, ...]
    options: dict[str, Any]

    def __init__(self, method: str, /, *arguments: str, **options: Any) -> None:
        self.method, self.arguments, self.options = method, arguments, options


@dataclass(frozen=True)
class Setting:
    """A place in `regulars.toml`, as it is written there: `currency`, `[rates]`, `[[restrictions]]`."""

    key: str
    example: str = ""


class Hint(tuple["Part", ...]):
    """Advice that is left out by an interface that lacks one of its options or actions."""

    def __new__(cls, *parts: "Part") -> Self:
        return super().__new__(cls, parts)

    def __getnewargs__(self) -> tuple["Part", ...]:
        return tuple(self)


Part = str | Option | Action | Setting | Hint


class Interface:
    """Names options and actions as Python does. A subclass gives None for one that it does not offer."""

    def option(self, option: Option) -> str | None:
        given = (f"{option.name}={_literal(choice)}" for choice in option.choices)
        return " or ".join(given) or f"`{option.name}`"

    def action(self, action: Action) -> str | None:
        named = (f"{name}={_literal(value)}" for name, value in action.options.items())
        return f"`shop.{action.method}({', '.join([*map(_literal, action.arguments), *named])})`"

    def setting(self, setting: Setting) -> str:
        place = setting.key if setting.key.startswith("[") else f"`{setting.key}`"
        return f"{place} in regulars.toml" + (f", as in {setting.example}" if setting.example else "")

    def render(self, message: object) -> str:
        """The text of a message, of anything that has a `message`, or else of `str`."""
        found = getattr(message, "message", message)
        return self._joined(found.parts) if isinstance(found, Message) else str(found)

    def _joined(self, parts: Iterable[Part]) -> str:
        return "".join(self._text(part) or _fallback(part) for part in parts)

    def _text(self, part: Part) -> str | None:
        if isinstance(part, Hint):
            texts = [self._text(inner) for inner in part]
            return None if None in texts else "".join(map(str, texts))
        if isinstance(part, str):
            return self.render(part)
        if isinstance(part, Setting):
            return self.setting(part)
        return self.option(part) if isinstance(part, Option) else self.action(part)


class CommandLine(Interface):
    def option(self, option: Option) -> str | None:
        return " or ".join(_flag(option.name, choice) for choice in option.choices or [True])

    def action(self, action: Action) -> str:
        flags = (_flag(name, value) for name, value in action.options.items())
        words = [_COMMANDS.get(action.method, action.method), *map(shlex.quote, action.arguments), *flags]
        return f"`regulars {' '.join(words)}`"


class NoInterface(Interface):
    """For text that any interface may show as it is, such as a table's cell."""

    def option(self, option: Option) -> None:
        return None

    def action(self, action: Action) -> None:
        return None

    def setting(self, setting: Setting) -> str:
        return "the shop's settings"


class Message(str):
    """As a string it is worded for Python. Messages may be parts of others."""

    kind: Kind
    parts: tuple[Part, ...]

    def __new__(cls, *parts: Part, kind: Kind = "note") -> Self:
        flat = tuple(inner for part in parts for inner in getattr(part, "parts", (part,)))
        message = super().__new__(cls, Interface()._joined(flat))
        message.kind, message.parts = kind, flat
        return message

    @classmethod
    def of_lines(cls, lines: Iterable[str]) -> Self:
        return cls(*[part for line in lines for part in ("\n", line)][1:])

    @property
    def options(self) -> list[Option]:
        """Those that settle it."""
        return list(_options_in(self.parts))

    def to_json(self) -> Any:
        """Plain text stays a string."""
        is_plain = self.kind == "note" and all(isinstance(part, str) for part in self.parts)
        return str(self) if is_plain else {"kind": self.kind, "parts": list(map(_stored, self.parts))}

    @classmethod
    def from_json(cls, stored: Any) -> Self:
        if isinstance(stored, str):
            return stored if isinstance(stored, cls) else cls(stored)
        return cls(*map(_restored, stored["parts"]), kind=stored["kind"])

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> Any:
        from pydantic_core import core_schema

        as_json = core_schema.plain_serializer_function_ser_schema(
            lambda text: cls.from_json(text).to_json(), when_used="json"
        )
        return core_schema.no_info_plain_validator_function(cls.from_json, serialization=as_json)


Note = Annotated[str, Message]  # a model's field that keeps a message's parts


@lru_cache(4096)  # most reasons count something, and formatting is a visible part of a list's time
def counted(count: float, one: str, many: str | None = None) -> str:
    return f"{count:,.0f} {one if count == 1 else many or one + 's'}"


def some_of(names: Sequence[str], most: int = 8) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(name[:60] for name in names[:most]) + more


def _flag(name: str, value: Any) -> str:
    if (name, value) == ("tax_included", False):
        return "--tax-added"
    flag = _FLAGS.get(name) or f"--{name.replace('_', '-')}"
    if isinstance(value, dict):
        return " ".join(_flag(name, f"{key}={inner}") for key, inner in value.items())
    return flag if value is True else f"{flag} {shlex.quote(str(value))}"


def _literal(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | dict | list) else repr(value)


def _fallback(part: Part) -> str:
    if isinstance(part, Option | Action):
        return f"“{(part.name if isinstance(part, Option) else part.method).replace('_', ' ').strip()}”"
    return ""


def _options_in(parts: Iterable[Part]) -> Iterator[Option]:
    for part in parts:
        if isinstance(part, Option):
            yield part
        elif not isinstance(part, Action | Setting):
            yield from _options_in(part if isinstance(part, Hint) else getattr(part, "parts", ()))


def _stored(part: Part) -> Any:
    if isinstance(part, Option):
        return {"option": part.name, "choices": list(part.choices)}
    if isinstance(part, Action):
        return {"action": part.method, "arguments": list(part.arguments), "options": part.options}
    if isinstance(part, Setting):
        return {"setting": part.key, "example": part.example}
    return list(map(_stored, Message(*part).parts)) if isinstance(part, Hint) else part


def _restored(stored: Any) -> Part:
    if isinstance(stored, dict) and "option" in stored:
        return Option(stored["option"], *stored["choices"])
    if isinstance(stored, dict) and "setting" in stored:
        return Setting(stored["setting"], stored["example"])
    if isinstance(stored, dict):
        return Action(stored["action"], *stored["arguments"], **stored["options"])
    return Hint(*map(_restored, stored)) if isinstance(stored, list) else str(stored)
