"""The page's script votes as the library does."""

import numpy as np
import pytest

import nearkin
from nearkin.demos import dogs

KS = [1, 2, 3, 4, 6, 11, 30]
VOTE = """([X, y, nClasses, places, ks, rules]) => {
  const index = new LabelledIndex(X.map((row) => row[0]), X.map((row) => row[1]), y, nClasses);
  return ks.map((k) => places.map((place) => {
    const vote = index.vote(index.search(...place, ks.at(-1)), { ...rules, k });
    const shares = Array.from({ length: nClasses }, (_, c) => index.probability(c, vote, rules));
    return [vote.value, ...shares];
  }));
}"""
LOSSES = """([X, y, nClasses, groups, most, rules]) => {
  const index = new LabelledIndex(X.map((row) => row[0]), X.map((row) => row[1]), y, nClasses);
  const lossOf = index.scorer(groups, most, rules.balanced);
  return Array.from({ length: most }, (_, i) => lossOf({ ...rules, k: i + 1 }));
}"""


@pytest.fixture(scope="module")
def script(browser):
    tab = browser.new_page()
    tab.set_content(
        nearkin.report(nearkin.TableModel("breed", model="plain").fit(dogs().rows)).html
    )
    return tab.evaluate


def table(layout, n_classes):
    """Rows, targets and places. On a lattice, distances tie, votes split and rows repeat."""
    random = np.random.default_rng(n_classes)
    if layout == "scattered":
        X, places = random.normal(size=(2, 60, 2))
    else:
        step = {"lattice": 1, "tenths": 0.1}[layout]  # Tenths tie only to within rounding.
        X, places = step * random.integers(0, 6, (60, 2)), step / 2 * np.mgrid[:11, :11].T
    y = random.permutation(60) % n_classes if n_classes else random.normal(size=60)
    if n_classes == 3:
        y[y == 0] = random.choice([0, 2], 20)
    return X.astype(float), y, places.reshape(-1, 2)


def library(n_classes, k, rules):
    weights = "distance" if rules["byDistance"] else "uniform"
    if not n_classes:
        return nearkin.KNeighborsRegressor(k, weights=weights)
    given = {"weights": weights, "class_weight": "balanced" if rules["balanced"] else None}
    if rules["beta"]:
        return nearkin.BayesianKNeighborsClassifier([k], [rules["beta"]], **given)
    return nearkin.KNeighborsClassifier(k, **given)


CASES = [
    (n_classes, {"byDistance": by_distance, "balanced": balanced, "beta": beta})
    for n_classes, balanced in [(0, False), (2, False), (3, False), (3, True), (7, True)]
    for by_distance, beta in [(False, 0), (True, 0), (False, 2.5)]
    if n_classes or not beta
]


@pytest.mark.parametrize("layout", ["scattered", "lattice", "tenths"])
@pytest.mark.parametrize(("n_classes", "rules"), CASES, ids=str)
def test_each_vote_is_the_librarys(script, layout, n_classes, rules):
    X, y, places = table(layout, n_classes)
    votes = script(VOTE, [X.tolist(), y.tolist(), n_classes, places.tolist(), KS, rules])
    for k, said in zip(KS, np.array(votes), strict=True):
        model = library(n_classes, k, rules).fit(X, y)
        np.testing.assert_allclose(said[:, 0], model.predict(places), atol=1e-9, err_msg=f"{k=}")
        if n_classes:
            np.testing.assert_allclose(said[:, 1:], model.predict_proba(places), atol=1e-8)


@pytest.mark.parametrize("group_size", [1, 4])
@pytest.mark.parametrize(("n_classes", "rules"), [c for c in CASES if not c[1]["beta"]], ids=str)
def test_the_curve_is_the_librarys_left_out_loss(script, group_size, n_classes, rules):
    X, y, _ = table("lattice", n_classes)
    groups = np.arange(60).reshape(-1, group_size).tolist()
    losses = script(LOSSES, [X.tolist(), y.tolist(), n_classes, groups, 12, rules])
    model = library(n_classes, 1, rules).fit(X, y)
    scoring = "balanced_accuracy" if rules["balanced"] else None
    scores = model.score_ks(
        None, y, range(1, 13), scoring=scoring, groups=np.arange(60) // group_size
    )
    np.testing.assert_allclose(losses, 1 - scores if n_classes else np.sqrt(-scores))
