"""The hybrid's clusters, and the pooled top lists of a customer's nearest neighbours in one."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from regulars.cluster.arrays import spawn_rng, subsample
from regulars.cluster.feature_weights import variation_weights
from regulars.cluster.genetic import genetic_kmeans
from regulars.cluster.k_selection import choose_k
from regulars.cluster.kmeans import kmeans
from regulars.cluster.lloyd import nearest_centre
from regulars.recommend.arrays import CsrRows, Ints
from regulars.recommend.factors.scorer import FactorScorer

_NEIGHBOURS = 30
_TOP_LIST = 100
# Centres are found on a sample, and neighbours among some of a cluster, so time grows in step with the shop.
_SAMPLE = 1_000
_PEERS_IN_A_CLUSTER = 3_000
_PEERS_AT_ONCE = 256


class Clusters(NamedTuple):
    customer_clusters: Ints
    product_clusters: Ints
    peers: Ints  # the customers who may be neighbours
    top_lists: CsrRows  # a row for each of them


def fit_clusters(scorer: FactorScorer, allowed: NDArray[np.bool_], *, genetic: bool) -> Clusters:
    """Clusters customers and products by their factors, and lists each peer's top `allowed` products."""
    model = scorer.model
    if not len(scorer.keys):
        nobody = np.zeros(0, np.int64)
        return Clusters(nobody, nobody, nobody, CsrRows.empty(0))
    clusters = _clusters(model.customers.factors, genetic)
    weighted = model.products.factors * variation_weights(model.products.factors)
    # Customers are in order of a hash, so the first of a cluster are a fair sample.
    peers = np.concatenate([np.flatnonzero(clusters == c)[:_PEERS_IN_A_CLUSTER] for c in np.unique(clusters)])
    # Lists that held most of a small catalogue would all be alike.
    length = min(_TOP_LIST, len(scorer.candidates) // 4 + 1)
    lists = pl.concat(
        scorer.best(peers[first : first + _PEERS_AT_ONCE], length, allowed, with_rated=True).with_columns(
            pl.col("at") + first
        )
        for first in range(0, len(peers), _PEERS_AT_ONCE)
    )
    top_lists = CsrRows.of(len(peers), *(column.to_numpy() for column in lists))
    return Clusters(clusters, _clusters(weighted, genetic), peers, top_lists)


def pooled_top_lists(
    clustered: Clusters, scorer: FactorScorer, rows: Ints, *, with_rated: bool
) -> pl.DataFrame:
    """A table `at, product, score, lists`: for each position in `rows`, what is on how many neighbours' lists.

    The score orders by how often a product occurs in the pool, then its cluster, then by its mean score.
    """
    at, neighbours = _nearest(clustered, scorer, rows)
    lists = clustered.top_lists.take(neighbours)
    pool = pl.DataFrame(
        {"at": at.repeat(np.diff(lists.starts)), "product": lists.product, "score": lists.value}
    )
    pool = pool.group_by("at", "product").agg(pl.col("score").cast(pl.Float64).mean(), lists=pl.len())
    if not with_rated:
        rated = pl.DataFrame(dict(zip(("at", "product"), scorer.rated(rows), strict=True)))
        pool = pool.join(rated, on=["at", "product"], how="anti")
    pool = pool.with_columns(cluster=clustered.product_clusters[pool["product"].to_numpy()])
    pool = pool.sort("at", "lists", pl.sum("lists").over("at", "cluster"), "score", "product")
    place = (pl.int_range(pl.len()) / pl.len()).over("at")
    return pool.with_columns(score=(pl.col("lists") + place) / (_NEIGHBOURS + 1))


def _clusters(points: NDArray[np.floating], genetic: bool) -> Ints:
    some = subsample(points.astype(np.float64), _SAMPLE, spawn_rng(0))
    clustering = (genetic_kmeans if genetic else kmeans)(some, choose_k(some, "elbow"))
    return nearest_centre(points, clustering.centres)


def _nearest(clustered: Clusters, scorer: FactorScorer, rows: Ints) -> tuple[Ints, Ints]:
    """Pairs of a position in `rows` and a position in `peers`: the nearest others in the cluster, by cosine."""
    factors, clusters = scorer.model.customers.factors, clustered.customer_clusters
    pairs = []
    for cluster in np.unique(clusters[rows]):
        asking, members = (np.flatnonzero(clusters[some] == cluster) for some in (rows, clustered.peers))
        theirs = factors[clustered.peers[members]].astype(np.float64)
        similarity = factors[rows[asking]] @ theirs.T / np.linalg.norm(theirs, axis=1).clip(1e-30)
        similarity[rows[asking, None] == clustered.peers[members]] = -np.inf
        nearest = similarity.argpartition(-min(_NEIGHBOURS, len(members)), axis=1)[:, -_NEIGHBOURS:]
        at, place = np.nonzero(np.take_along_axis(similarity, nearest, axis=1) > 0)
        pairs.append((asking[at], members[nearest[at, place]]))
    at, neighbours = map(np.concatenate, zip(*pairs, strict=True))
    return at, neighbours
