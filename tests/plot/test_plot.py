import io

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.collections import LineCollection, PathCollection, QuadMesh
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from sklearn import neighbors
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nearkin
from nearkin import KNeighborsClassifier, TableModel, plot
from nearkin.demos import dogs
from nearkin.plot import maps
from nearkin.reporting import palette

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
matplotlib.use("agg")

DOGS = dogs().rows
SIZES, BREEDS = DOGS.drop("breed"), DOGS["breed"]
IRIS, SPECIES = load_iris(return_X_y=True, as_frame=True)


@pytest.fixture
def ax(monkeypatch):
    monkeypatch.setattr(maps, "SQUARES", 60)
    ax = Figure().subplots()
    yield ax
    ax.figure.savefig(io.BytesIO(), format="svg")


def drawn(ax, kind):
    return [each for each in ax.collections if isinstance(each, kind)]


def squares(ax):
    """The middle of each square of a map, and its value."""
    (mesh,) = drawn(ax, QuadMesh)
    corners = mesh.get_coordinates().data
    return ((corners[1:, 1:] + corners[:-1, :-1]) / 2).reshape(-1, 2), mesh.get_array().ravel()


def as_dogs(places):
    return pl.DataFrame(places, SIZES.columns, orient="row")


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (lambda: TableModel("breed", model="plain").fit(DOGS), ()),
        (lambda: TableModel("breed", model="auto").fit(DOGS), ()),
        (lambda: KNeighborsClassifier(9, p=1).fit(SIZES, BREEDS), ()),
        (lambda: nearkin.AutoKNNClassifier().fit(SIZES, BREEDS), (SIZES, BREEDS)),
        (
            lambda: make_pipeline(StandardScaler(), KNeighborsClassifier()).fit(SIZES, BREEDS),
            (SIZES, BREEDS),
        ),
    ],
    ids=["table", "automatic table", "estimator", "automatic estimator", "pipeline"],
)
def test_a_model_of_two_columns_is_mapped_as_it_is_in_the_users_units(ax, model, data):
    model = model()
    assert plot.decision_map(model, *data, ax=ax) is ax
    places, said = squares(ax)
    assert (model.classes_[said] == model.predict(as_dogs(places))).all()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("height_cm", "weight_kg")
    assert legend(ax) == sorted(set(BREEDS))
    assert "two-column" not in ax.get_title()
    beagles = drawn(ax, PathCollection)[0].get_offsets()
    np.testing.assert_allclose(beagles, SIZES.filter(BREEDS == "beagle"))
    plot.neighbours(model, [50, 22], *data, ax=ax)


def test_columns_may_be_swapped(ax):
    model = KNeighborsClassifier().fit(SIZES, BREEDS)
    places, said = squares(plot.decision_map(model, columns=["weight_kg", 1], ax=ax))
    assert (model.classes_[said] == model.predict(as_dogs(places[:, ::-1]))).all()


def test_a_region_has_the_colour_of_its_points_though_a_class_wins_nowhere(ax):
    X, y = make_blobs([1, 50, 50], random_state=0)
    (mesh,) = drawn(plot.decision_map(KNeighborsClassifier(9).fit(X, y), ax=ax), QuadMesh)
    assert mesh.get_array().min() == 1
    assert [to_hex(mesh.to_rgba(place)) for place in range(3)] == list(palette.COLOURS[:3])


def test_more_columns_get_a_stand_in_that_says_so(ax):
    plot.decision_map(KNeighborsClassifier(7).fit(IRIS, SPECIES), ax=ax)
    assert ax.get_title() == "k = 7: a two-column model, not the fitted one"
    pair = IRIS[[ax.get_xlabel(), ax.get_ylabel()]].to_numpy()
    assert ax.get_ylabel() == "petal width (cm)"
    twin = make_pipeline(StandardScaler(), KNeighborsClassifier(7)).fit(pair, SPECIES)
    places, said = squares(ax)
    assert (said == twin.predict(places)).all()


def test_a_table_of_categories_is_mapped_on_its_best_axes(ax):
    random = np.random.default_rng(0)
    table = {name: random.choice(["a", "b", "c"], 90) for name in "pqrs"}
    model = TableModel("s", model="plain").fit(table)
    assert plot.decision_map(model, ax=ax).get_xlabel() == "best axis"
    with pytest.raises(ValueError, match="two different columns of numbers"):
        plot.neighbours(model, ["a", "b", "c"], ax=ax)


def test_numbers_are_mapped_on_one_scale_with_their_points(ax):
    model = nearkin.KNeighborsRegressor().fit(IRIS.iloc[:, :2].to_numpy(), IRIS.iloc[:, 2])
    places, said = squares(plot.decision_map(model, ax=ax))
    np.testing.assert_allclose(said, model.predict(places))
    assert drawn(ax, QuadMesh)[0].get_clim() == drawn(ax, PathCollection)[0].get_clim()


def test_the_scale_covers_the_map_of_a_target_that_is_nearly_always_0(ax):
    X, y = make_blobs(400, random_state=0)[0], np.append([3000, 9000, 40_000], np.zeros(397))
    said = squares(plot.decision_map(nearkin.KNeighborsRegressor(10).fit(X, y), ax=ax))[1]
    assert drawn(ax, QuadMesh)[0].get_clim() == (0, said.max())
    assert drawn(ax, PathCollection)[0].colorbar.extend == "max"


def test_the_probability_of_one_class(ax):
    model = TableModel("breed", model="bayes").fit(DOGS)
    places, said = squares(plot.probability_map(model, label="dalmatian", ax=ax))
    np.testing.assert_allclose(said, model.predict_proba(as_dogs(places))[:, 2], atol=1e-9)


@pytest.mark.parametrize("y", [BREEDS, BREEDS == "labrador"], ids=["four", "two"])
def test_the_map_pales_where_the_model_is_unsure(ax, y):
    model = KNeighborsClassifier(15).fit(SIZES, y)
    places, said = squares(plot.probability_map(model, ax=ax))
    probabilities = model.predict_proba(as_dogs(places))
    assert (said == probabilities.argmax(axis=1)).all()
    alpha = drawn(ax, QuadMesh)[0].get_alpha().ravel()
    assert np.corrcoef(alpha, probabilities.max(axis=1))[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("p", [1, 2])
def test_lines_run_to_the_neighbours_and_the_circle_reaches_the_last(ax, p):
    X, y = make_blobs(80, cluster_std=3, random_state=0)
    model = KNeighborsClassifier(9, p=p).fit(X, y)
    distances, rows = model.kneighbors([[1, 2]])
    plot.neighbours(model, [1, 2], ax=ax)
    ends = [end for _, end in drawn(ax, LineCollection)[0].get_segments()]
    np.testing.assert_allclose(ends, X[rows[0]])
    circle = drawn(ax, matplotlib.contour.ContourSet)[0].get_paths()[0].vertices
    np.testing.assert_allclose(np.linalg.norm(circle - [1, 2], p, 1), distances.max(), rtol=0.06)


@pytest.mark.parametrize(
    "point", [IRIS.iloc[70], IRIS.iloc[[70]], dict(IRIS.iloc[70][::-1]), list(IRIS.iloc[70])]
)
@pytest.mark.parametrize("kind", ["table", "estimator"])
def test_neighbours_are_found_by_all_the_columns(ax, point, kind):
    model = KNeighborsClassifier(5).fit(IRIS, SPECIES)
    rows = model.neighbor_shares(IRIS.iloc[[70]]).rows
    if kind == "table":
        model = TableModel("y", k=5, scale=False, task="class").fit(IRIS.assign(y=SPECIES))
    plot.neighbours(model, point, columns=[1, 2], ax=ax)
    starts, ends = np.swapaxes(drawn(ax, LineCollection)[0].get_segments(), 0, 1)
    np.testing.assert_allclose(starts[0], IRIS.iloc[70, :2])
    assert sorted(ends.tolist()) == sorted(IRIS.iloc[rows, :2].to_numpy().tolist())
    assert "all the columns" in ax.get_title()


def test_the_curve_of_a_table_model_is_its_summarys(ax):
    model = TableModel("breed", model="plain").fit(DOGS[:250])
    summary = nearkin.summarise(model, DOGS[250:])
    held_out, test, chosen = plot.k_curve(model, DOGS[250:], ax=ax).lines
    assert list(held_out.get_ydata()) == summary["curve"]["left_out"]
    assert list(test.get_ydata()) == summary["curve"]["test"]
    assert chosen.get_xdata()[0] == summary["k"]


@pytest.mark.parametrize(
    "kind", ["KNeighborsClassifier", "KNeighborsClassifierCV", "BayesianKNeighborsClassifier"]
)
def test_the_curve_of_an_estimator_is_its_left_out_error(ax, kind):
    model = getattr(nearkin, kind)().fit(IRIS, SPECIES)
    k, error = plot.k_curve(model, ax=ax).lines[0].get_xydata()[6]
    assert (k, error) == (7, pytest.approx(np.mean(model.predict_left_out(7) != SPECIES)))


def test_the_curve_of_an_automatic_regressor(ax):
    model = nearkin.AutoKNNRegressor().fit(IRIS.iloc[:, :3], IRIS.iloc[:, 3])
    np.testing.assert_allclose(plot.k_curve(model, ax=ax).lines[0].get_data(), model.k_curve_)
    assert ax.get_ylabel() == "RMSE"


def test_the_posterior(ax):
    model = nearkin.BayesianKNeighborsClassifier().fit(IRIS, SPECIES)
    bars = sorted((bar.get_x(), bar.get_height()) for bar in plot.posterior(model, ax=ax).patches)
    np.testing.assert_allclose([height for _, height in bars], model.k_posterior_)


def test_labels_stay_text(ax):
    X = pd.DataFrame(IRIS.to_numpy()[:, :2], columns=[r"$\nosuch$", "a\nb"])
    y = np.array(["_hidden", r"$\frac$", "x" * 500])[SPECIES]
    plot.decision_map(KNeighborsClassifier().fit(X, y), ax=ax)
    assert legend(ax) == [r"\$\frac\$", "_hidden", "x" * 39 + "…"]


def test_the_pictures_of_clusters(ax):
    X = make_blobs(300, centers=4, random_state=10)[0]
    sweep = nearkin.choose_n_clusters(X)
    one, two, three = ax.figure.subplots(3)
    assert np.array_equal(plot.elbow(sweep, ax=one).lines[0].get_ydata(), sweep.inertias)
    assert legend(plot.silhouette_curve(sweep, ax=two)) == ["highest at 4"]
    assert len(plot.silhouettes(sweep, 3, ax=three).collections) == 3
    dots = drawn(plot.clusters(sweep, X, ax=ax), PathCollection)
    assert np.array_equal(dots[2].get_offsets(), X[sweep.labels == 2])
    with pytest.raises(ValueError, match="not among the counts"):
        plot.silhouettes(sweep, 11)


def test_without_axes_there_is_a_new_figure():
    from matplotlib import pyplot

    ax = nearkin.plot.k_curve(KNeighborsClassifier().fit(IRIS, SPECIES))
    assert ax is pyplot.gca()
    pyplot.close()


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda model: plot.posterior(model), "Only a Bayesian"),
        (lambda model: plot.decision_map(model, columns=[1, 1]), "two different"),
        (lambda model: plot.decision_map(model, columns=["stem", 1]), "stem"),
        (lambda model: plot.decision_map(model, IRIS[:9], SPECIES[:9]), "150 training rows"),
        (lambda model: plot.decision_map(make_pipeline(model)), "Give the X and y"),
        (lambda model: plot.probability_map(model, label=7), "not a class"),
        (lambda model: plot.neighbours(model, [1, 2]), "2 values for 4 columns"),
        (lambda model: plot.neighbours(model, IRIS), "one row"),
        (lambda _: plot.k_curve(neighbors.KNeighborsClassifier()), "not sklearn's"),
    ],
)
def test_bad_input_names_its_cause(draw, message):
    with pytest.raises(ValueError, match=message):
        draw(KNeighborsClassifier().fit(IRIS, SPECIES))


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        plot.decision_map(KNeighborsClassifier())
