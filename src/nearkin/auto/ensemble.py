"""Ensemble selection: pick the few options whose mean has the least squared error when left out.

A vote among many rows is often right but timid, which calibration will mend. So a mean of class
shares is judged as if it were first stretched away from the prior, as far as suits it best.
"""

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.examples import Examples
from nearkin.evaluation.shuffle import chunks, deal

PICKS = 8
"""A blend is the mean of this many options, picked one by one. An option may be picked again."""
FOLDS = 10
LEAST_STRETCH, MOST_STRETCH = 0.5, 3.0
"""About as far as calibration can flatten or sharpen."""


def pick(answers: NDArray, held_out: Examples) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each option's share of the blend, and each row's answer from a blend picked without it.

    `answers` are (rows, options, columns).
    """
    fold_of = deal(len(answers), held_out.groups, FOLDS)
    if not fold_of.any():  # the rows are all one group
        fold_of = deal(len(answers), None, FOLDS)
    folds = [np.flatnonzero(fold_of == fold) for fold in np.unique(fold_of)]
    prior = np.average(held_out.targets(), axis=0, weights=held_out.weights())
    products = np.array([_products(answers, held_out, rows, prior) for rows in folds])
    whole = products.sum(axis=0)
    *without, shares = _greedy(np.array([*(whole - products), whole]), held_out.n_classes > 0)
    cross_fitted = np.empty((len(answers), answers.shape[2]))
    for rows, fold_shares in zip(folds, without, strict=True):
        picked = np.flatnonzero(fold_shares)
        cross_fitted[rows] = fold_shares[picked] @ answers[np.ix_(rows, picked)]
    return shares, cross_fitted


def _products(answers: NDArray, held_out: Examples, rows: NDArray, prior: NDArray) -> NDArray:
    """The inner products, over `rows`, of the options' answers and last the truth, less `prior`."""
    total = np.zeros((answers.shape[1] + 1,) * 2)
    for part in chunks(len(rows), answers[0].size):
        some = rows[part]
        gaps = np.hstack([answers[some, :, : len(prior)], held_out.targets(some)[:, None]]) - prior
        gaps *= np.sqrt(held_out.weights()[some])[:, None, None]
        by_option = gaps.swapaxes(0, 1).reshape(len(total), -1)
        total += by_option @ by_option.T
    return total


def _greedy(products: NDArray, stretches: bool) -> NDArray[np.float64]:
    """(sets, options) shares, for several sets of `products` at once."""
    among, with_truth = products[:, :-1, :-1], products[:, -1, :-1]
    counts = np.zeros(with_truth.shape)
    for size in range(1, PICKS + 1):
        # For the mean m with each option added, and the truth t: m.m and m.t.
        crossed = (among @ counts[..., None])[..., 0]
        own = (counts * crossed).sum(axis=1, keepdims=True) + 2 * crossed + among.diagonal(0, 1, 2)
        shared = (counts * with_truth).sum(axis=1, keepdims=True) + with_truth
        own, shared = own / size**2, shared / size
        stretch = (shared / (own + 1e-300)).clip(LEAST_STRETCH, MOST_STRETCH) if stretches else 1
        errors = stretch**2 * own - 2 * stretch * shared
        counts[np.arange(len(counts)), errors.argmin(axis=1)] += 1
    return counts / PICKS
