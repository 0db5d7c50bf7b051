"""The spaces in which neighbours are sought, and how each is learned."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.additive import Terms, learn_effects, straight_terms
from nearkin.auto.examples import Examples
from nearkin.auto.nca import learn_weights
from nearkin.auto.scaling import RankScaler
from nearkin.evaluation.shuffle import chunks
from nearkin.search import project, threads

DESCRIPTIONS = {
    "plain": "all columns alike",
    "cosine": "cosine of the values as given",
    "weighted": "learned column weights",
    "effects": "columns and their learned effects",
    "discriminant": "the axes that part the classes",
}

WIDE = 128
"""Past this many features the plain space is Euclidean, which is far quicker to search."""
FEWEST_FOR_COSINE = 8
"""Fewer features than this are not an embedding."""
MOST_WEIGHTED, KEPT_WEIGHT = 256, 0.99
"""A weighted space keeps the heaviest features that make up this much of the distance."""
MOST_DISCRIMINANT = 512
"""The discriminant is cubic in the features, so it takes this many of the heaviest."""
MOST_CLASSES_FOR_EFFECTS = 32
"""Each class adds a coordinate to the space of effects."""

_NO_FEATURES = np.zeros(0, np.int64)


class Space(NamedTuple):
    """A row's coordinates are its weighted warped `features`, then its `terms` times `matrix`.

    The cosine space is the exception: its coordinates are the encoded row, scaled to length 1.
    """

    kind: str
    p: int
    """1 for Manhattan distance, 2 for Euclidean."""
    features: NDArray[np.int64] = _NO_FEATURES
    weights: NDArray[np.float32] = np.zeros(0, np.float32)
    terms: Terms = straight_terms(_NO_FEATURES)
    matrix: NDArray[np.float64] = np.zeros((0, 0))

    def place(self, X: NDArray, warp: RankScaler) -> NDArray[np.float32]:
        """The coordinates of encoded rows. A row gets the same bits alone as in any batch."""
        places = np.empty((len(X), len(self.features) + self.matrix.shape[1]), np.float32)

        def fill(part: slice) -> None:
            rows = X[part]
            places[part] = _unit(rows) if self.kind == "cosine" else self.of(warp.apply(rows))

        for _ in threads.each(fill, chunks(len(X), X.shape[1] + len(self.matrix))):
            pass
        return places

    def of(self, warped: NDArray[np.float32]) -> NDArray[np.float32]:
        """The coordinates of warped rows."""
        weighted = warped.take(self.features, axis=1) * self.weights
        if not self.matrix.size:
            return weighted
        return np.hstack([weighted, project(self.terms.of(warped), self.matrix)], dtype=np.float32)


def fixed_spaces(warp: RankScaler, sources: NDArray) -> list[Space]:
    """The spaces that owe nothing to the target."""
    d = len(sources)
    plain = Space("plain", 1 if d <= WIDE else 2, np.arange(d), np.ones(d, np.float32))
    has_categories = len(np.unique(sources)) < d
    if has_categories or d < FEWEST_FOR_COSINE:
        return [plain]
    return [plain, plain._replace(kind="cosine", p=2)]


def learned_spaces(
    examples: Examples, warp: RankScaler, sources: NDArray, lean: bool
) -> list[Space]:
    """The spaces that are fitted to the target, starting with the weighted one.

    If `lean`, none has more coordinates than the table has features.
    """
    examples = examples._replace(X=warp.apply(examples.X))
    weights = learn_weights(examples)
    heaviest, n_kept = _by_heft(examples.X, weights)
    kept = heaviest[:n_kept]
    spaces = [Space("weighted", 1, kept, weights[kept])]
    if examples.n_classes <= MOST_CLASSES_FOR_EFFECTS:
        widest = len(sources) if lean else MOST_WEIGHTED
        spaces.append(_effects(examples, kept, warp, sources, widest))
    if examples.n_classes:
        spaces.append(_discriminant(examples, heaviest[:MOST_DISCRIMINANT]))
    return spaces


def _effects(
    examples: Examples, features: NDArray, warp: RankScaler, sources: NDArray, widest: int
) -> Space:
    """The features beside their effects and the additive model's totals, all weighted afresh."""
    terms, matrix = learn_effects(examples, features, warp.graded, sources)
    d = len(features)
    places = Space("effects", 1, features, np.ones(d, np.float32), terms, matrix).of(examples.X)
    weights = learn_weights(examples._replace(X=places))
    heaviest, n_kept = _by_heft(places, weights)
    kept = np.sort(heaviest[: min(n_kept, widest)])
    direct, derived = kept[kept < d], kept[kept >= d]
    matrix = matrix[:, derived - d] * weights[derived]
    return Space("effects", 1, features[direct], weights[direct], terms, matrix)


def _discriminant(examples: Examples, features: NDArray) -> Space:
    """Shrunk linear discriminant analysis: round off the classes, then stretch what parts them."""
    X, Y = examples.X[:, features].astype(np.float64), examples.targets()
    n, d = X.shape
    X -= X.mean(axis=0)
    sizes = Y.sum(axis=0)[:, None]
    means = Y.T @ X / np.maximum(sizes, 1)
    X -= means[examples.y]
    variances, axes = np.linalg.eigh(X.T @ X / n)
    shrinkage = min(0.9, 0.02 + d / n)  # the fewer the rows, the less their covariance is trusted
    whiten = axes / np.sqrt((1 - shrinkage) * variances + shrinkage * variances.mean() + 1e-6)
    between = means @ whiten * np.sqrt(sizes / n)
    partings, axes = np.linalg.eigh(between.T @ between)
    # Axes along which the class means agree keep a little weight: classes may curve.
    stretch = np.sqrt(np.maximum(partings + 0.1 * partings.mean(), 0))
    return Space("discriminant", 2, terms=straight_terms(features), matrix=whiten @ axes * stretch)


def _by_heft(X: NDArray, weights: NDArray) -> tuple[NDArray[np.int64], int]:
    """The features by their falling part in the distance, and how many are worth keeping."""
    heft = weights * np.abs(X - X.mean(axis=0)).mean(axis=0)
    heaviest = np.argsort(-heft, kind="stable")
    running = heft[heaviest].cumsum()
    return heaviest, min(MOST_WEIGHTED, 1 + int(running.searchsorted(KEPT_WEIGHT * running[-1])))


def _unit(X: NDArray) -> NDArray[np.float64]:
    """Rows of length 1, or 0. Their Euclidean distance is in the same order as their cosine's."""
    X = np.array(X, np.float64, order="C")
    X /= np.abs(X).max(axis=1, keepdims=True).clip(min=np.finfo(np.float64).tiny)
    return X / np.sqrt((X * X).sum(axis=1, keepdims=True)).clip(min=1)
