"""The upper layer: categories or, in a shop without them, clusters of products with the same buyers."""

import numpy as np
from scipy import sparse

from regulars.cluster.kmeans import kmeans
from regulars.recommend.arrays import Products
from regulars.recommend.histories import Histories
from regulars.recommend.interface import Training
from regulars.recommend.popularity import ProductStats
from regulars.recommend.sample import sample_buyers

_FACTORS, _MOST_CLUSTERS = 24, 60


def shop_groups(training: Training) -> Products:
    """`product_groups` of the shop. The sample of buyers is drawn only if there are no categories."""
    stats = training.stats
    if stats.categories.any():
        return stats.categories
    return training.history.engine.on_a_worker(lambda: product_groups(sample_buyers(training.shards), stats))


def product_groups(histories: Histories, stats: ProductStats) -> Products:
    """Each product's group, (products,), numbered from 1; 0 for none."""
    if stats.categories.any():
        return stats.categories
    products, lines = stats.products.height, histories.lines
    sold = np.unique(lines.product)
    groups = np.zeros(products, np.int32)
    if len(sold):
        cells = lines.product, histories.buyer_of_lines()
        bought = sparse.csr_array((np.ones(len(lines.day)), cells))[sold].sign()
        by_product, by_buyer = bought.sum(axis=1) ** -0.5, (bought.sum(axis=0) + 1) ** -0.5
        bought = sparse.diags_array(by_product) @ bought @ sparse.diags_array(by_buyer)
        # A few rounds of subspace iteration find the leading singular vectors.
        basis = np.random.default_rng(0).normal(size=(len(sold), min(_FACTORS, len(sold))))
        for _ in range(4):
            basis = np.linalg.qr(bought @ (bought.T @ basis))[0]
        directions = basis / np.maximum(np.linalg.norm(basis, axis=1, keepdims=True), 1e-12)
        groups[sold] = 1 + kmeans(directions, min(_MOST_CLUSTERS, int(len(sold) ** 0.5)), starts=2).labels
    return groups


def group_names(groups: Products, stats: ProductStats) -> list[str]:
    """The name of each group, by number. A cluster is named after its best seller."""
    best_last = np.argsort(stats.state["orders"], kind="stable")
    leaders = np.zeros(groups.max(initial=0) + 1, np.int64)
    leaders[groups[best_last]] = best_last
    return [
        stats.category_names[leader] or f"products like {stats.names[leader]}" for leader in leaders.tolist()
    ]
