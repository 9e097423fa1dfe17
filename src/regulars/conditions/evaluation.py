"""Users' SQL conditions.

Polars' SQL would read files in a subquery, accept aggregates, take a typo for an alias and crash on very long
chains. So the text is split into tokens, each is checked, and Polars is given only what is rebuilt from them.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from regulars.errors import RegularsError, did_you_mean

MOST_CHARACTERS = 100_000
MOST_OPERATORS = 200
DEEPEST = 20
_MOST_COPYING = 2

Argument = str | float
SeriesSource = Callable[..., pl.Series]

_TOKEN = re.compile(
    r"""\s*(?:(?P<text>'(?:[^']|'')*')|(?P<quoted>"[^"]+")|(?P<number>[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?!\w)"""
    r"|(?P<word>\w+)|(?P<sign><=|>=|<>|!=|==|[-+*/%=<>(),])|(?P<other>\S))"
)
_DAY = re.compile(r"'[0-9]{4}-[0-9]{2}-[0-9]{2}'")
_KEYWORDS = {
    *("and", "or", "not", "in", "between", "like", "ilike", "is", "null", "true", "false"),
    *("case", "when", "then", "else", "end"),
}
_FUNCTIONS = {"lower", "upper", "length", "abs", "round", "coalesce", "least", "greatest"}
_SHAPES = {"text": "v", "number": "v"} | {sign: sign for sign in "(),-"}
_SPELLED = {"==": "=", "/": "* 1.0 /"}  # SQL would divide whole numbers without a remainder


class Token(NamedTuple):
    kind: str
    text: str

    @property
    def name(self) -> str:
        return self.text[1:-1] if self.kind == "quoted" else self.text.lower()

    @property
    def value(self) -> Argument:
        return self.text[1:-1].replace("''", "'") if self.kind == "text" else float(self.text)


@dataclass(frozen=True)
class ConditionInputs:
    """All that a condition may read."""

    table: pl.DataFrame
    # Further columns, such as tags, and functions of literal arguments. They are worked out only when used.
    columns: Mapping[str, SeriesSource] = field(default_factory=dict)
    functions: Mapping[str, SeriesSource] = field(default_factory=dict)
    # Columns and functions with a closed set of values, where anything else is a typo.
    choices: Mapping[str, Collection[str]] = field(default_factory=dict)


def names_in(expression: str) -> set[str]:
    return {token.name for token in _tokens(expression) if token.kind in ("word", "quoted")}


def is_reserved(name: str) -> bool:
    return name in _KEYWORDS or name in _FUNCTIONS


def matches(expression: str, scope: ConditionInputs) -> pl.Series:
    """Whether the condition is true of each row. Where it depends on something unknown, it is not."""
    tokens = _tokens(expression)
    _check_copying(tokens)
    _check_texts(tokens, scope)
    inputs: list[pl.Series] = []
    sql = " ".join(_rebuilt(tokens, scope, inputs))
    table = pl.DataFrame([pl.int_range(scope.table.height, eager=True).alias("row"), *inputs])
    try:
        result = table.with_columns(result=pl.sql_expr(f"({sql})"))["result"]
    except pl.exceptions.PolarsError as error:
        reason = re.sub(r"\bc(\d+)\b", "a column", str(error).splitlines()[0]).partition(" at Line")[0]
        if "date/datetime" in reason:
            reason = "compare a date with a day such as '2024-01-31'"
        elif "string with numeric" in reason:
            reason = "text and ids go between single quotes, and numbers do not"
        raise RegularsError(f"{_shown(expression)} cannot be worked out: {reason}.") from None
    if result.dtype != pl.Boolean:
        raise RegularsError(
            f"{_shown(expression)} is a value, not a condition. Compare it, as in monetary > 100."
        )
    return result.fill_null(False)


def _tokens(expression: str) -> list[Token]:
    if len(expression) > MOST_CHARACTERS:
        raise RegularsError(f"An expression has at most {MOST_CHARACTERS:,} characters.")
    if re.search("[\ud800-\udfff]", expression):
        raise RegularsError("The expression is not valid UTF-8.")
    straight = expression.translate(str.maketrans("‘’“”", "''\"\"")) if "'" not in expression else expression
    tokens = [
        Token(str(found.lastgroup), found[str(found.lastgroup)])
        for found in _TOKEN.finditer(straight.rstrip())
    ]
    if not tokens:
        raise RegularsError("The expression is empty.")
    depth = 0
    for token in tokens:
        if token.kind == "other":
            problem = (
                "a quotation mark that is not closed" if token.text in "'\"" else f"the sign {token.text!r}"
            )
            raise RegularsError(f"{_shown(expression)} has {problem}.")
        depth += (token.name in ("(", "case")) - (token.name in (")", "end"))
        if depth > DEEPEST:
            raise RegularsError(f"An expression nests at most {DEEPEST} deep.")
        if depth < 0:
            break
    if depth or tokens.count(Token("sign", "(")) != tokens.count(Token("sign", ")")):
        raise RegularsError(f"The brackets of {_shown(expression)} do not match.")
    # A list of plain values is one condition. In any other list, Polars compares item by item.
    shape = "".join(_SHAPES.get(token.text if token.kind == "sign" else token.kind, "x") for token in tokens)
    if len(re.sub("[v()]", "", re.sub(r"\((?:-?v,)*-?v\)", "", shape))) > 2 * MOST_OPERATORS:
        raise RegularsError(
            f"An expression has at most {MOST_OPERATORS} conditions. For a long list, use IN (...)."
        )
    return tokens


def _check_copying(tokens: list[Token]) -> None:
    """Polars copies the subject of BETWEEN, IN and `CASE x` for each comparison, so their cost multiplies."""
    words = [token.name if token.kind in ("word", "sign") else "" for token in tokens]
    # For each open bracket: its own copying, and that of each of its terms.
    brackets, awaits_and = [(False, [0])], False
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if word in ("(", "case"):
            brackets.append((word == "case" and following != "when", [0]))
        elif word in (")", "end"):
            copies, inner = brackets.pop()
            brackets[-1][1][-1] = max(brackets[-1][1][-1], copies + max(inner))
        elif word in ("between", "in"):
            brackets[-1][1][-1] += 1
            awaits_and = awaits_and or word == "between"
        elif word == "and" and awaits_and:
            awaits_and = False
        elif word in ("and", "or", ",", "when", "then", "else"):
            brackets[-1][1].append(0)
    if max(brackets[0][1]) > _MOST_COPYING:
        raise RegularsError(
            f"BETWEEN, IN and CASE apply to each other's results at most {_MOST_COPYING} deep."
        )


def _rebuilt(tokens: list[Token], scope: ConditionInputs, inputs: list[pl.Series]) -> Iterator[str]:
    """Safe SQL. Every name becomes that of a column which is added to `inputs`."""
    has_dates = any(scope.table[t.name].dtype.is_temporal() for t in tokens if t.name in scope.table)
    at = 0
    while at < len(tokens):
        token, at = tokens[at], at + 1
        name, is_call = token.name, tokens[at : at + 1] == [Token("sign", "(")]
        if has_dates and _DAY.fullmatch(token.text):
            yield f"date {token.text}"
        elif token.kind in ("text", "number", "sign"):
            yield _SPELLED.get(token.text, token.text)
        elif token.kind == "word" and (name in _KEYWORDS or (is_call and name in _FUNCTIONS)):
            yield name
        else:
            if is_call:
                stop = next((i for i in range(at, len(tokens)) if tokens[i].text == ")"), len(tokens))
                values, at = _called(name, tokens[at + 1 : stop], scope), stop + 1
            else:
                values = _column(token, scope)
            inputs.append(values.alias(f"c{len(inputs)}"))
            yield inputs[-1].name


def _column(token: Token, scope: ConditionInputs) -> pl.Series:
    name = token.name
    if name in scope.table:
        values = scope.table[name]
        if isinstance(values.dtype, pl.List):
            return values.list.join("; ")
        # As dates, so that `last_order_at <= '2024-03-31'` takes in the whole of that day.
        return values.dt.date() if isinstance(values.dtype, pl.Datetime) else values
    if name in scope.columns:
        return scope.columns[name]()
    hint = did_you_mean(name, [*scope.table.columns, *scope.columns, *sorted(_KEYWORDS)])
    hint = (
        hint
        or " Text goes between single quotes, as in country = 'DE'. `regulars customer ID` shows the columns."
    )
    raise RegularsError(f"There is no column or tag {token.text[:60]!r} in this shop.{hint}")


def _called(name: str, inside: list[Token], scope: ConditionInputs) -> pl.Series:
    if name not in scope.functions:
        known = sorted({*scope.functions, *_FUNCTIONS})
        raise RegularsError(
            f"There is no function {name[:60]!r} here.{did_you_mean(name, known)} There are: {', '.join(known)}."
        )
    arguments, commas = inside[::2], inside[1::2]
    if any(token.kind not in ("text", "number") for token in arguments) or any(
        comma.text != "," for comma in commas
    ):
        raise RegularsError(f"{name}() takes only numbers and text between single quotes.")
    return scope.functions[name](*(token.value for token in arguments))


def _check_texts(tokens: list[Token], scope: ConditionInputs) -> None:
    """Refuses a text that its subject can never equal: SQL would quietly match nobody, or everybody."""
    subject, in_call = "", False
    for at, token in enumerate(tokens):
        if in_call:
            in_call = token.text != ")"
        elif token.kind == "text":
            _check_text(subject, token, scope)
        elif token.name not in ("=", "==", "!=", "<>", "in", "not", "(", ","):
            subject = token.name
            in_call = subject in scope.functions and tokens[at + 1 : at + 2] == [Token("sign", "(")]


def _check_text(subject: str, token: Token, scope: ConditionInputs) -> None:
    never = f"{subject} is never {token.text[:60]}."
    if subject in scope.columns or scope.table.schema.get(subject) == pl.Boolean:
        raise RegularsError(f"{never} It is true or false: write {subject} or NOT {subject}.")
    known = scope.choices.get(subject)
    if known and token.value not in known:
        if subject == "country":
            raise RegularsError(f"{never} Use its two-letter ISO code, such as 'DE' or 'GB'.")
        raise RegularsError(
            f"{never}{did_you_mean(str(token.value), known)} It is one of: {', '.join(known)}."
        )


def _shown(expression: str) -> str:
    return f"`{expression if len(expression) < 120 else expression[:117] + '...'}`"
