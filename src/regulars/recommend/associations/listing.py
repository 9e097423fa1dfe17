"""Rules and bundles as tables for people."""

from collections.abc import Sequence

import polars as pl

from regulars.recommend.associations.layers import Layer
from regulars.rules.memberships import TERMS


def rule_table(layer: Layer, names: Sequence[str], ids: Sequence[str], most: int) -> pl.DataFrame:
    """A table of the `most` rules that account for the most purchases beyond chance, best first."""
    rules = layer.rules
    best = rules.strongest(most)
    conditions = [rules.antecedents[rules.starts[rule] : rules.starts[rule + 1]].tolist() for rule in best]
    outcomes = rules.consequent[best].tolist()
    sentences = [
        f"{' + '.join(layer.item_in_words(item, names) for item in items)} → {layer.item_in_words(outcome, names)}"
        for items, outcome in zip(conditions, outcomes, strict=True)
    ]
    figures = ("support", "confidence", "lift", "p_value")
    return pl.DataFrame({"rule": pl.Series(sentences, dtype=pl.String)}).with_columns(
        *(pl.Series(name, getattr(rules, name)[best], pl.Float64) for name in figures),
        pl.Series("if", [[ids[item // TERMS] for item in items] for items in conditions], pl.List(pl.String)),
        pl.Series("then", [ids[item // TERMS] for item in outcomes], pl.String),
    )


def bundles(rules: pl.DataFrame, transactions: int, offered: pl.DataFrame, most: int) -> pl.DataFrame:
    """Pairs from crisp rules of two items, with no product twice. `offered` has `product_id, name, price`."""
    pairs = rules.filter(pl.col("lift") >= 2).with_columns(pl.col("if").list.first())
    pairs = pairs.join(offered, left_on="if", right_on="product_id", maintain_order="left")
    pairs = pairs.join(
        offered, left_on="then", right_on="product_id", maintain_order="left", suffix="_partner"
    )
    # Of a pair's two directions, the one that holds more often.
    leverage = (pl.col("support") * (1 - 1 / pl.col("lift"))).round(9)
    pairs = pairs.sort(leverage, "confidence", descending=True, maintain_order=True)
    used: set[str] = set()
    chosen: list[int] = []
    for row, pair in enumerate(pairs.select("if", "then").iter_rows()):
        if used.isdisjoint(pair) and len(chosen) < most:
            used.update(pair)
            chosen.append(row)
    return pairs[chosen].select(
        product="name",
        partner="name_partner",
        orders=(pl.col("support") * transactions).round().cast(pl.Int64),
        confidence="confidence",
        lift="lift",
        price=pl.col("price") + pl.col("price_partner"),
    )
