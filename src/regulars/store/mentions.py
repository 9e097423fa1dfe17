"""Takes a person out of text that others wrote: notes, conditions and the settings file."""

import re
from dataclasses import dataclass
from functools import cached_property

BLANKED = "[forgotten]"

_LITERAL_OR_WORD = (
    r"[{0}](?P<text>(?:[^{0}]|[{0}][{0}])*)[{0}](?P<before_id>(?=\s*[=!<>]+\s*\"?customer_id))?|\w+"
)
_COMPARING = {"in", "not", "like", "ilike"}
_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\\n])*"|'[^'\n]*'|(?P<comment>#.*)""")


@dataclass(frozen=True)
class Mentions:
    keys: list[str]  # ids and emails
    others: list[str]  # names and order numbers

    def without(self, text: str) -> str:
        return self._words.sub(BLANKED, text)

    def condition_without(self, expression: str) -> str:
        """The condition still works, and selects the same other customers."""
        subject = ""

        def blank(found: re.Match[str]) -> str:
            nonlocal subject
            if found["text"] is None:
                subject = subject if found[0].lower() in _COMPARING else found[0].lower()
                return found[0]
            text = re.sub("''|[‘’]{2}", "'", found["text"]).strip("% ")
            if subject == "customer_id" or found["before_id"] is not None:
                is_theirs = self._is_key(text) or text in map(str.lower, self.keys)
            else:  # a product's code may look like a customer's id
                is_theirs = ("@" in text or subject == "customer_name") and bool(self._words.fullmatch(text))
            return f"{found[0][0]}{BLANKED}{found[0][-1]}" if is_theirs else found[0]

        return re.sub(_LITERAL_OR_WORD.format("'" if "'" in expression else "‘’"), blank, expression)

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

    def _is_key(self, text: str) -> bool:
        return text.strip() in self.keys or ("@" in text and text.strip().lower() in self.keys)

    @cached_property
    def _words(self) -> re.Pattern[str]:
        # In running text, a short number is far more likely to be a count or a year.
        words = [word for word in (*self.keys, *self.others) if len(word) > (4 if word.isdigit() else 1)]
        either = "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"
        return re.compile(rf"(?<![^\W_])(?:{either})(?![^\W_])", re.IGNORECASE)
