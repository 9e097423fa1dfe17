"""Peers for which there is no maintained library, written from their definitions."""

import numpy as np
import polars as pl
from scipy import sparse


class Ids:
    def __init__(self, column):
        self.values = column.unique().sort()

    def __len__(self):
        return len(self.values)

    def numbers(self, column):
        return self.values.search_sorted(column).to_numpy()


def top_ten(label, names, products, scores_of):
    """Lists from a function that gives the dense scores of a slice of `names`."""
    best = []
    for first in range(0, len(names), 200):
        scores = scores_of(slice(first, first + 200))
        top = np.argpartition(-scores, 10, axis=1)[:, :10]
        best.append(np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, 1), axis=1), 1))
    return pl.DataFrame(
        {
            label: names.gather(np.repeat(np.arange(len(names)), 10)),
            "rank": np.tile(np.arange(1, 11), len(names)),
            "product_id": products.values.gather(np.concatenate(best).ravel()),
        }
    )


def own_most_bought(train):
    counts = train.group_by("customer_id", "product_id").agg(pl.len(), pl.max("ordered_at"))
    ranked = counts.sort("len", "ordered_at", "product_id", descending=True)
    return ranked.with_columns(rank=pl.int_range(1, pl.len() + 1).over("customer_id"))


def tifu_knn(train, tested, *, groups, within, across, neighbours):
    """Hu et al. (2020), doi:10.1145/3397271.3401066. Yields the goal, the own share alpha, and lists."""
    customers, products = Ids(train["customer_id"]), Ids(train["product_id"])
    orders = (
        train.group_by("customer_id", "order_id")
        .agg(pl.min("ordered_at"))
        .sort("ordered_at", "order_id", descending=True)
    )
    orders = orders.with_columns(
        back=pl.int_range(pl.len()).over("customer_id"), count=pl.len().over("customer_id")
    )
    orders = orders.with_columns(group=pl.col("back") * pl.col("count").clip(1, groups) // pl.col("count"))
    in_group = ["customer_id", "group"]
    weight = within ** pl.int_range(pl.len()).over(in_group) / pl.len().over(in_group)
    weight *= across ** pl.col("group") / pl.col("count").clip(1, groups)
    lines = train.join(orders.with_columns(weight=weight), on=["customer_id", "order_id"])
    cells = customers.numbers(lines["customer_id"]), products.numbers(lines["product_id"])
    vectors = sparse.csr_array((lines["weight"].to_numpy().astype(np.float32), cells))
    rows = customers.numbers(tested)
    distances = (vectors**2).sum(axis=1) - 2 * (vectors[rows] @ vectors.T).toarray()
    distances[np.arange(len(rows)), rows] = np.inf
    nearest = np.argpartition(distances, neighbours, axis=1)[:, :neighbours]
    chosen = np.zeros_like(distances)
    np.put_along_axis(chosen, nearest, 1 / neighbours, axis=1)
    own, others = vectors[rows], sparse.csr_array(chosen) @ vectors
    for alpha in (0.2, 0.7):
        mixed = alpha * own + (1 - alpha) * others
        yield (
            "any",
            alpha,
            top_ten("customer_id", tested, products, lambda part, mixed=mixed: mixed[part].toarray()),
        )
    unbought = others - others * (own > 0)
    yield "new", 0, top_ten("customer_id", tested, products, lambda part: unbought[part].toarray())


def basket_peers(train, carts, cut):
    """Yields a peer, its setting and its lists, for `carts` of `basket_id, product_id`."""
    products, baskets = Ids(train["product_id"]), Ids(carts["basket_id"])
    carts = carts.filter(pl.col("product_id").is_in(products.values.implode()))
    cells = baskets.numbers(carts["basket_id"]), products.numbers(carts["product_id"])
    in_cart = sparse.csr_array((np.ones(carts.height, np.float32), cells), (len(baskets), len(products)))

    def lists(scores_of):
        return top_ten(
            "basket_id",
            baskets.values,
            products,
            lambda part: scores_of(part) - 1e9 * in_cart[part].toarray(),
        )

    for days in (14, 60, 400):
        recent = train.filter(
            (cut - pl.col("ordered_at")).dt.total_days() < days, pl.len().over("order_id") <= 150
        )
        orders = Ids(recent["order_id"])
        cells = orders.numbers(recent["order_id"]), products.numbers(recent["product_id"])
        held = sparse.csr_array((np.ones(recent.height, np.float32), cells), (len(orders), len(products)))
        sold, pairs = held.sum(axis=0), (held.T @ held).tocsr()
        tie_break = sold / sold.max() * 1e-4
        yield "best sellers", f"{days} days", lists(lambda part, sold=sold: sold)
        inverse = sparse.diags_array(1 / np.maximum(sold, 1))
        cosine = inverse.sqrt() @ pairs @ inverse.sqrt()
        yield (
            "item-kNN",
            f"{days} days",
            lists(lambda part, m=cosine, t=tie_break: (in_cart[part] @ m).toarray() + t),
        )
        for least in (5, 20):
            confidence = inverse @ (pairs * (pairs >= least))
            lift = confidence @ inverse * len(orders)
            for measure, rules in (("lift", lift * (lift > 1)), ("confidence", confidence * (lift > 1))):
                setting = f"{days} days, in {least} orders, by {measure}"
                yield (
                    "lift rules",
                    setting,
                    lists(lambda part, m=rules, t=tie_break: (in_cart[part] @ m).toarray() + t),
                )


def _graph(train):
    customers, products = Ids(train["customer_id"]), Ids(train["product_id"])
    cells = customers.numbers(train["customer_id"]), products.numbers(train["product_id"])
    return customers, products, sparse.csr_array((np.ones(train.height, np.float32), cells)).sign()


def random_walk(train, tested):
    """Three steps on the graph of purchases, less a share of popularity: RP3beta (Paudel et al., 2016)."""
    customers, products, bought = _graph(train)
    forth = sparse.diags_array(1 / bought.sum(axis=1)) @ bought
    back = sparse.diags_array(1 / bought.sum(axis=0)) @ bought.T
    rows = customers.numbers(tested)
    reached = (sparse.csr_array(forth[rows] @ back).toarray() @ forth).astype(np.float32)
    for beta in (0, 0.3):
        scores = reached / bought.sum(axis=0) ** beta - bought[rows].toarray()
        yield f"beta {beta}", top_ten("customer_id", tested, products, scores.__getitem__)


def graph_embedding(train, tested):
    """DeepWalk (Perozzi et al., 2014): gensim's skip-gram on random walks over the graph of purchases."""
    from gensim.models import Word2Vec

    customers, products, bought = _graph(train)
    graph = sparse.block_array([[None, bought], [bought.T, None]], format="csr")
    draw, steps = np.random.default_rng(0), [np.arange(60_000) % len(customers)]
    for _ in range(29):
        first, stop = graph.indptr[steps[-1]], graph.indptr[steps[-1] + 1]
        steps.append(graph.indices[draw.integers(first, stop)])
    model = Word2Vec(
        np.column_stack(steps).tolist(), vector_size=64, window=3, sg=1, epochs=2, min_count=1, workers=1
    )
    inner, outer = np.zeros((2, graph.shape[0], 64), np.float32)
    visits, nodes = np.full(graph.shape[0], 1e-9), model.wv.index_to_key
    inner[nodes], outer[nodes], visits[nodes] = model.wv.vectors, model.syn1neg, model.wv.expandos["count"]
    rows, first = customers.numbers(tested), len(customers)
    # Skip-gram's scores are relative to its noise distribution; adding that back gives log-probabilities.
    scores = inner[rows] @ outer[first:].T - 1e9 * bought[rows].toarray()
    for share in (0, 0.75):
        mixed = scores + share * np.log(visits[first:], dtype=np.float32)
        yield f"popularity {share}", top_ten("customer_id", tested, products, mixed.__getitem__)
