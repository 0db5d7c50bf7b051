"""Probabilities proportional to exp(beta * share), and the likelihood of k and beta under them."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array


def log_likelihoods(
    shares: NDArray[np.float64], truth: NDArray[np.int64], weights: NDArray, betas: NDArray
) -> NDArray[np.float64]:
    """(ks, betas) weighted sums over rows of the log probability of the row's own class.

    `shares` is (rows, ks, classes). Most of it is 0, and many votes are unanimous, so exponentials
    are taken only of the shares in between: the classes at 0 make one term, and so does the top.
    """
    n_rows, n_ks, n_classes = shares.shape
    own = weights @ shares[np.arange(n_rows), :, truth]
    cells = np.flatnonzero(shares.ravel() > 0)
    votes, values = cells // n_classes, shares.ravel()[cells]
    counts = np.bincount(votes)
    tops = np.maximum.reduceat(values, counts.cumsum() - counts)

    # log Z - beta * top, which is the same for every unanimous vote.
    divided = np.flatnonzero(counts > 1)
    unanimous = weights @ (counts == 1).reshape(n_rows, n_ks)
    log_sums = np.outer(unanimous, np.log1p((n_classes - 1) * np.exp(-betas)))
    if len(divided):
        gaps = (values - tops[votes])[counts[votes] > 1]
        starts = np.concatenate([[0], counts[divided].cumsum()])
        by_vote = csr_array((np.ones(len(gaps)), np.arange(len(gaps)), starts))
        sums = by_vote @ _exp_outer(gaps, betas)
        sums += (n_classes - counts[divided])[:, None] * _exp_outer(-tops[divided], betas)
        rows, ks = np.divmod(divided, n_ks)
        by_k = csr_array((weights[rows], ks, np.arange(len(ks) + 1)), shape=(len(ks), n_ks))
        log_sums += by_k.T @ np.log(sums, out=sums)
    return np.outer(own - weights @ tops.reshape(n_rows, n_ks), betas) - log_sums


def mean_softmax(shares: NDArray[np.float64], betas: NDArray, mass: NDArray) -> NDArray[np.float64]:
    """(rows, classes) the softmax of (rows, ks, classes) `shares`, summed by (ks, betas) `mass`."""
    gaps = shares - shares.max(axis=2, keepdims=True)
    total = np.zeros((len(shares), shares.shape[2]))
    for column in np.flatnonzero(mass.any(axis=0)):
        held = np.flatnonzero(mass[:, column])
        odds = np.exp(betas[column] * gaps[:, held])
        total += np.einsum("rkc,rk->rc", odds, mass[held, column] / odds.sum(axis=2))
    return total


def _exp_outer(values: NDArray, betas: NDArray) -> NDArray[np.float64]:
    products = np.einsum("i,j->ij", values, betas)
    return np.exp(products, out=products)
