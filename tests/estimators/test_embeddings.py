"""Compact, mapped and packed rows, and inner products, as the estimators take them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearkin
from nearkin import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors

r = np.random.default_rng(0)
X, Y = r.normal(size=(200, 16)), r.normal(size=200)


class Tensor:
    def __init__(self, array):
        self.dtype, self.__array__ = "a type of its own", array.__array__


class Capsule:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize("wrap", [np.asarray, Tensor, Capsule])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, np.uint8])
def test_compact_rows_stay_compact(dtype, wrap, tmp_path):
    rows = np.abs(30 * X).astype(dtype)
    model = KNeighborsRegressor(algorithm="kd_tree").fit(wrap(rows), Y)
    nearkin.save(model, tmp_path / "model.npz")
    opened = nearkin.load(tmp_path / "model.npz")
    assert_array_equal(opened.training_rows(), rows, strict=True)
    expected = KNeighborsRegressor().fit(rows.astype(float), Y).predict(rows.astype(float))
    assert_array_equal(opened.predict(wrap(rows)), expected)


@pytest.mark.parametrize("kind", [NearestNeighbors, KNeighborsClassifier, KNeighborsRegressor])
def test_rows_are_copied_unless_the_caller_says_not(kind):
    rows = X.copy()
    copied, sharing = (kind(copy=copy).fit(rows, Y > 0) for copy in (True, False))
    assert_array_equal(sharing.kneighbors(), copied.kneighbors())
    rows[0, 0] = 99
    assert (copied.training_rows()[0, 0], sharing.training_rows()[0, 0]) == (X[0, 0], 99)


def test_inner_products_vote():
    model = KNeighborsRegressor(3, metric="inner_product", weights="exponential", temperature=2)
    products = X[:9] @ X.T
    rows = np.argsort(-products)[:, :3]
    odds = np.exp(np.take_along_axis(products, rows, axis=1) / 2)
    assert_allclose(model.fit(X, Y).predict(X[:9]), np.average(Y[rows], axis=1, weights=odds))
    assert model.set_params(temperature=None).fit(X, Y).temperature_ > 0


@pytest.mark.parametrize(
    "model",
    [
        KNeighborsRegressor(metric="inner_product", weights="distance"),
        nearkin.KNeighborsRegressorCV(metric="inner_product", weights=["uniform", "tapered"]),
        nearkin.RadiusNeighborsRegressor(metric="inner_product"),
    ],
)
def test_what_needs_a_distance_refuses_inner_products(model):
    with pytest.raises(nearkin.InputError, match="inner_product"):
        model.fit(X, Y).predict(X)


def test_bits_are_searched_alike_as_booleans_numbers_and_bytes(tmp_path):
    bits, packed = X > 0, np.packbits(X > 0, axis=1)
    expected = NearestNeighbors(metric="jaccard").fit(bits).kneighbors(bits)
    assert_array_equal(
        NearestNeighbors(metric="jaccard").fit(bits * 1.0).kneighbors(bits), expected
    )
    model = NearestNeighbors(metric="jaccard", metric_params={"packed": True}).fit(packed[:150])
    nearkin.save(model.partial_fit(packed[150:]), tmp_path / "model.npz")
    assert_array_equal(nearkin.load(tmp_path / "model.npz").kneighbors(packed), expected)
