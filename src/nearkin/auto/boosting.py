"""Gradient-boosted trees. LightGBM grows them, and they leave it as plain arrays.

Each booster runs on one thread, so it starts no OpenMP pool to hang a forked child, and the trees
are the same on any number of cores. Folds run side by side instead.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.auto.examples import Examples
from nearkin.auto.folds import Fold
from nearkin.auto.trees import Trees
from nearkin.search import threads

BINS, STEPS = 255, 48
"""A feature with more values than bins is rounded to this many steps a unit, wider far out."""
ROUNDS, MOST_ROUNDS = 10, 1000
"""The held-out loss is measured every so many rounds."""
PATIENCE, LEAST_GAIN = 3, 0.002
"""Boosting stops when so many measurements have together gained under this share of the loss."""


class Grown(NamedTuple):
    trees: Trees
    """Their coordinates number the outputs: one for each of three or more classes, or else one."""
    gains: NDArray[np.float64]
    """(splits,) the training loss that each saved."""


def boost(examples: Examples, folds: Sequence[Fold]) -> list[Grown]:
    """Trees for each fold of the scaled `examples`, whose X is overwritten.

    All the folds stop at the same round. Each choosing its own would flatter its held-out rows.
    """
    import lightgbm  # a fifth of a second, which predicting does not need

    n, n_classes = len(examples.y), examples.n_classes
    n_outputs = n_classes if n_classes > 2 else 1
    settings = {
        "objective": "multiclass" if n_classes > 2 else "binary" if n_classes else "l2",
        "num_class": n_outputs,
        "num_leaves": int(np.clip(n ** (1 / 3), 4, 96)),
        "learning_rate": 0.08 if n < 100_000 else 0.12,
        "feature_fraction": 0.5,
        "min_data_in_leaf": 3,
        "lambda_l2": 3,
        "max_bin": BINS + 1,
        "min_data_in_bin": 1,
        "feature_pre_filter": False,
        "num_threads": 1,
        "deterministic": True,
        "force_row_wise": True,
        "verbosity": -1,
    }
    weights = (
        None if examples.row_weights is None else examples.weights() / examples.weights().mean()
    )
    table: Any = lightgbm.Dataset(_binned(examples.X), examples.y, weight=weights, params=settings)
    boosters = []
    for seed, fold in enumerate(folds):
        booster = lightgbm.Booster(
            settings | {"feature_fraction_seed": seed},
            table.subset(fold.training),
        )
        boosters.append(booster.add_valid(table.subset(fold.held_out), "held out"))

    def advance(booster: lightgbm.Booster) -> float:
        booster.reset_parameter({"verbosity": -1})  # which LightGBM keeps for each thread
        for _ in range(ROUNDS):
            threads.check_interrupted()
            booster.update()
        return booster.eval_valid()[0][2]

    losses: list[float] = []
    while len(losses) * ROUNDS < MOST_ROUNDS:
        sizes = [len(fold.held_out) for fold in folds]
        losses.append(float(np.dot(list(threads.each(advance, boosters)), sizes)))
        earlier = min(losses[:-PATIENCE], default=np.inf)
        if min(losses) >= (1 - LEAST_GAIN) * earlier:
            break
    rounds = ROUNDS * (1 + int(np.argmin(losses)))
    return [_read(b.model_to_string(num_iteration=rounds), n_outputs) for b in boosters]


def _binned(X: NDArray[np.float32]) -> NDArray[np.float32]:
    """LightGBM's own bins hold equal counts, which would merge a small, distant cluster of rows."""
    for column in X.T:
        if len(np.unique(column[: 100 * BINS])) > BINS:
            column[:] = np.sinh(np.round(STEPS * np.arcsinh(column)) / STEPS)
    return X


def _read(model: str, n_outputs: int) -> Grown:
    """The trees of LightGBM's text format, which has a line for each array of each tree."""

    def read(name: str, kind: type = float) -> NDArray:
        return np.fromstring(" ".join(re.findall(f"\n{name}=(.*)", model)).strip(), kind, sep=" ")

    n_leaves = read("num_leaves", int)
    tree_of = np.arange(len(n_leaves)).repeat(n_leaves - 1)
    first_leaves = (np.cumsum(n_leaves) - n_leaves)[tree_of, None]
    first_splits = first_leaves - tree_of[:, None]
    # A child is the number of a split within its tree, or the complement of a leaf's number.
    children = np.column_stack([read("left_child", int), read("right_child", int)])
    places = np.where(
        children < 0, len(tree_of) + first_leaves + ~children, first_splits + children
    )
    values = np.r_[read("internal_value"), read("leaf_value")]
    nodes = np.zeros(len(values), np.uint8)
    nodes[places] = 2 * (np.arange(len(tree_of))[:, None] - first_splits) + [1, 2]
    trees = Trees(
        nodes[: len(tree_of)],
        read("split_feature", np.int32),
        read("threshold").astype(np.float32),
        (values[places] - values[: len(tree_of), None]).astype(np.float32),
        (tree_of % n_outputs).astype(np.uint8),
        n_outputs,
    )
    return Grown(trees, read("split_gain"))
