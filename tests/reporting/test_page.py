"""The model's page, as a reader uses it. `visit` fails on any script error or request."""

import json
import re

import numpy as np
import polars as pl
import pytest
from reader import data_of, overflows, pixels, slider, spot, the_map

import nearkin
from nearkin import TableModel, report, summarise
from nearkin.demos import dogs
from nearkin.model import projection
from nearkin.reporting import palette
from nearkin.reporting.text import percent

DOGS = dogs().rows
LOOKS = (
    "all => all.map((each) => getComputedStyle(each)).map((s) => s.clipPath + s.backgroundColor)"
)


@pytest.fixture(scope="module")
def model():
    return TableModel("breed", model="plain").fit(DOGS)


@pytest.fixture
def tab(visit, model):
    return visit(report(model))


def wider(n=200):
    """Made-up rows in which `a` and `c` decide, `b` and `town` are noise, and `id` is an id."""
    random = np.random.default_rng(0)
    a, b, c = random.normal(size=(3, n)).round(3)
    return {
        "id": [f"SECRET-{row}" for row in range(n)],
        "a": a,
        "b": 1000 * b,
        "c": c,
        "town": random.choice(["Leeds", "York", "Hull"], n),
        "y": np.where(a * c > 0, "same", "opposite"),
    }


def test_the_slider_redraws_the_map_and_moves_along_the_curve(tab, model):
    assert slider(tab).evaluate("input => input.type") == "range"
    assert slider(tab).input_value() == str(model.estimator_.n_neighbors_)
    assert f"chosen k = {model.estimator_.n_neighbors_}" in tab.text_content("#map-curve")
    errors, seen = summarise(model)["curve"]["left_out"], set()
    slider(tab).press("Home")
    for k in 1, 2, 3:
        assert tab.inner_text("#map-score") == percent(1 - errors[k - 1])
        seen |= {pixels(tab), tab.get_attribute("#map-curve circle", "cx")}
        slider(tab).press("ArrowRight")
    assert len(seen) == 6


def test_a_map_that_claims_to_be_the_model_is_the_model_in_every_square(tab, model):
    assert "this map is the model itself" in tab.inner_text(".about")
    squares = "JSON.stringify([...map.values].map((value, at) => [...map.middleOf(at), value]))"
    height, weight, said = np.transpose(json.loads(tab.evaluate(squares)))
    expected = model.predict({"height_cm": height, "weight_kg": weight})
    assert (model.classes_[said.astype(int)] == expected).all()


def test_each_control_changes_the_map(tab):
    seen = [pixels(tab)]
    for label in "By distance", "Softmax", "Balance the classes", "Hatch where a person":
        tab.get_by_label(label).check()
        seen.append(pixels(tab))
    for label, value in ("beta", "1.5"), ("Unsure below", "0.4"):
        tab.get_by_label(label).fill(value)
        seen.append(pixels(tab))
    tab.get_by_label("Shade by probability").uncheck()
    assert len({*seen, pixels(tab)}) == 8


def test_pointing_shows_the_neighbours_their_circle_and_their_vote(tab, model):
    the_map(tab).hover(position=spot(tab, 38, 20))
    place = dict(zip(["height_cm", "weight_kg"], tab.evaluate("pointed"), strict=True))
    assert list(place.values()) == pytest.approx([38, 20], abs=0.6)
    (reasons,) = model.explain([place])
    said = tab.get_by_role("status").inner_text()
    assert f"{len(reasons.rows)} neighbours say {reasons.prediction}" in said
    assert ", ".join(map(str, reasons.lines[reasons.distances.argsort()[:3]])) in said
    reach = float(tab.locator("#map ellipse").first.get_attribute("rx"))
    spread = model.encoder_.spread_[0] * (spot(tab, 39, 20)["x"] - spot(tab, 38, 20)["x"])
    assert reach == pytest.approx(reasons.distances.max() * spread)


def test_a_click_or_the_keyboard_picks_a_place(tab):
    the_map(tab).click(position=spot(tab, 36, 10))
    tab.mouse.move(0, 0)
    assert "say beagle" in tab.inner_text("#place")
    slider(tab).press("Shift+Tab")
    for key in ["Shift+ArrowRight", "Shift+ArrowUp"] * 12:
        tab.keyboard.press(key)
    assert "say labrador" in tab.inner_text("#place")


def test_with_more_columns_the_reader_picks_a_pair_and_is_told_what_the_map_is(visit):
    model = TableModel("y").fit(wider())
    tab = visit(report(model))
    assert "two-column model" in tab.inner_text(".about")
    assert percent(summarise(model)["score"]) in tab.inner_text(".explorer .scores")
    assert the_map(tab).locator("text.title").all_text_contents() == ["a", "c"]
    best = float(tab.inner_text("#map-score")[:-1])
    tab.get_by_label("Up", exact=True).select_option(label="b")
    assert "1,000" in the_map(tab).text_content()
    assert float(tab.inner_text("#map-score")[:-1]) < best - 20
    tab.get_by_role("button", name="Two best axes").click()
    assert the_map(tab).locator("text.title").all_text_contents() == ["best axis", "second axis"]


def test_numbers_get_values_on_the_map_and_predicted_against_true(visit):
    tab = visit(report(TableModel("weight_kg").fit(DOGS[:250]), test=DOGS[250:]))
    assert tab.get_by_role("img", name="Predicted against true").is_visible()
    assert "test rows" in tab.inner_text("#curve")
    assert not tab.get_by_label("Balance the classes").is_visible()
    before = pixels(tab)
    slider(tab).press("Home")
    assert pixels(tab) != before


def test_the_bayesian_model_shows_its_posterior_and_starts_with_softmax(visit):
    tab = visit(report(TableModel("breed", model="bayes").fit(DOGS)))
    assert tab.get_by_role("img", name="Posterior of k").is_visible()
    assert tab.get_by_label("Softmax").is_checked()


def odd_tables():
    random = np.random.default_rng(0)
    x, y = random.normal(size=60), random.choice(["a", "b"], 60)
    days = np.datetime64("2020-01-01") + random.integers(0, 900, 60)
    yield "one column", {"x": x, "y": y}, {}
    yield "one category", {"x": random.choice(list("pqr"), 60), "y": y}, {}
    yield "dates and two values", {"day": days.astype(str), "x": x > 0, "y": y}, {}
    yield "four rows", {"x": [1.5, 2, 7, 9], "z": [1, 5, 2.5, 3], "y": list("aabb")}, {}
    yield "huge and tiny", {"x": x * 1e-12, "z": 1.7e15 + 1e3 * x[::-1], "y": 1e20 * x}, {}
    yield "no errors", {"x": x + 99 * (y == "a"), "z": x + 99 * (y == "a"), "y": y}, {}
    yield "in time", {"day": days.astype(str), "x": x, "z": x**2, "y": y}, {"time": "day"}
    yield "two groups", {"g": np.arange(60) % 2, "x": x, "z": x**2, "y": y}, {"groups": "g"}
    many = {"x": random.normal(size=300), "y": [f"c{row % 100}" for row in range(300)]}
    yield "100 classes", many, {}


@pytest.mark.parametrize(
    ("table", "options"), [pytest.param(*case, id=name) for name, *case in odd_tables()]
)
def test_odd_tables_draw(visit, table, options):
    tab = visit(report(TableModel("y", model="plain", **options).fit(table)))
    for end in "End", "Home":
        slider(tab).press(end)
        assert " say" in tab.inner_text("#place")
        assert not re.search(r"NaN|undefined|Infinity", tab.inner_html("main"))


def test_an_embedding_is_drawn_on_its_best_axes(visit, tmp_path):
    labels = np.arange(90) % 3
    np.save(tmp_path / "e.npy", 9 * np.eye(20)[labels] + np.random.default_rng(0).random((90, 20)))
    np.save(tmp_path / "y.npy", labels)
    table = nearkin.read_table(tmp_path / "e.npy", labels=tmp_path / "y.npy")
    assert visit(report(TableModel("label").fit(table))).inner_text("#map-score") == "100.0%"


HOSTILE = [
    "</script><script>window.ran = 1</script>",
    "<img src=x onerror='window.ran = 1'>",
    '"><b id=bold>&amp; {{ 7 * 7 }} ${k}',
    "<!--<script>",
    "__proto__",
]


def test_labels_and_names_stay_text(visit):
    random = np.random.default_rng(0)
    table = {name: random.normal(size=100) for name in HOSTILE[1:4]}
    table |= {HOSTILE[4]: ["constant"] * 100, HOSTILE[0]: HOSTILE * 20}
    tab = visit(report(TableModel(HOSTILE[0], model="plain").fit(table)))
    tab.get_by_label("Across").select_option(
        tab.locator("#across option", has_text="<img").get_attribute("value")
    )
    assert tab.evaluate("window.ran") is None
    assert [tab.locator(tag).count() for tag in ("script", "img", "#bold")] == [1, 0, 0]
    assert tab.inner_text("h1") == f"Predicting {HOSTILE[0]}"
    assert tab.locator("#key .labelled").all_text_contents() == sorted(HOSTILE)
    assert tab.inner_text("#place b") in HOSTILE
    assert HOSTILE[1] in the_map(tab).text_content()


def test_many_long_labels_fit_a_phone(visit):
    random = np.random.default_rng(0)
    table = {name * 90: random.normal(size=260) for name in "abc"}
    table["y" * 90] = [chr(65 + row % 26) * 90 for row in range(260)]
    tab = visit(report(TableModel("y" * 90, k=3).fit(table)), phone=True)
    assert not overflows(tab)
    red = int(tab.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0])
    assert (red < 128) == tab.evaluate("DARK.matches")
    looks = tab.locator("#key .marker").evaluate_all(LOOKS)
    assert len(set(looks)) == 26 <= palette.LOOKS


def test_two_pages_in_a_notebook_keep_apart(browser, model):
    tab = browser.new_page()
    tab.set_content(report(model)._repr_html_() * 2)
    first, second = tab.frames[1:]
    slider(first).press("Home")
    assert pixels(first) != pixels(second)
    assert tab.evaluate("document.querySelector('iframe').offsetHeight") == 900


@pytest.mark.parametrize("kind", ["auto", "plain"])
def test_the_page_holds_no_column_that_was_left_out(kind):
    table = wider() | {
        "salary": np.arange(200) % 7 + 987_650.5,
        "family": [f"SECRET-{row // 4}" for row in range(200)],
        "joined": (np.datetime64("1987-01-01") + np.arange(200)).astype(str),
        "same": ["SECRET"] * 200,
    }
    model = TableModel("y", model=kind, ignore=["salary", "joined"], groups="family", time="joined")
    page = report(model.fit(table))
    assert not re.search(r"SECRET|98765\d\.5|1987-", page.html)
    assert "<bdi>salary</bdi>" in page.html
    assert "This page holds all 200" in page.html
    assert len(page.html.encode()) < 200_000


def test_a_large_table_is_sampled_and_keeps_its_rare_class():
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.normal(size=(30_000, 2)), ["a", "b"]).with_columns(
        y=np.where(np.arange(30_000) < 7, "rare", random.choice(["one", "other"], 30_000))
    )
    page = report(TableModel("y", model="plain", k=5).fit(table))
    targets = data_of(page)["explorer"]["targets"]
    assert (len(targets), targets.count(2)) == (projection.MOST_ROWS, 7)
    assert "sample of 2,000 of the 30,000" in page.html


def test_columns_whose_points_hide_one_another_are_not_the_first_map():
    a, b, c = np.random.default_rng(0).integers(0, 4, (3, 400))
    table = {"a": a, "b": b, "c": c, "y": np.where(a + b > 3, "high", "low")}
    drawn = projection.Projection.of(TableModel("y", model="plain").fit(table))
    assert drawn.best is drawn.blends


def test_a_loaded_model_gives_the_same_page(model, tmp_path):
    nearkin.save(model, tmp_path / "model.npz")
    assert report(nearkin.load(tmp_path / "model.npz")) == report(model)


def test_an_estimator_is_told_what_to_use():
    with pytest.raises(ValueError, match="takes a TableModel"):
        report(nearkin.NearestNeighbors())
