"""Itemset mining against mlxtend and pyfim: the same itemsets, and the time each takes from its own input form."""

import gzip
import time
from functools import partial
from itertools import pairwise

import fim
import numpy as np
import pandas as pd
import polars as pl
from common import DATA, seconds, show, side_by_side, temporary_shop
from mlxtend.frequent_patterns import fpgrowth
from scipy.sparse import csr_array
from splits import online_retail

from regulars.rules.association import find_rules
from regulars.rules.memberships import TERMS, fuzzify
from regulars.rules.mining import mine
from regulars.rules.partition import MAX_LENGTH, mine_shards
from regulars.rules.transactions import Transactions

PYFIM = {"eclat": fim.eclat, "fpgrowth": fim.fpgrowth}


def retail_orders():
    """Quantities (orders, products) of merchandise: in all orders, and in those of known customers."""
    rows, _, is_paid = online_retail()
    with temporary_shop(recommend={"method": "none"}) as shop:
        shop.import_(rows)
        merchandise = shop.sales("product")["product_id"].implode()
    paid = rows.filter(is_paid, pl.col("product_id").is_in(merchandise))
    for lines in paid, paid.drop_nulls("customer_id"):
        cells = lines.select(pl.col("order_id", "product_id").rank("dense").cast(pl.Int32) - 1)
        yield csr_array((lines["Quantity"].to_numpy(), tuple(cells.to_numpy().T)))


def fimi(name):
    with gzip.open(DATA / f"fimi-{name}.dat.gz", "rt") as file:
        baskets = [sorted(set(map(int, line.split()))) for line in file]
    items = np.concatenate(baskets).astype(np.int32)
    return csr_array((np.ones(len(items)), items, np.cumsum([0, *map(len, baskets)])))


def crisp(matrix):
    return Transactions(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32))


def counted(itemsets):
    items = itemsets.items.tolist()
    keys = (frozenset(items[a:b]) for a, b in pairwise(itemsets.starts.tolist()))
    return dict(zip(keys, itemsets.counts.tolist(), strict=True))


def run_mlxtend(matrix, support):
    """Its itemsets and seconds. It runs once, being slow, and is spared the columns of rare items."""
    total = matrix.shape[0]
    frequent = np.flatnonzero(np.bincount(matrix.indices) >= np.floor(support * total))
    frame = pd.DataFrame(matrix[:, frequent].astype(bool).toarray(), columns=frequent)
    start = time.perf_counter()
    found = fpgrowth(frame, support, use_colnames=True)
    taken = time.perf_counter() - start
    return dict(zip(found["itemsets"], (found["support"] * total).round(), strict=True)), taken


def against_peers(name, matrix, support):
    baskets = [matrix.indices[a:b].tolist() for a, b in pairwise(matrix.indptr)]
    jobs = {peer: partial(job, baskets, supp=100 * support) for peer, job in PYFIM.items()}
    jobs["ours"] = partial(mine, crisp(matrix), support=support)
    times, ours = side_by_side(jobs, runs=3), counted(jobs["ours"]())
    by_mlxtend, mlxtend_seconds = run_mlxtend(matrix, support)
    by_pyfim = {frozenset(itemset): count for itemset, count in jobs["eclat"]()}
    # pyfim does not report the sets made only of items that are in every transaction.
    universal = {itemset: count for itemset, count in ours.items() if count == len(baskets)}
    best = min(PYFIM, key=times.get)
    return {
        "data": name,
        "support %": 100 * support,
        "itemsets": len(ours),
        "= mlxtend": ours == by_mlxtend,
        "= pyfim": ours == by_pyfim | universal,
        "ours s": times["ours"],
        "mlxtend s": mlxtend_seconds,
        "pyfim s": times[best],
        "pyfim's best": best,
        "mlxtend / ours": mlxtend_seconds / times["ours"],
        "pyfim / ours": times[best] / times["ours"],
    }


def fuzzy_against_crisp(matrix, support):
    learn = partial(fuzzify, matrix.indptr, matrix.indices, matrix.data)
    groups = np.arange(TERMS * matrix.shape[1]) // TERMS
    jobs = {
        "crisp": partial(mine, crisp(matrix), support=support),
        "fuzzy": partial(mine, learn().transactions, support=support, exclusive=groups),
    }
    times, found = side_by_side(jobs, runs=3), {kind: job() for kind, job in jobs.items()}
    row = {"support %": f"{100 * support:g}" if support else "automatic", "fuzzify s": seconds(learn)}
    for kind, itemsets in found.items():
        row[f"{kind} itemsets"], row[f"{kind} s"] = len(itemsets.supports), times[kind]
        row[f"{kind} rules"] = len(find_rules(itemsets).lift)
        row[f"{kind} rules s"] = seconds(partial(find_rules, itemsets))
    return row | {"fuzzy / crisp": times["fuzzy"] / times["crisp"]}


def in_shards(name, matrix, shards):
    """With the automatic support, of which a shard's share may be less than one transaction."""
    parts = [crisp(matrix[first::shards]) for first in range(shards)]
    jobs = {
        "whole": partial(mine, crisp(matrix), max_length=MAX_LENGTH),
        "shards": partial(mine_shards, lambda work: map(work, parts), np.arange(matrix.shape[1])),
    }
    times = side_by_side(jobs, runs=3)
    whole, split = (job() for job in jobs.values())
    return {
        "data": name,
        "shards": shards,
        "support %": 100 * split.support,
        "itemsets": len(split.counts),
        "= whole": all(map(np.array_equal, whole, split)),
        "whole s": times["whole"],
        "shards s": times["shards"],
    }


def main():
    everyone, known = retail_orders()
    cases = [
        ("Online Retail, known customers", known, 0.005),
        ("Online Retail, known customers", known, 0.002),
        ("Online Retail, with guests", everyone, 0.01),
        ("FIMI retail", fimi("retail"), 0.002),
        ("FIMI mushroom", fimi("mushroom"), 0.1),
    ]
    show("Crisp itemsets (targets: 20 times mlxtend, and pyfim)", [against_peers(*case) for case in cases])
    rows = [fuzzy_against_crisp(known, support) for support in (0.005, 0.002, None)]
    show("Online Retail, known customers (target: fuzzy within 5 times crisp)", rows)
    data = {"Online Retail, with guests": everyone, "FIMI retail": fimi("retail")}
    show("In shards", [in_shards(*case, shards) for case in data.items() for shards in (4, 64)])


if __name__ == "__main__":
    main()
