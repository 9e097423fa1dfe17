"""Compiles a condition's tree to a Polars expression, and finds the rows that meet it."""

import operator
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from regulars.conditions.parsing import KEYWORDS, QUOTE_TEXT, parse, shown, unworkable
from regulars.conditions.tree import SQL_FUNCTIONS, Constant, Node, quoted
from regulars.errors import RegularsError, did_you_mean
from regulars.messages import Action, Hint

Argument = str | float
SeriesSource = Callable[..., pl.Series]  # takes `Argument`s, and gives a value for each row

_DAY = re.compile("[0-9]{4}-[0-9]{2}-[0-9]{2}")


@dataclass(frozen=True)
class ConditionInputs:
    """All that a condition may read."""

    table: pl.DataFrame
    # Tags, and functions of constants. Each is computed only when a condition uses it.
    tags: Mapping[str, SeriesSource] = field(default_factory=dict)
    functions: Mapping[str, SeriesSource] = field(default_factory=dict)
    # Columns and functions with a closed set of values, where anything else is a typo.
    choices: Mapping[str, Collection[str]] = field(default_factory=dict)


def matches(expression: str, inputs: ConditionInputs) -> pl.Series:
    """Whether each row meets the condition. A row for which the answer is unknown does not."""
    tree = parse(expression)
    for node in tree.walk():
        _check_texts(node, inputs)
    compiler = _Compiler(inputs, tree)
    try:
        result = compiler.computed(compiler.compile(tree))
    except (pl.exceptions.PolarsError, OverflowError) as error:
        reason = re.sub(r"\bc(\d+)\b", "a column", str(error).splitlines()[0])
        if "date/datetime" in reason or "to `date`" in reason:
            reason = "compare a date with a day such as '2024-01-31'"
        elif "string with numeric" in reason or ("'is_in'" in reason and "String" in reason):
            reason = "text, ids and days go between single quotes, and numbers do not"
        raise unworkable(expression, reason) from None
    if result.dtype != pl.Boolean:
        raise RegularsError(
            f"{shown(expression)} is a value, not a condition. Compare it, as in monetary > 100."
        )
    return result.fill_null(False)


def _like(flags: str, text: pl.Expr, pattern: pl.Expr) -> pl.Expr:
    regex = pattern.cast(pl.String).str.escape_regex().str.replace_many({"%": ".*", "_": "."})
    return text.str.contains(f"(?{flags})^" + regex + "$")


def _case(*parts: pl.Expr) -> pl.Expr:
    result = parts[-1]
    for at in reversed(range(0, len(parts) - 1, 2)):
        result = pl.when(parts[at]).then(parts[at + 1]).otherwise(result)
    return result


# Operators and functions whose translation does not depend on their operands' types.
_TRANSLATIONS: dict[str, Callable[..., pl.Expr]] = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "+": operator.add,
    "-": operator.sub,
    "and": operator.and_,
    "or": operator.or_,
    "neg": lambda number: 0 - number,
    "not": lambda truth: ~truth.cast(pl.Boolean),
    "is": pl.Expr.eq_missing,
    "between": lambda subject, low, high: (subject >= low) & (subject <= high),
    "in": lambda subject, *items: pl.any_horizontal(subject == item for item in items),
    "like": partial(_like, "s"),
    "ilike": partial(_like, "is"),
    "case": _case,
    "case of": lambda subject, *rest: _case(
        *(part if at % 2 else subject == part for at, part in enumerate(rest[:-1])), rest[-1]
    ),
    "lower": lambda text: text.str.to_lowercase(),
    "upper": lambda text: text.str.to_uppercase(),
    "length": lambda text: text.str.len_chars().cast(pl.Int64),
    "abs": pl.Expr.abs,
    "coalesce": pl.coalesce,
    "least": pl.min_horizontal,
    "greatest": pl.max_horizontal,
}


class _Compiler:
    """Translates nodes, and gathers the columns that the translations read."""

    def __init__(self, inputs: ConditionInputs, tree: Node) -> None:
        self._inputs, schema = inputs, inputs.table.schema
        self._frame = pl.DataFrame(height=inputs.table.height)
        self._has_dates = any(schema[name].is_temporal() for name in tree.columns() if name in schema)

    def computed(self, value: pl.Expr) -> pl.Series:
        return self._frame.with_columns(result=value)["result"]

    def compile(self, node: Node) -> pl.Expr:
        if node.kind == "constant":
            return (
                pl.lit(self._constants([node.value])).first()
                if self._is_day(node.value)
                else pl.lit(node.value)
            )
        if node.kind == "column":
            return self._added(self._column(node.name))
        if node.kind == "call" and node.name not in SQL_FUNCTIONS:
            return self._added(self._called(node))
        if node.is_plain_list:
            return self._is_in(self.compile(node.operands[0]), [item.value for item in node.operands[1:]])
        operands = list(map(self.compile, node.operands))
        if node.kind in ("*", "/", "%"):
            return self._arithmetic(node.kind, *operands)
        if node.name == "round":
            return self._rounded(node, operands)
        if not operands or (len(operands) > 1 and node.name in ("lower", "upper", "length", "abs")):
            raise RegularsError(f"{node.name}() cannot take {len(operands)} values.")
        return _TRANSLATIONS[node.name or node.kind](*operands)

    def _added(self, values: pl.Series) -> pl.Expr:
        name = f"c{self._frame.width}"
        self._frame = self._frame.with_columns(values.alias(name))
        return pl.col(name)

    def _dtype(self, value: pl.Expr) -> pl.DataType:
        return self._frame.lazy().select(value).collect_schema().dtypes()[0]

    def _is_day(self, value: Constant) -> bool:
        return self._has_dates and isinstance(value, str) and bool(_DAY.fullmatch(value))

    def _constants(self, values: list[Constant]) -> pl.Series:
        if values and all(map(self._is_day, values)):
            return pl.Series(values).str.to_date("%Y-%m-%d")
        return pl.Series(values, strict=False)

    def _is_in(self, subject: pl.Expr, values: list[Constant]) -> pl.Expr:
        listed = self._constants([value for value in values if value is not None])
        if listed.dtype.is_numeric() and self._dtype(subject).is_numeric():
            common = self._dtype(pl.coalesce(subject, pl.lit(None, listed.dtype)))
            subject, listed = subject.cast(common), listed.cast(common)
        found = subject.is_in(pl.lit(listed.implode()).first())
        return found | pl.lit(None, pl.Boolean) if None in values else found

    def _arithmetic(self, sign: str, left: pl.Expr, right: pl.Expr) -> pl.Expr:
        """As in SQL, whole and decimal numbers stay exact, and a remainder has the sign of the dividend."""
        dtypes = [self._dtype(left), self._dtype(right)]
        if pl.Null in dtypes:
            return pl.lit(None, pl.Int64)
        if sign == "%":
            left = self._added(self.computed(left))  # it is read twice, which a chain would multiply
            return left.abs() % right.abs() * left.sign()
        scales = [getattr(dtype, "scale", 0) for dtype in dtypes]
        if all(dtype.is_integer() or dtype.is_decimal() for dtype in dtypes) and (sign == "/" or any(scales)):
            # Polars keeps only as many decimal places as the operands have.
            places = sum(scales) if sign == "*" else max(scales[0] + 1, min(scales[0] + 7, 12))
            left = left.cast(pl.Decimal(38, min(places, 38)))
        return left * right if sign == "*" else left / right

    def _rounded(self, call: Node, operands: list[pl.Expr]) -> pl.Expr:
        places = call.operands[1].value if len(operands) == 2 else 0
        if len(operands) not in (1, 2) or not isinstance(places, int) or places < 0:
            raise RegularsError("round() takes a number and its decimal places, as in round(monetary, 2).")
        is_exact = self._dtype(operands[0]).is_decimal()
        return operands[0].round(places, "half_away_from_zero" if is_exact else "half_to_even")

    def _column(self, name: str) -> pl.Series:
        table, tags = self._inputs.table, self._inputs.tags
        if name in table:
            values = table[name]
            if isinstance(values.dtype, pl.List):
                return values.list.join("; ")
            # As dates, so that `last_order_at <= '2024-03-31'` takes in the whole of that day.
            return values.dt.date() if isinstance(values.dtype, pl.Datetime) else values
        if name in tags:
            return tags[name]()
        suggestion = did_you_mean(name, [*table.columns, *tags, *KEYWORDS])
        advice = [QUOTE_TEXT, Hint(" ", Action("customer", "ID"), " shows the columns.")]
        raise RegularsError(
            f"There is no column or tag {name[:60]!r} in this shop.",
            *([suggestion] if suggestion else advice),
        )

    def _called(self, call: Node) -> pl.Series:
        name, functions = call.name, self._inputs.functions
        if name not in functions:
            known = sorted({*functions, *SQL_FUNCTIONS})
            raise RegularsError(
                f"There is no function {name[:60]!r} here.{did_you_mean(name, known)} There are: {', '.join(known)}."
            )
        arguments = [given.value if given.number is None else float(given.number) for given in call.operands]
        if not all(
            isinstance(given, str) or (isinstance(given, float) and given >= 0) for given in arguments
        ):
            raise RegularsError(f"{name}() takes only numbers and text between single quotes.")
        return functions[name](*arguments)


def _check_texts(node: Node, inputs: ConditionInputs) -> None:
    """Refuses a text that its subject can never equal: SQL would quietly match nobody, or everybody."""
    if node.kind in ("=", "<>", "in", "case of"):
        first, *others = node.operands
        for other in others[:-1:2] if node.kind == "case of" else others:
            for subject, text in ((first, other.value), (other, first.value)):
                if isinstance(text, str) and (problem := _never_equal(subject, text, inputs)):
                    raise RegularsError(problem)


def _never_equal(subject: Node, text: str, inputs: ConditionInputs) -> str:
    """Why the subject cannot have this value, or nothing if it can."""
    name = subject.name
    if subject.kind == "call" and name == "coalesce":
        others = [part for part in subject.operands if part.kind != "constant" or part.value == text]
        problems = [_never_equal(part, text, inputs) for part in others]
        return problems[0] if problems and all(problems) else ""
    never = f"{name} is never {quoted(text)[:60]}."
    if subject.kind == "column" and (
        name in inputs.tags or (name in inputs.table and inputs.table[name].dtype == pl.Boolean)
    ):
        return f"{never} It is true or false: write {name} or NOT {name}."
    known = inputs.choices.get(name)
    if not known or text in known:
        return ""
    if name == "country":
        return f"{never} Use its two-letter ISO code, such as 'DE' or 'GB'."
    return f"{never}{did_you_mean(text, known)} It is one of: {', '.join(known)}."
