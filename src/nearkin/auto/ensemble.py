"""Ensemble selection: the weighted mean of options that has the least held-out squared error.

The shares come from non-negative least squares with a ridge, which spreads them over options that
do about as well. Picking a few of those would be no more accurate, and one more row could change
the picks.
"""

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular

from nearkin.auto.examples import Examples
from nearkin.evaluation.shuffle import chunks, deal

FOLDS = 10
RIDGE = 30
"""Giving one option the whole vote costs as much as the error of this many rows."""
SMALLEST_SPACE, SMALLEST_OPTION = 0.08, 0.01
"""A smaller share is not worth a search, or a tally."""
LEAST_STRETCH = 0.5
"""A vote among many rows is often right but timid, which calibration will mend. So class shares are
judged as if stretched away from the prior as far as suits them: they need only sum to this much."""
STIFFNESS = 1000
"""What it costs that the shares miss their sum, relative to the options' variance."""
SMALLEST_CLASS = 0.01
"""A class counts as at least this share of the rows, so a blend that misses all of it loses."""


def pick(
    answers: NDArray, held_out: Examples, most_spaces: int | None = None
) -> NDArray[np.float64]:
    """(spaces, options) shares of the blend, for (rows, spaces, options, columns) `answers`."""
    products = _products(answers, held_out, [np.arange(len(answers))])[0]
    return _solve(products, answers.shape[1], held_out, most_spaces)


def cross_fit(answers: NDArray, held_out: Examples) -> tuple[NDArray, NDArray[np.float64]]:
    """The shares that `pick` gives, and each row's answer from a blend picked without it."""
    fold_of = deal(len(answers), held_out.groups, FOLDS)
    if not fold_of.any():  # the rows are all one group
        fold_of = deal(len(answers), None, FOLDS)
    folds = [np.flatnonzero(fold_of == fold) for fold in np.unique(fold_of)]
    products = _products(answers, held_out, folds)
    whole, blended = products.sum(axis=0), np.empty((len(answers), answers.shape[3]))
    for rows, own in zip(folds, products, strict=True):
        shares = _solve(whole - own, answers.shape[1], held_out)
        blended[rows] = shares[shares > 0] @ answers[rows][:, shares > 0]
    return _solve(whole, answers.shape[1], held_out), blended


def _products(answers: NDArray, held_out: Examples, folds: list[NDArray]) -> NDArray[np.float64]:
    """Each fold's inner products of the options' answers and last the truth, less its mean."""
    weights = held_out.weights()
    mean = np.average(held_out.targets(), axis=0, weights=weights)
    if held_out.n_classes:
        y = held_out.y
        sizes = np.maximum(np.bincount(y, weights) / weights.sum(), np.bincount(y) / len(y))[y]
        weights = weights * np.maximum(1, min(SMALLEST_CLASS, 0.1 / held_out.n_classes) / sizes)
    # One phantom row, which could be anywhere and has the mean target, doubts a flawless record.
    phantom = weights.mean() / len(weights)
    truth = (held_out.targets() - mean) * (weights / (weights + phantom))[:, None]
    answers = answers.reshape(len(answers), -1, answers.shape[3])
    columns = slice(1 if held_out.n_classes == 2 else len(mean))  # the other class says the same
    products = np.zeros((len(folds), answers.shape[1] + 1, answers.shape[1] + 1))
    for total, rows in zip(products, folds, strict=True):
        for part in chunks(len(rows), answers[0].size):
            some = rows[part]
            gaps = np.hstack(
                [answers[some, :, columns] - mean[columns], truth[some, None, columns]]
            )
            gaps *= np.sqrt(weights[some] + phantom)[:, None, None]
            by_option = gaps.swapaxes(0, 1).reshape(len(total), -1)
            total += by_option @ by_option.T
    return products


def _ridge(products: NDArray, held_out: Examples) -> float:
    """The penalty on squared shares, in proportion to the error of the best single option."""
    own, with_truth = products.diagonal()[:-1] + 1e-9, products[-1, :-1]
    stretches = (with_truth / own).clip(LEAST_STRETCH) if held_out.n_classes else np.ones(len(own))
    errors = (products[-1, -1] - 2 * stretches * with_truth + stretches**2 * own).clip(0)
    return RIDGE * errors.min() / len(held_out.y) / stretches[errors.argmin()] ** 2


def _solve(
    products: NDArray, n_spaces: int, held_out: Examples, most_spaces: int | None = None
) -> NDArray[np.float64]:
    """(spaces, options) shares. Spaces of too small a share are dropped, one at a time."""
    variance = max(products.diagonal().max(), 1e-100)
    products = products / variance
    among, with_truth, ridge = products[:-1, :-1], products[-1, :-1], _ridge(products, held_out)
    # For classes, one more unknown takes up whatever the shares' sum has above its least.
    total, slack = (LEAST_STRETCH, [-1.0]) if held_out.n_classes else (1.0, [])
    signs = np.r_[np.ones(len(among)), slack]
    among = np.pad(among + ridge * np.eye(len(among)), (0, len(slack)))
    among += STIFFNESS * np.outer(signs, signs) + 1e-9 * np.eye(len(among))
    with_truth = np.pad(with_truth, (0, len(slack))) + STIFFNESS * total * signs

    allowed = np.ones(len(products) - 1, bool).reshape(n_spaces, -1)
    while True:
        tried, shares = np.r_[allowed.ravel(), np.ones(len(slack), bool)], np.zeros(allowed.shape)
        factor = cholesky(among[np.ix_(tried, tried)], check_finite=False)
        target = solve_triangular(factor, with_truth[tried], trans="T", check_finite=False)
        solved, _ = scipy.optimize.nnls(factor, target, maxiter=100 * len(target))
        shares[allowed] = solved[: allowed.sum()]
        of_spaces = shares.sum(axis=1) / shares.sum()
        used = np.flatnonzero(of_spaces)
        weakest = used[of_spaces[used].argmin()]
        if of_spaces[weakest] >= SMALLEST_SPACE and len(used) <= (most_spaces or n_spaces):
            shares[shares < min(SMALLEST_OPTION * shares.sum(), shares.max() / 2)] = 0
            return shares / shares.sum()
        allowed = shares > 0
        allowed[weakest] = False
