"""Top-k ranking metrics, for each customer."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def ranking_metrics(hits: ArrayLike, truth_sizes: ArrayLike, k: int) -> dict[str, NDArray[np.float64]]:
    """The "ndcg", "precision", "recall", "f1", "map" and "hit_rate" at k, each of shape (customers,).

    `hits` (customers, k or more) says by rank whether the item is in the customer's truth; a short list is
    padded with False. `truth_sizes` (customers,) counts each truth. Leave out customers whose truth is
    empty: they have no recall.

    Precision divides by k, however short the list. NDCG and MAP compare with an ideal list of
    min(k, truth size) hits, so a perfect list always scores one.
    """
    hits, sizes = np.asarray(hits), np.asarray(truth_sizes)
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}")
    if hits.dtype != np.bool_ or hits.ndim != 2 or hits.shape[1] < k:
        raise ValueError(f"hits must be Booleans of shape (customers, {k} or more)")
    if sizes.shape != (len(hits),) or not np.issubdtype(sizes.dtype, np.integer):
        raise ValueError(f"truth_sizes must be integers of shape ({len(hits)},)")
    if (sizes < np.maximum(hits.sum(axis=1), 1)).any():
        raise ValueError("each truth size must be at least 1, and at least the customer's number of hits")

    sizes = sizes.astype(np.int64)
    ideal = np.minimum(sizes, k)
    discounts = 1 / np.log2(np.arange(2, k + 2))
    found, gain, precisions = np.zeros((3, len(hits)))
    # Rank by rank, so that no customers x k array of floats is needed.
    for rank, discount in enumerate(discounts, start=1):
        hit = hits[:, rank - 1]
        found += hit
        gain += hit * discount
        precisions += hit * found / rank
    return {
        "ndcg": gain / discounts.cumsum()[ideal - 1],
        "precision": found / k,
        "recall": found / sizes,
        "f1": 2 * found / (k + sizes),
        "map": precisions / ideal,
        "hit_rate": np.minimum(found, 1),
    }
