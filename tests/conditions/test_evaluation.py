import random
import re
import sqlite3
import subprocess
import sys
from datetime import datetime

import polars as pl
import pytest
from sqlglot import Parser, Tokenizer

from regulars import RegularsError
from regulars.conditions.evaluation import ConditionInputs, matches
from regulars.conditions.parsing import KEYWORDS
from regulars.messages import NoInterface

TABLE = pl.DataFrame(
    {
        "frequency": [1, 2, 3, 7, None],
        "monetary": [5.0, 50.5, None, 700.0, 0.0],
        "name": ["O'Hara", "ann", "--x", None, "Bob"],
        "segment": ["new", "at risk", "new", "new", "at risk"],
        "country": ["DE", "FR", None, "DE", None],
        "seen": [datetime(2024, 3, day, 15) for day in (1, 2, 3, 4, 5)],
        "top": [["tent", "peg"], ["mug"], [], None, ["peg"]],
    }
)
INPUTS = ConditionInputs(
    TABLE,
    tags={"vip": lambda: TABLE["monetary"] > 100},
    functions={"segment_on": lambda day: TABLE["segment"]},
    choices={"segment": ["new", "at risk"], "segment_on": ["new", "at risk"], "country": ["DE", "FR"]},
)


def rows(expression):
    return matches(expression, INPUTS).arg_true().to_list()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("name = 'O''Hara' OR name = '--x'", [0, 2]),
        ('"frequency" / 2 = 1.5', [2]),
        ("Segment == ‘at risk’", [1, 4]),
        ("seen <= '2024-03-02'", [0, 1]),
        ("seen BETWEEN '2024-03-02' AND '2024-03-03'", [1, 2]),
        ("top LIKE '%peg%'", [0, 4]),
        ("lower(name) IN ('bob', 'ann')", [1, 4]),
        ("NOT monetary > 10", [0, 4]),
        ("frequency > 1.5 AND monetary IN (700, 50.5)", [1, 3]),
        ("frequency --1 = 2", [0]),
        ("true", [0, 1, 2, 3, 4]),
        ("1 IN (1, 2)", [0, 1, 2, 3, 4]),
        ("frequency * 0.1 = 0.3", [2]),
        ("frequency * 0.5 * 0.5 IN (0.25, 0.75)", [0, 2]),
        ("round(frequency / 2) = 1", [0, 1]),
        ("-frequency % 2 = -1", [0, 2, 3]),
        ("frequency NOT IN (1, NULL)", []),
        ("monetary > 10 IS NOT TRUE", [0, 2, 4]),
        ("false = (monetary IS NULL)", [0, 1, 3, 4]),
        ("false = NOT monetary IS NULL", [2]),
        ("seen IN ('2024-03-01', '2024-03-05')", [0, 4]),
        ("name + '\\' LIKE 'a_n\\'", [1]),
        ("name ILIKE 'B.%' OR name ILIKE 'o%'", [0]),
        ("coalesce(country, 'unknown') = 'DE'", [0, 3]),
        ("coalesce(country, 'unknown') IN ('unknown', 'FR')", [1, 2, 4]),
        ("CASE country WHEN 'DE' THEN 'home' ELSE 'away' END = 'home'", [0, 3]),
    ],
)
def test_worked_examples(expression, expected):
    assert rows(expression) == expected


# For each type of value: its columns and constants, and the forms that make one from others.
LEAVES = {
    "int": ["frequency", "0", "2", "-3", "7"],
    "number": ["frequency", "monetary", "0.5", "50.5", "3"],
    "text": ["name", "lower(country)", "'ann'", "'O''Hara'", "'%n'", "'_o%'", "'\\'", "''"],
    "truth": ["true", "false", "frequency > 1", "name IS NULL"],
}
FORMS = {
    "int": ["{int} + {int}", "{int} * {int}", "({int}) % 3", "- {int}", "length({text})", "abs({int})"],
    "number": [
        *("{int}", "{number} - {number}", "({number}) * 1.0 / 4", "coalesce({number}, {number})"),
        *("CASE WHEN {truth} THEN {number} END", "CASE {int} WHEN {int} THEN {number} ELSE {number} END"),
    ],
    "text": ["upper({text})", "coalesce({text}, {text})", "CASE WHEN {truth} THEN {text} ELSE {text} END"],
    "truth": [
        *(f"{{number}} {sign} {{number}}" for sign in ("=", "==", "<>", "!=", "<", "<=", ">", ">=")),
        *("{truth} AND {truth}", "{truth} OR {truth}", "NOT {truth}", "({truth})", "{truth} IS NOT TRUE"),
        *("{number} NOT BETWEEN {number} AND {number}", "{number} IN (2, 50.5)", "{int} NOT IN (1, NULL)"),
        *("{int} IN ({int}, {int})", "{text} < {text}", "{text} NOT LIKE {text}", "{text} IS NOT NULL"),
    ],
}


def test_random_conditions_agree_with_sqlite():
    draw, database = random.Random(0), sqlite3.connect(":memory:")
    database.execute("PRAGMA case_sensitive_like = true")
    database.execute("CREATE TABLE t (frequency, monetary, name, country)")
    database.executemany(
        "INSERT INTO t VALUES (?, ?, ?, ?)", TABLE["frequency", "monetary", "name", "country"].rows()
    )

    def drawn(kind, depth):
        form = draw.choice((FORMS if depth else LEAVES)[kind])
        return re.sub(r"{(\w+)}", lambda slot: drawn(slot[1], draw.randrange(depth)), form)

    for _ in range(600):
        expression = drawn("truth", 3)
        expected = [row for (row,) in database.execute(f"SELECT rowid - 1 FROM t WHERE {expression}")]
        assert rows(expression) == expected, expression


def test_any_word_but_our_own_keywords_can_name_a_column():
    reserved = [*Tokenizer.KEYWORDS, *Parser.FUNCTION_PARSERS, *Parser.NO_PAREN_FUNCTION_PARSERS]
    words = {word.lower() for word in reserved if word.isidentifier()} - set(KEYWORDS)
    for name in [*words, "symmetric", "größe", "顧客", "ın", "2nd_phone", "1e3", "0x1", "0xford"]:
        inputs = ConditionInputs(pl.DataFrame({name: [1, 2]}))
        assert matches(f'2 BETWEEN {name} AND "{name}" AND {name} IN ({name})', inputs).to_list() == [
            False,
            True,
        ]


@pytest.mark.parametrize(
    "form",
    [
        "{} <> {}",
        "{1} <> {0}",
        "({1}) = (({0}))",
        "{} NOT IN (NULL, {})",
        "{1} IN (name, {0})",
        "CASE {} WHEN {} THEN true END",
        "CASE {1} WHEN {0} THEN true END",
        "coalesce({}, 'unknown') <> {}",
    ],
)
@pytest.mark.parametrize(
    ("subject", "text", "message"),
    [
        ("country", "'Germany'", "country is never 'Germany'. Use its two-letter ISO code"),
        ("segment_on(30)", "'at rsik'", "segment_on is never 'at rsik'. Did you mean 'at risk'"),
        ("vip", "'yes'", "write vip or NOT vip"),
    ],
)
def test_a_text_that_its_subject_never_equals_is_corrected(form, subject, text, message):
    with pytest.raises(RegularsError, match=message):
        rows(form.format(subject, text))


def test_each_interface_names_its_own_way_to_see_the_columns():
    with pytest.raises(RegularsError, match=r'`shop.customer\("ID"\)` shows the columns') as raised:
        rows("zzz > 1")
    assert NoInterface().render(raised.value).endswith("as in country = 'DE'.")


def test_the_longest_conditions_work():
    assert rows(f"frequency IN (2{',7' * 49_990})") == [1, 3]
    assert rows(" OR ".join(["frequency = 1"] * 133)) == [0]
    assert rows("frequency" + " % 5" * 390 + " = 2") == [1, 3]
    assert rows("abs(" * 20 + "frequency" + ")" * 20 + " = 2") == [1]


def test_sqlglot_is_imported_only_to_parse():
    modules = "regulars.shop, regulars.store.mentions, regulars.web.dashboard.conditions"
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; sys.exit('sqlglot' in sys.modules)"], check=True
    )


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("monetry > 5", "Did you mean 'monetary'"),
        ("monetary > 5 frequency", "cannot be worked out"),
        ("monetary > 5 adn frequency > 1", "Did you mean 'and'"),
        ("segment = 'at rsik'", "Did you mean 'at risk'"),
        ("segment IN ('new', 'old')", "never 'old'"),
        ("name = ann", "no column or tag 'ann'"),
        ("monetary > avg(monetary)", "no function 'avg'"),
        ("name IN (SELECT x FROM read_csv('secret.csv'))", "no subqueries"),
        ("country = United Kingdom", "between single quotes"),
        ("frequency BETWEEN 1 2", "'2' cannot follow '1'"),
        ("frequency IN (1,, 2)", "missing before a comma"),
        ("frequency IN ()", "incomplete"),
        ("frequency >", "missing or out of place near '>'"),
        ("(frequency, monetary) = (1, 5)", "not allowed"),
        ("frequency IS monetary", "not allowed"),
        ("count(*) > 1", "not allowed"),
        ("frequency > 1 -- note", "no column or tag 'note'"),
        ("frequency > 1 /* note */", "cannot be worked out"),
        ("frequency > 1 {# note #}", "a comment|the sign '{'"),
        ("name IN (12)", "between single quotes"),
        ("seen > '2024-13-01'", "a day such as"),
        ("lower(name, name) = 'a'", "cannot take 2 values"),
        ("round(monetary, frequency) > 1", "decimal places"),
        ("frequency" + " - 1" * 500 + " > 0", "at most 200 conditions"),
        ("NOT " * 5000 + "true", "at most 200 conditions"),
        ("name = '" + "a" * 100_000 + "'", "at most 100,000 characters"),
        ("read_csv('secret.csv')", "no function 'read_csv'"),
        ("true; DROP TABLE t", "the sign ';'"),
        ("true) OR (true", "brackets"),
        ("name = 'open", "not closed"),
        ("monetary", "not a condition"),
        ("monetary > 'much'", "cannot be worked out"),
        ("* > 1", "cannot be worked out"),
        ("  ", "empty"),
        (" OR ".join(["frequency = 1"] * 5000), "at most 200 conditions"),
        ("(" * 500 + "true" + ")" * 500, "at most 20 deep"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_are_explained(expression, message):
    with pytest.raises(RegularsError, match=message):
        rows(expression)


def test_any_jumble_of_tokens_gives_an_answer_or_a_message():
    draw = random.Random(1)
    pieces = "frequency name seen top ( ) , 1 2.5 'a' '2024-03-01' = < * - / % "
    pieces += "and not in like is null round least case when then end between"
    answered = 0
    for _ in range(3000):
        try:
            answered += (
                len(matches(" ".join(draw.choices(pieces.split(), k=draw.randrange(1, 7))), INPUTS)) == 5
            )
        except RegularsError:
            continue
    assert answered > 5
