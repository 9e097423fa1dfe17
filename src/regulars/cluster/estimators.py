"""The clustering methods as scikit-learn estimators.

All fill missing values with the medians seen in `fit`, and find fewer clusters than asked for if there are
too few distinct points. None scales its input. After `fit`, each has `cluster_centers_` (k, d), `labels_`
(n,) and `n_clusters_`.
"""

# mypy: disable-error-code="import-untyped"
from numbers import Integral
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from regulars.cluster.arrays import Floats, Labels, as_points, to_columns
from regulars.cluster.density import density_kmeans
from regulars.cluster.ensemble import selective_ensemble
from regulars.cluster.fuzzy import fuzzy_cmeans, memberships
from regulars.cluster.genetic import genetic_kmeans
from regulars.cluster.k_selection import Criterion, choose_k
from regulars.cluster.kmeans import kmeans
from regulars.cluster.lloyd import Clustering, lloyd, nearest_centre
from regulars.cluster.preprocessing import fill_missing, inliers, medians

RandomState = int | np.random.RandomState | None


class _Clusterer(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    n_clusters: int | Criterion
    random_state: RandomState
    cluster_centers_: Floats

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def n_clusters_(self) -> int:
        return len(self.cluster_centers_)

    def predict(self, X: ArrayLike) -> Labels:
        """The cluster (n,) of each of points (n, d)."""
        return nearest_centre(self._points(X), self.cluster_centers_)

    def _points(self, X: ArrayLike, *, fitting: bool = False) -> Floats:
        if not fitting:
            check_is_fitted(self, "cluster_centers_")
        points = validate_data(self, X, reset=fitting, dtype=np.float64, ensure_all_finite="allow-nan")
        if fitting:
            self.medians_ = medians(points)
        return fill_missing(points, fills=self.medians_)

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _k(self, points: Floats, seed: int) -> int:
        if isinstance(self.n_clusters, str):
            return choose_k(points, self.n_clusters, seed=seed)
        if not isinstance(self.n_clusters, Integral) or self.n_clusters < 1:
            raise ValueError(f"n_clusters must be at least 1, or the name of a rule, not {self.n_clusters!r}")
        return int(self.n_clusters)


class KMeans(_Clusterer):
    """K-means, from the seeding of your choice.

    `n_clusters` is a number, or the rule that picks one up to 10: "elbow", "silhouette" or "hartigan".
    `init` is "k-means++" (the best of `n_init` starts), "density", "genetic", or centres (n_clusters, d).
    With `exclude_outliers`, points beyond two standard deviations do not shape the centres, but are still
    labelled. `inertia_` is the SSE of all points.
    """

    def __init__(
        self,
        n_clusters: int | Criterion = 8,
        *,
        init: Literal["k-means++", "density", "genetic"] | ArrayLike = "k-means++",
        n_init: int = 10,
        exclude_outliers: bool = False,
        random_state: RandomState = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.exclude_outliers = exclude_outliers
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster points (n, d)."""
        points = self._points(X, fitting=True)
        if self.exclude_outliers:
            at_least = int(self.n_clusters) if isinstance(self.n_clusters, Integral) else 1
            centres = self._cluster(points[inliers(points, at_least=at_least)]).centres
            result = lloyd(to_columns(points), centres, rounds=0)
        else:
            result = self._cluster(points)
        self.cluster_centers_, self.labels_, self.inertia_ = result.centres, result.labels, result.sse
        return self

    def _cluster(self, points: Floats) -> Clustering:
        seed = self._seed()
        k = self._k(points, seed)
        if not isinstance(self.init, str):
            centres = as_points(self.init, name="init", features=points.shape[1]).copy()
            if len(centres) != k:
                raise ValueError(f"init must have {k} rows, not {len(centres)}")
            return lloyd(to_columns(points), centres)
        if self.init == "k-means++":
            return kmeans(points, k, seed=seed, starts=self.n_init)
        if self.init == "density":
            return density_kmeans(points, k)
        if self.init == "genetic":
            return genetic_kmeans(points, k, seed=seed)
        raise ValueError(f"init must be k-means++, density, genetic or an array, not {self.init!r}")


class SelectiveEnsemble(_Clusterer):
    """A vote among the better of `n_members` density-seeded k-means, each on a subsample.

    `n_clusters` is as for `KMeans`. `confidence_` (n,) is the share of the vote that each label won.
    """

    def __init__(
        self, n_clusters: int | Criterion = 8, *, n_members: int = 30, random_state: RandomState = 0
    ) -> None:
        self.n_clusters = n_clusters
        self.n_members = n_members
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster points (n, d)."""
        points, seed = self._points(X, fitting=True), self._seed()
        result = selective_ensemble(points, self._k(points, seed), seed=seed, members=self.n_members)
        self.cluster_centers_, self.labels_ = result.centres, result.labels
        self.ensemble_, self.confidence_ = result, result.confidence
        return self

    def predict(self, X: ArrayLike) -> Labels:
        """The cluster (n,) that wins the vote on each of points (n, d)."""
        points = self._points(X)
        return self.ensemble_.vote(points)[0]


class FuzzyCMeans(_Clusterer):
    """Fuzzy c-means with m = 2. With `density_weighted`, points in crowded places pull harder on centres.

    `n_clusters` is as for `KMeans`. The fit stops when no membership moves by more than `tol`.
    """

    def __init__(
        self,
        n_clusters: int | Criterion = 8,
        *,
        density_weighted: bool = False,
        tol: float = 1e-4,
        random_state: RandomState = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.density_weighted = density_weighted
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster points (n, d)."""
        points, seed = self._points(X, fitting=True), self._seed()
        k = self._k(points, seed)
        result = fuzzy_cmeans(
            points, k, density_weighted=self.density_weighted, seed=seed, tolerance=self.tol
        )
        self.cluster_centers_, self.labels_ = result.centres, result.labels
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The memberships (n, k) of points (n, d). Each row sums to one."""
        return memberships(self._points(X), self.cluster_centers_)
