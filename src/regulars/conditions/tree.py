"""The tree of a condition, and the ways to look inside one."""

from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

Constant = str | int | Decimal | bool | None

COMPARISONS = ("=", "<>", "<", "<=", ">", ">=")
SQL_FUNCTIONS = ("lower", "upper", "length", "abs", "round", "coalesce", "least", "greatest")


class Node(NamedTuple):
    """`kind` is "constant", "column", "call", or an operator in lower case, such as "<=" or "between".

    The operands of "case" are each WHEN and THEN, and last the ELSE. "case of" has its subject before those.
    """

    kind: str
    operands: tuple["Node", ...] = ()
    name: str = ""  # of a column, or of the function called
    value: Constant = None
    span: tuple[int, int] = (0, 0)  # where a text stands in the source, without its quotes
    in_brackets: bool = False

    @property
    def number(self) -> Decimal | None:
        return Decimal(str(self.value)) if type(self.value) in (int, Decimal) else None

    @property
    def is_plain_list(self) -> bool:
        """Whether this is an IN with only constants in its list."""
        return self.kind == "in" and all(item.kind == "constant" for item in self.operands[1:])

    def walk(self) -> Iterator["Node"]:
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += node.operands

    def columns(self) -> set[str]:
        """The names of the columns and tags that are used."""
        return {node.name for node in self.walk() if node.kind == "column"}

    def terms(self, joiner: str) -> list["Node"]:
        """The parts of a chain such as `a AND b AND c`."""
        if self.kind != joiner:
            return [self]
        return [term for operand in self.operands for term in operand.terms(joiner)]

    def texts(self, subjects: frozenset[str] = frozenset()) -> Iterator[tuple["Node", frozenset[str]]]:
        """Each text, with the columns that it is compared with."""
        if isinstance(self.value, str):
            yield self, subjects
        elif self.kind in (*COMPARISONS, "in", "like", "ilike"):
            subjects = frozenset(self.columns())
        elif self.kind == "case of":
            subjects |= self.operands[0].columns()
        elif self.kind == "call" and self.name not in SQL_FUNCTIONS:
            subjects = frozenset()
        for operand in self.operands:
            yield from operand.texts(subjects)

    def sql(self) -> str:
        """The text of a tree of comparisons, calls, NOT, AND and OR."""
        if self.kind == "constant":
            return quoted(self.value) if isinstance(self.value, str) else f"{self.number:f}"
        parts = [f"({part.sql()})" if part.kind in ("and", "or") else part.sql() for part in self.operands]
        if self.kind in ("column", "call"):
            return f"{self.name}({', '.join(parts)})" if self.kind == "call" else self.name
        return f"NOT {parts[0]}" if self.kind == "not" else f" {self.kind.upper()} ".join(parts)


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
