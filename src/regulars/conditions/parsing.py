"""Parses a condition with sqlglot, and refuses all but the allowed nodes. sqlglot is imported on first use."""

import re
from decimal import Decimal
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from regulars.conditions.tree import COMPARISONS, Node
from regulars.errors import RegularsError, did_you_mean

if TYPE_CHECKING:
    from sqlglot import Expr, Token, Tokenizer

MAX_CHARACTERS = 100_000
MAX_CONDITIONS = 200
MAX_DEPTH = 20
_MAX_COPYING = 2

KEYWORDS = (
    *("and", "or", "not", "in", "between", "like", "ilike", "is", "null", "true", "false"),
    *("case", "when", "then", "else", "end"),
)
QUOTE_TEXT = " Text goes between single quotes, as in country = 'DE'."

# The allow-list: sqlglot's name for each binary operator, and ours. `_converted` has the other nodes.
_BINARY = {
    **dict(zip(("eq", "neq", "lt", "lte", "gt", "gte"), COMPARISONS, strict=True)),
    **dict(zip(("add", "sub", "mul", "div", "mod"), "+-*/%", strict=True)),
    **{name: name for name in ("and", "or", "is", "like", "ilike")},
}
_OPERANDS = {"IDENTIFIER", "STRING", "NUMBER", "NULL", "TRUE", "FALSE"}
_NAME_MARK = "$"  # before every name, so that sqlglot takes none for a keyword or a function of its own
_TOO_MANY = f"An expression has at most {MAX_CONDITIONS} conditions. For a long list, use IN (...)."


@lru_cache(1024)
def parse(expression: str) -> Node:
    """The tree of an expression that is well formed and within the limits. Names are not looked up."""
    from sqlglot import ParseError, Parser, exp

    tokens = _tokens(expression)
    _check_order(tokens, expression)
    try:
        tree = _converted(Parser().parse_into(exp.Condition, tokens, expression)[0], expression)
    except (ParseError, RecursionError) as error:
        if isinstance(error, RecursionError) or "recursion" in error.errors[0]["description"]:
            raise RegularsError(_TOO_MANY) from None
        near = error.errors[0]["highlight"] or expression
        raise unworkable(expression, f"something is missing or out of place near {near[:60]!r}") from None
    operations = (node for node in tree.walk() if node.kind != "constant")
    if sum(node.is_plain_list or max(1, len(node.operands) - 1) for node in operations) > 2 * MAX_CONDITIONS:
        raise RegularsError(_TOO_MANY)
    if _copying(tree) > _MAX_COPYING:
        raise RegularsError(
            f"BETWEEN, IN and CASE apply to each other's results at most {_MAX_COPYING} deep."
        )
    return tree


def unworkable(expression: str, reason: str, advice: str = "") -> RegularsError:
    return RegularsError(f"{shown(expression)} cannot be worked out: {reason}.{advice}")


def shown(expression: str) -> str:
    return f"`{expression if len(expression) < 120 else expression[:117] + '...'}`"


@cache
def _tokenizer() -> "type[Tokenizer]":
    """sqlglot's tokenizer with only our signs. Its reserved words are legal names of tags and attributes."""
    from sqlglot import Tokenizer

    class ConditionTokenizer(Tokenizer):
        SINGLE_TOKENS = {sign: Tokenizer.SINGLE_TOKENS[sign] for sign in "()+-*/%=<>!,'\""}  # noqa: RUF012
        KEYWORDS = {sign: Tokenizer.KEYWORDS[sign] for sign in ("<=", ">=", "<>", "!=", "==")}  # noqa: RUF012
        COMMENTS = []  # noqa: RUF012
        HEX_STRINGS = [("0x", "")]  # noqa: RUF012  (keeps a name such as 0xford in one piece)

    return ConditionTokenizer


def _tokens(expression: str) -> "list[Token]":
    from sqlglot import Dialect, TokenError, TokenType

    if len(expression) > MAX_CHARACTERS:
        raise RegularsError(f"An expression has at most {MAX_CHARACTERS:,} characters.")
    if re.search("[\ud800-\udfff]", expression):
        raise RegularsError("The expression is not valid UTF-8.")
    straight = expression if "'" in expression else expression.translate(str.maketrans("‘’“”", "''\"\""))
    dialect = Dialect()
    dialect.IDENTIFIERS_CAN_START_WITH_DIGIT = True
    try:
        tokens = _tokenizer()(dialect).tokenize(straight)
    except TokenError:
        raise RegularsError(f"{shown(expression)} has a quotation mark that is not closed.") from None
    if not tokens:
        raise RegularsError("The expression is empty.")
    words = (TokenType.VAR, TokenType.NUMBER, TokenType.HEX_STRING, TokenType.NOT)  # NOT is a lone `!` here
    for token in tokens:
        if token.comments:
            raise RegularsError(f"{shown(expression)} has a comment.")
        if token.token_type in words:
            word = straight[token.start : token.end + 1]
            token.text = word.lower()
            if re.fullmatch(r"[0-9]+|[0-9]*\.[0-9]+", word):
                token.token_type = TokenType.NUMBER
            elif sign := re.search(r"\W", word):
                raise RegularsError(f"{shown(expression)} has the sign {sign[0]!r}.")
            else:
                token.token_type = TokenType[word.upper() if token.text in KEYWORDS else "IDENTIFIER"]
        if token.token_type == TokenType.IDENTIFIER:
            token.text = _NAME_MARK + token.text
    # sqlglot adds brackets of its own, and gives `a = NOT b IS NULL` the tree of `a = b IS NOT NULL`.
    # It hands a token's comments on to the node, so they mark where the user set the grouping.
    for token, following in pairwise(tokens):
        is_before_not = token.token_type.name.lower() in _BINARY and following.token_type == TokenType.NOT
        if is_before_not or token.token_type == TokenType.L_PAREN:
            token.comments = ["grouped"]
    return tokens


def _check_order(tokens: "list[Token]", expression: str) -> None:
    """Refuses what would overflow sqlglot's stack, and the typos that sqlglot would skip or take for aliases."""
    kinds = [token.token_type.name for token in tokens]
    depths = list(accumulate((kind in ("L_PAREN", "CASE")) - (kind in ("R_PAREN", "END")) for kind in kinds))
    if max(depths) > MAX_DEPTH:
        raise RegularsError(f"An expression nests at most {MAX_DEPTH} deep.")
    if min(depths) < 0 or depths[-1]:
        raise RegularsError(f"The brackets of {shown(expression)} do not match.")
    ends, starts = {*_OPERANDS, "R_PAREN", "END"}, {*_OPERANDS, "L_PAREN", "CASE"}
    for at, (left, right) in enumerate(pairwise(kinds)):
        if left in ("L_PAREN", "COMMA") and right == "COMMA":
            raise unworkable(expression, "a value is missing before a comma")
        if left in ends and right in starts and (left, right) != ("IDENTIFIER", "L_PAREN"):
            before, after = (expression[token.start : token.end + 1][:60] for token in tokens[at : at + 2])
            if before.lower() == "select":
                raise unworkable(expression, "a condition has no subqueries")
            advice = did_you_mean(after, KEYWORDS) or (
                did_you_mean(before, KEYWORDS) if left == right else ""
            )
            raise unworkable(expression, f"{after!r} cannot follow {before!r}", advice or QUOTE_TEXT)


def _converted(node: "Expr | None", expression: str) -> Node:
    """Our tree for sqlglot's. Whatever has no branch here is refused."""
    key, args = (node.key, node.args) if node else ("", {})
    this, name = args.get("this"), ""
    match key:
        case "literal" if node and node.is_string:
            return Node("constant", value=this, span=(node.meta["start"] + 1, node.meta["end"]))
        case "literal" if len(str(this)) < 40:
            return Node("constant", value=Decimal(str(this)) if "." in str(this) else int(str(this)))
        case "literal":
            raise unworkable(expression, "a number has at most 38 digits")
        case "null" | "boolean":
            return Node("constant", value=this)
        case "column" if node:
            return Node("column", name=node.name.removeprefix(_NAME_MARK))
        case "paren" if node:
            inner = _converted(this, expression)
            return inner._replace(in_brackets=True) if node.comments else inner
        case "anonymous" if node:
            kind, parts, name = "call", node.expressions, node.name.removeprefix(_NAME_MARK)
        case "not" | "neg":
            kind, parts = key, [this]
        case "in" if args.get("expressions"):
            kind, parts = key, [this, *args["expressions"]]
        case "between":
            kind, parts = key, [this, args["low"], args["high"]]
        case "case":
            from sqlglot import exp

            branches = [part for branch in args["ifs"] for part in (branch.this, branch.args["true"])]
            parts = [*branches, args.get("default") or exp.Null()]
            kind, parts = ("case of", [this, *parts]) if this else ("case", parts)
        case _ if key in _BINARY and (key != "is" or args["expression"].key in ("null", "boolean")):
            kind, parts = _BINARY[key], [this, args["expression"]]
        case _:
            raise unworkable(expression, "it has SQL that is incomplete, or not allowed in a condition")
    operands = []
    for part in parts:  # a comprehension would double the depth of the stack
        operands.append(_converted(part, expression))
    if kind == "neg" and isinstance(number := operands[0].value, int | Decimal):
        return Node("constant", value=-number)
    tree = Node(kind, tuple(operands), name)
    if kind in COMPARISONS and node and not node.comments:
        tree = _from_the_left(tree)
    return Node("not", (tree,)) if args.get("negate") else tree


def _from_the_left(comparison: Node) -> Node:
    """`a = b IS NULL` means `(a = b) IS NULL`, whereas sqlglot takes it for `a = (b IS NULL)`."""
    left, right = comparison.operands
    if right.in_brackets or right.kind not in (*COMPARISONS, "in", "between", "is", "not"):
        return comparison
    first = _from_the_left(comparison._replace(operands=(left, right.operands[0])))
    return right._replace(operands=(first, *right.operands[1:]))


def _copying(node: Node) -> int:
    """How deeply BETWEEN, IN and `CASE x` nest. Each copies its subject for every comparison, so costs multiply."""
    subject, *others = list(map(_copying, node.operands)) or [0]
    return max([subject + (node.kind in ("between", "in", "case of")), *others])
