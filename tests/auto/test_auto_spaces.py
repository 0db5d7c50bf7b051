import lightgbm
import numpy as np
import pytest

from nearkin.auto import boosting, ensemble, folds
from nearkin.auto.examples import Examples
from nearkin.auto.scaling import RankScaler
from nearkin.auto.spaces import TrainingSet
from nearkin.auto.spaces.boosted import BoostedSpace
from nearkin.auto.spaces.gradients import GradientSpace
from nearkin.evaluation.shuffle import content_order, feature_order
from nearkin.tables import Features


def training_sets(X, y, n_classes=0):
    examples, features = Examples(X, y, n_classes), Features.of_numbers(X.shape[1])
    shared = examples, RankScaler.of(X, features), features, np.arange(X.shape[1])
    return [TrainingSet(*shared, fold) for fold in folds.split(examples)]


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_trees_as_arrays_give_lightgbms_outputs(n_classes):
    r = np.random.default_rng(n_classes)
    X = r.normal(size=(301, 4)).astype(np.float32)
    y = (X[:, 0] * X[:, 1] > 0) * 1 + (X[:, 2] > 0) * (n_classes != 2)  # class 3 has no rows
    kind = {0: {}, 2: {"objective": "binary"}, 4: {"objective": "multiclass", "num_class": 4}}
    settings = kind[n_classes] | {"verbosity": -1, "num_threads": 1, "min_data_in_leaf": 3}
    booster = lightgbm.train(settings, lightgbm.Dataset(X, y), 12)
    trees = boosting._read(booster.model_to_string(), booster.num_model_per_iteration()).trees
    trees.check()
    found, expected = trees.apply(X), booster.predict(X, raw_score=True).reshape(301, -1)
    assert np.ptp(expected[:, 0]) > 0.5
    np.testing.assert_allclose(found - found[0], expected - expected[0], atol=1e-4)
    assert np.array_equal(trees.apply(X[300:]), found[300:])
    for damage in {"nodes": trees.nodes + 1}, {"width": 0}, {"steps": trees.steps[:, 0]}:
        with pytest.raises(ValueError, match="do not match"):
            trees._replace(**damage).check()


def test_a_column_is_credited_with_its_own_step():
    X = np.random.default_rng(0).uniform(-1, 1, (400, 3))
    sets = training_sets(X, 3.0 * (X[:, 2] > 0.3) + (X[:, 0] > 0))
    space = BoostedSpace.final(BoostedSpace.learn_folds(sets), sets[0])
    low, high = space.place(np.array([[-0.5, 0, 0.2], [-0.5, 0, 0.4]]), sets[0].scaler)
    np.testing.assert_allclose(
        (high - low)[:3], [1.5, 3, 0], atol=0.2
    )  # half the total, then parts


def test_trees_are_grown_on_wide_tables_only_where_some_columns_stand_out():
    r = np.random.default_rng(0)
    X = r.normal(size=(1000, 100))
    assert BoostedSpace.suits(training_sets(X, X[:, 0] + X[:, 1])[0])
    assert not BoostedSpace.suits(training_sets(X, X.sum(axis=1) / 10)[0])


def test_gradients_find_a_difference_of_two_columns():
    X = np.random.default_rng(0).uniform(-1, 1, (500, 6))
    sets = training_sets(X, np.sin(2 * (X[:, 1] - X[:, 4])))
    space = GradientSpace.final(GradientSpace.learn_folds(sets), sets[0])
    first, second = np.linalg.norm(space.matrix[:, :2], axis=0)
    assert abs(space.matrix[:, 0] @ [0, 1, 0, 0, -1, 0]) > 0.99 * np.sqrt(2)
    assert second < 0.2 * first


def test_shares_are_those_of_the_best_mean():
    r = np.random.default_rng(0)
    y = r.normal(size=5000)
    answers = y[:, None] + r.normal(size=(5000, 3)) * [1, 2, 20]
    shares = ensemble.pick(answers[:, :, None, None], Examples(y[:, None], y, 0))
    np.testing.assert_allclose(shares.ravel(), [0.8, 0.2, 0], atol=0.02)  # by inverse variance


def test_a_timid_vote_that_is_right_beats_a_bold_guess():
    r = np.random.default_rng(0)
    y = r.integers(0, 10, 2000)
    timid = 0.09 + 0.1 * np.eye(10)[y]
    bold = np.eye(10)[np.where(r.random(2000) < 0.5, y, r.integers(0, 10, 2000))]
    shares = ensemble.pick(np.stack([timid, bold], axis=1)[:, None], Examples(y[:, None], y, 10))
    assert shares[0, 0] > 0.95


@pytest.mark.parametrize("n", [40, 9500])
@pytest.mark.parametrize("group_size", [None, 4, 2500])
def test_no_fold_learns_from_a_group_that_it_holds_out(n, group_size):
    r = np.random.default_rng(0)
    groups = group_size and r.permutation(n) // min(group_size, n // 3)
    y = np.arange(n) % 2
    y[n // 5 - 3 : n // 5] = 2
    split, labels = folds.split(Examples(y[:, None], y, 3, None, groups)), np.arange(n)
    labels = labels if groups is None else groups
    for fold in split:
        assert not set(labels[fold.training]) & set(labels[fold.held_out])
        assert len(fold.training) + np.isin(labels, labels[fold.held_out]).sum() == n
    held_out = np.concatenate([fold.held_out for fold in split])
    assert len(set(held_out)) == len(held_out) >= min(n, 3000)


def test_a_rare_class_is_held_out_beside_the_fair_sample():
    y = np.arange(40_000) % 2
    y[7990:7993] = 2
    first = folds.split(Examples(y[:, None], y, 3))[0]
    assert list(y[first.held_out[~first.fair]]) == [2, 2, 2]


@pytest.mark.parametrize("seed", range(10))
def test_the_orders_follow_content_even_where_columns_have_the_same_values(seed):
    r = np.random.default_rng(seed)
    X = np.column_stack([r.permutation(np.arange(60) % (2 + j // 4)) for j in range(8)])
    y, rows, columns = r.integers(0, 2, 60), r.permutation(60), r.permutation(8)
    other = X[rows][:, columns]
    assert np.array_equal(columns[feature_order(other, y[rows])], feature_order(X, y))
    assert np.array_equal(X[rows][content_order(other, y[rows])], X[content_order(X, y)])
