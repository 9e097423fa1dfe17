import random
import sqlite3
from datetime import datetime

import polars as pl
import pytest

from regulars import RegularsError
from regulars.conditions.evaluation import ConditionInputs, matches

TABLE = pl.DataFrame(
    {
        "frequency": [1, 2, 3, 7, None],
        "monetary": [5.0, 50.5, None, 700.0, 0.0],
        "name": ["O'Hara", "ann", "--x", None, "Bob"],
        "segment": ["new", "at risk", "new", "new", "at risk"],
        "seen": [datetime(2024, 3, day, 15) for day in (1, 2, 3, 4, 5)],
        "top": [["tent", "peg"], ["mug"], [], None, ["peg"]],
    }
)
SCOPE = ConditionInputs(TABLE, choices={"segment": ["new", "at risk"]})


def rows(expression):
    return matches(expression, SCOPE).arg_true().to_list()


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
    ],
)
def test_worked_examples(expression, expected):
    assert rows(expression) == expected


def test_random_conditions_agree_with_sqlite():
    draw, database = random.Random(0), sqlite3.connect(":memory:")
    database.execute("CREATE TABLE t (frequency, monetary, segment)")
    database.executemany(
        "INSERT INTO t VALUES (?, ?, ?)", TABLE.select("frequency", "monetary", "segment").rows()
    )

    def condition(depth):
        number = draw.choice(["frequency", "monetary", "frequency * 10 - monetary", "coalesce(monetary, 3)"])
        if depth:
            joined = f"{condition(depth - 1)} {draw.choice(['AND', 'OR', 'AND NOT'])} {condition(depth - 1)}"
            return draw.choice([joined, f"({joined})"])
        tests = [f"{number} {sign} {draw.randrange(9)}" for sign in ("<", ">=", "<>", "=")]
        return draw.choice(
            [*tests, f"{number} IS NULL", f"{number} BETWEEN 2 AND 60", "segment NOT IN ('new')"]
        )

    for _ in range(200):
        expression = condition(draw.randrange(4))
        assert rows(expression) == [
            row for (row,) in database.execute(f"SELECT rowid - 1 FROM t WHERE {expression}")
        ]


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
        ("name IN (SELECT x FROM read_csv('secret.csv'))", "no column or tag 'SELECT'"),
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
                len(matches(" ".join(draw.choices(pieces.split(), k=draw.randrange(1, 7))), SCOPE)) == 5
            )
        except RegularsError:
            continue
    assert answered > 5
