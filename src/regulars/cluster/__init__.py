"""Clustering algorithms on NumPy arrays, and scikit-learn estimators that wrap them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from regulars.cluster.estimators import FuzzyCMeans, KMeans, SelectiveEnsemble

__all__ = ["FuzzyCMeans", "KMeans", "SelectiveEnsemble"]


def __getattr__(name: str) -> object:
    """The estimators are loaded on first use, because scikit-learn is slow to import."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from regulars.cluster import estimators

    return getattr(estimators, name)
