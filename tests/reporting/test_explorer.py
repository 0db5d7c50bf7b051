"""What the explorer says of a place is whole, and is true of the place that it names."""

import re

import numpy as np
import pytest
from reader import overflows, percents, point_at, slider, spot, the_map

from nearkin import TableModel, report
from nearkin.demos import dogs


def page_of(table, **options):
    return report(TableModel("y", model="plain", **options).fit(table))


@pytest.fixture(scope="module")
def letters():
    """26 classes: A to H are mixed around the origin, and the others lie far apart."""
    random, y = np.random.default_rng(0), np.arange(520) % 26
    a, b = random.normal(np.where(y < 8, 0, [10 + y % 5 * 10, y // 5 * 10]))
    return page_of({"a": a, "b": b, "y": [chr(65 + c) for c in y]}, k=5)


@pytest.mark.parametrize("vote", ["Counted", "By distance", "Softmax"])
def test_the_shares_add_to_100(visit, letters, vote):
    tab = visit(letters)
    tab.get_by_label(vote).check()
    slider(tab).fill("21")
    mixed, unanimous = point_at(tab, 0, 0), point_at(tab, 30, 20)
    assert "others" in mixed
    assert [sum(percents(said)) for said in (mixed, unanimous)] == [100, 100]


def test_a_unanimous_vote_among_many_classes_is_not_hatched(visit, letters):
    tab = visit(letters)
    tab.get_by_label("Softmax").check()
    tab.get_by_label("Hatch").check()
    assert "a person should decide" not in point_at(tab, 30, 20)
    assert "Under 70%: a person should decide" in point_at(tab, 0, 0)
    assert 0 < tab.evaluate("map.confidence.filter((p) => p < 0.7).length / (ACROSS * UP)") < 0.5


@pytest.mark.parametrize(("k", "weights"), [(2, "uniform"), (3, "uniform"), (9, "distance")])
def test_the_rows_listed_give_the_prediction_though_they_share_a_point(visit, k, weights):
    a, b = np.random.default_rng(0).normal(size=(2, 30)).repeat(2, axis=1)
    tab = visit(page_of({"a": a, "b": b, "y": np.arange(60) * 7.5 % 100}, k=k, weights=weights))
    prediction = float(re.search(r"say (\S+)", said := point_at(tab, 0.3, 0.2))[1])
    values, shares = np.array(re.findall(r"\t(\S+)\t(\S+)%", said), float).T
    assert (len(values), shares.sum()) == (2 if k == 2 else 4, pytest.approx(100, abs=0.2))
    assert values @ shares / 100 == pytest.approx(prediction, abs=0.2)


@pytest.fixture(scope="module")
def passengers():
    random = np.random.default_rng(0)
    table = {"sex": random.choice(["female", "male"], 200), "age": random.integers(20, 40, 200)}
    return TableModel("y", model="plain", k=3).fit(table | {"y": random.choice(["a", "b"], 200)})


def test_one_written_place_has_one_answer_which_is_the_models(visit, passengers):
    tab = visit(report(passengers))
    for age in 23, 30, 36:
        (said,) = {point_at(tab, sex, age + off) for sex, off in [(-0.3, -0.3), (0.4, 0.3)]}
        assert f"at sex = female, age = {age}\n" in said
        expected = passengers.predict_proba([{"sex": "female", "age": age}]).max()
        assert percents(said)[0] == pytest.approx(100 * expected, abs=1)


def test_the_keyboard_steps_through_the_values_that_a_row_can_have(visit, passengers):
    tab = visit(report(passengers))
    the_map(tab).click(position=spot(tab, 0, 30))
    for key, place in ("Right", "male, age = 30"), ("Up", "male, age = 31"), ("Right", "male,"):
        the_map(tab).press(f"Arrow{key}")
        assert f"at sex = {place}" in tab.inner_text("#place")


def test_on_one_column_height_is_no_distance(visit):
    random = np.random.default_rng(0)
    table = {"hours": random.normal(50, 9, 80).round(1), "y": random.choice(["no", "yes"], 80)}
    model = TableModel("y", model="plain", k=7, weights="distance").fit(table)
    tab = visit(report(model))
    hours, said = np.transpose(
        tab.evaluate("[...map.values].map((v, i) => [map.middleOf(i)[0], v])")
    )
    assert (model.classes_[said.astype(int)] == model.predict({"hours": hours})).all()
    assert point_at(tab, 44, 0.9) == point_at(tab, 44, 0)


def test_the_colour_scale_covers_the_map_of_a_target_that_is_nearly_always_0(visit):
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 400))
    claims = np.append([3000, 5000, 9000, 40_000], np.zeros(396))
    tab = visit(page_of({"a": a, "b": b, "y": claims}, k=10, task="number"))
    low, high = tab.inner_text("#scale").split("\n")
    assert (low, high[0]) == ("0", "≥")
    top = np.quantile(tab.evaluate("[...map.values]"), 0.99)
    assert 300 < top <= float(high[2:].replace(",", "")) < 40_000


def test_tiny_and_huge_ticks_are_whole_numbers_in_few_characters(visit):
    a, b = np.random.default_rng(0).uniform(1, 9, (2, 60))
    tab = visit(page_of({"a": a * 1e-5, "b": b * 1e12, "y": np.where(a > b, "p", "q")}))
    ticks = the_map(tab).locator("text:not(.title)").all_text_contents()
    assert {"4e-5", "4e12"} <= set(ticks)
    assert max(map(len, ticks)) <= 7


def test_long_names_are_told_apart_and_leave_the_figures_in_view(visit):
    random, stem = np.random.default_rng(0), "average_monthly_spend_over_the_last_twelve_months_"
    labels = [f"Complaint about the delivery of a parcel: {end}" for end in "vwxyz"]
    table = {stem + end: random.normal(np.arange(100) % 5 * 3) for end in "ab"}
    tab = visit(page_of(table | {"y": labels * 20}), phone=True)
    assert not overflows(tab)
    assert the_map(tab).locator("text.title:not(.tag)").all_text_contents() == list(table)
    assert tab.locator("#key .labelled").all_inner_texts() == labels
    for cut in "#map .tag", ".heat >> nth=0 >> thead th":
        assert sorted(text[-1] for text in tab.locator(cut).all_text_contents()) == list("vwxyz")
    recall = tab.get_by_role("region", name="Scores by class").locator("tbody td").nth(2)
    assert recall.bounding_box()["x"] + recall.bounding_box()["width"] < 360


def test_names_are_spelt_as_typed(visit):
    labels = ["Très bien\xa0!", "氏名\u3000年齢", "\u0647\u200c\u06af"]
    tab = visit(page_of({"x": np.random.default_rng(0).normal(size=60), "y": labels * 20}))
    assert tab.locator("#key .labelled").all_text_contents() == sorted(labels)
    tab = visit(page_of({"kind": labels * 20, "y": ["a", "b"] * 30}))
    assert "\\" not in tab.inner_text("main")


def test_a_finger_leaves_the_place_where_it_ends_unless_it_scrolls(visit, browser):
    if browser.browser_type.name != "chromium":
        pytest.skip("only Chromium's driver has a finger")
    tab = visit(report(TableModel("breed", model="plain").fit(dogs().rows)), phone=True)
    screen = tab.context.new_cdp_session(tab)

    def drag(*places):
        box = the_map(tab).bounding_box()
        spots = [{side: box[side] + at for side, at in spot(tab, *p).items()} for p in places]
        for kind, at in zip(["Start", "Move", "Move", "End"], [*zip(spots), ()], strict=True):
            screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": at})
        return tab.inner_text("#place")

    assert "height_cm = 36, weight_kg = 12" in drag((60, 12), (50, 12), (36, 12))
    assert "height_cm = 36, weight_kg = 12" in drag((60, 12), (60, 22), (60, 35))


def test_times_are_written_as_on_a_clock_and_their_map_is_not_the_model(visit):
    minutes, x = np.random.default_rng(0).integers(1440, size=(2, 90))
    times = [f"{minute // 60:02}:{minute % 60:02}" for minute in minutes]
    tab = visit(page_of({"at": times, "x": x, "y": np.where(minutes > 600, "late", "early")}))
    assert "at at = 13:30," in point_at(tab, 13.5 * 3600, 700)
    assert "12:00" in the_map(tab).text_content()
    assert "not the fitted one" in tab.inner_text(".about")


def test_places_are_drawn_with_north_up(visit):
    lat, lon = np.random.default_rng(0).normal([[50], [9]], 1, (2, 60))
    tab = visit(page_of({"lat": lat, "lon": lon, "y": np.where(lat > 50, "north", "south")}))
    assert the_map(tab).locator("text.title").all_text_contents() == ["lon", "lat"]
