"""Graphs, and the estimators of other libraries that are fed by ours."""

import numpy as np
import pytest
from imblearn.over_sampling import ADASYN, SMOTE
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, neighbors
from sklearn.cluster import DBSCAN, SpectralClustering
from sklearn.datasets import make_blobs
from sklearn.manifold import TSNE, Isomap
from sklearn.pipeline import make_pipeline

import nearkin

X, BLOBS = make_blobs(90, n_features=4, cluster_std=4, random_state=0)


@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize("include_self", [False, True, "auto"])
@pytest.mark.parametrize(("name", "size"), [("kneighbors_graph", 4), ("radius_neighbors_graph", 7)])
def test_graphs_equal_scikit_learns(name, size, include_self, mode):
    given = {"mode": mode, "include_self": include_self}
    theirs = getattr(neighbors, name)(X, size, **given)
    for rows in (X, nearkin.NearestNeighbors().fit(X)):
        ours = getattr(nearkin, name)(rows, size, **given)
        assert (type(ours), ours.nnz) == (type(theirs), theirs.nnz)
        assert_allclose(ours.toarray(), theirs.toarray())


def test_the_kind_of_matrix_follows_scikit_learns_setting():
    with config_context(sparse_interface="sparray"):
        assert type(nearkin.kneighbors_graph(X, 3)).__name__ == "csr_array"


@pytest.mark.filterwarnings("error::sklearn.exceptions.EfficiencyWarning")
@pytest.mark.parametrize(
    ("name", "given", "step"),
    [
        ("KNeighbors", {"n_neighbors": 17}, TSNE(perplexity=5, init="random", max_iter=250)),
        ("KNeighbors", {"n_neighbors": 12}, Isomap(n_neighbors=12, eigen_solver="dense")),
        ("RadiusNeighbors", {"radius": 5.0}, DBSCAN(eps=5)),
        ("KNeighbors", {"n_neighbors": 12}, SpectralClustering(3, n_neighbors=12)),
    ],
    ids=["TSNE", "Isomap", "DBSCAN", "SpectralClustering"],
)
def test_a_transformer_feeds_scikit_learn(name, given, step):
    wanted = {"metric": "precomputed", "affinity": "precomputed_nearest_neighbors"}
    wanted["random_state"] = 0
    step.set_params(**{key: wanted[key] for key in wanted.keys() & step.get_params().keys()})
    method = "fit_predict" if hasattr(step, "fit_predict") else "fit_transform"
    ours, theirs = (
        getattr(make_pipeline(getattr(module, f"{name}Transformer")(**given), step), method)(X)
        for module in (nearkin, neighbors)
    )
    assert len(np.unique(ours)) > 1
    assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize(("sampler", "keyword"), [(SMOTE, "k_neighbors"), (ADASYN, "n_neighbors")])
def test_imbalanced_learn_takes_our_search(sampler, keyword):
    ours, theirs = (
        sampler(random_state=0, **{keyword: k}).fit_resample(X, BLOBS == 0)[0]
        for k in (nearkin.NearestNeighbors(n_neighbors=6), 5)
    )
    assert len(ours) > len(X)
    assert_array_equal(ours, theirs)


def test_a_graph_feeds_our_own_classifier():
    steps = nearkin.KNeighborsTransformer(), nearkin.KNeighborsClassifier(metric="precomputed")
    chained, direct = make_pipeline(*steps), nearkin.KNeighborsClassifier()
    assert_array_equal(*(m.fit(X, BLOBS).predict_proba(X + 1) for m in (chained, direct)))
