import numpy as np
from numpy.testing import assert_array_equal

from nearkin.voting.rules import criteria, odd_ones


def test_a_plateau_is_the_worst_score_from_k_to_twice_k_and_one():
    r = np.random.default_rng(0)
    for ks in np.arange(1, 31), np.array([1, 3, 4, 9, 50]), np.array([7]):
        scores = r.random(len(ks))
        expected = [scores[(ks >= k) & (ks <= 2 * k + 1)].min() for k in ks]
        assert_array_equal(criteria("plateau", ks, scores), expected)


def test_an_even_k_gives_way_only_to_an_odd_one_beside_it():
    ks = np.array([1, 2, 10, 20, 21])
    assert list(ks[odd_ones(ks)]) == [1, 10, 21]
