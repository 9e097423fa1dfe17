"""Takes a person out of text that others wrote: notes, conditions and the settings file."""

import re
from dataclasses import dataclass
from functools import cached_property

from regulars.conditions.parsing import parse
from regulars.errors import RegularsError

BLANKED = "[forgotten]"

_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\\n])*"|'[^'\n]*'|(?P<comment>#.*)""")


@dataclass(frozen=True)
class Mentions:
    """The words by which one person may be named."""

    keys: list[str]  # ids and emails
    others: list[str]  # names and order numbers

    def without(self, text: str) -> str:
        return self._words.sub(BLANKED, text)

    def condition_without(self, expression: str) -> str:
        """The condition as it was typed, but for the person's id, email and name. It selects the same others."""
        try:
            texts = list(parse(expression).texts())
        except RegularsError:  # nothing tells an id from a product's code, so both go
            keys = "|".join(re.sub("'", "['‘’]{2}", re.escape(key)) for key in self.keys) or "(?!)"
            return self.without(re.sub(f"(?i)(?<=['‘’%]) *(?:{keys}) *(?=['‘’%])", BLANKED, expression))
        for text, subjects in sorted(texts, key=lambda found: found[0].span, reverse=True):
            if self._is_named(str(text.value).strip("% "), subjects):
                expression = expression[: text.span[0]] + BLANKED + expression[text.span[1] :]
        return expression

    def settings_without(self, toml: str) -> str:
        import tomlkit

        document = tomlkit.parse(toml)
        customers = document.get("customers", {})
        exclude, merge = customers.get("exclude", []), customers.get("merge", {})
        for position in reversed(range(len(exclude))):
            if self._is_key(str(exclude[position])):
                del exclude[position]
        for old, new in list(merge.items()):
            if self._is_key(old) or self._is_key(str(new)):
                del merge[old]
        return _STRING_OR_COMMENT.sub(
            lambda found: self.without(found[0]) if found["comment"] else found[0], tomlkit.dumps(document)
        )

    def _is_named(self, text: str, columns: frozenset[str]) -> bool:
        """Whether a text that is compared with these columns means the person. A product's code may look like an id."""
        if "customer_id" in columns and (self._is_key(text) or text in map(str.lower, self.keys)):
            return True
        return ("@" in text or "customer_name" in columns) and bool(self._words.fullmatch(text))

    def _is_key(self, text: str) -> bool:
        return text.strip() in self.keys or ("@" in text and text.strip().lower() in self.keys)

    @cached_property
    def _words(self) -> re.Pattern[str]:
        # In running text, a short number is far more likely to be a count or a year.
        words = [word for word in (*self.keys, *self.others) if len(word) > (4 if word.isdigit() else 1)]
        either = "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"
        return re.compile(rf"(?<![^\W_])(?:{either})(?![^\W_])", re.IGNORECASE)
