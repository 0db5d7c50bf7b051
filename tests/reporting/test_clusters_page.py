import re

import numpy as np
import pytest
from reader import overflows

from nearkin.demos import blobs
from nearkin.model.clustering import TableClusters
from nearkin.reporting.page.clusters import clusters_page
from nearkin.tables import as_table


def page_of(table, **options):
    return clusters_page(TableClusters(as_table(table), **options))


def slider(tab):
    return tab.get_by_role("slider", name="Number of clusters")


def test_the_slider_moves_the_pictures_and_the_table(visit):
    tab = visit(page_of(blobs().rows, scale=False))
    assert (tab.inner_text("h1"), slider(tab).input_value()) == ("4 clusters", "4")
    assert "not the k of kNN" in tab.inner_text("header")
    assert "elbow at 4" in tab.text_content("#elbow")
    assert "highest at 4" in tab.text_content("#silhouette")
    seen = set()
    for k in 4, 1, 2, 10:
        slider(tab).fill(str(k))
        assert tab.locator("#blades polygon").count() == k * (k > 1)
        sizes = tab.locator("[data-count]:visible tbody tr").first.locator("td").all_inner_texts()
        assert (len(sizes), sum(int(size.replace(",", "")) for size in sizes)) == (k, 1000)
        seen.add(tab.evaluate("document.querySelector('#scatter canvas').toDataURL()"))
    assert len(seen) == 4


@pytest.mark.parametrize(
    "table",
    [
        {"x": [1.5, 4.0, 9.5] * 10},
        {"x": ["a", "b"] * 10},
        {"x": [0.5, 1, 10, 11]},
        dict(zip("abcd", np.random.default_rng(0).random((4, 200)), strict=True)),
    ],
    ids=["three points", "two values", "four rows", "noise"],
)
def test_odd_tables_draw_at_every_count(visit, table):
    tab = visit(page_of(table))
    for end in "End", "Home":
        slider(tab).press(end)
        assert not re.search(r"NaN|\bnan\b|undefined|Infinity", tab.inner_html("main"))


def test_names_stay_text_and_left_out_columns_stay_out_on_a_phone(visit):
    name, cell = "</script><img src=x onerror='window.ran = 1'>", "<b id=bold>" + "x" * 200
    table = {
        name: np.random.default_rng(0).normal(np.arange(90) % 3 * 20),
        "kind": [cell, "b", "c"] * 30,
        "id": [f"SECRET-{row}" for row in range(90)],
    }
    page = page_of(table)
    tab = visit(page, phone=True)
    assert "SECRET" not in page.html
    assert [tab.locator(tag).count() for tag in ("script", "img", "#bold")] == [1, 0, 0]
    assert name in tab.inner_text("[data-count]:visible")
    assert not overflows(tab)


@pytest.mark.parametrize(("n_columns", "listed", "rest"), [(31, 31, None), (45, 40, "5 columns")])
def test_every_column_is_listed_or_counted(visit, n_columns, listed, rest):
    random = np.random.default_rng(0)
    tab = visit(page_of({f"x{j}": random.normal(np.arange(60) % 2 * 9) for j in range(n_columns)}))
    assert tab.locator("[data-count]:visible tbody bdi", has_text="x").count() == listed
    assert re.findall(r"And (.*) in which", tab.inner_text("main")) == [rest] * bool(rest)


def test_a_count_that_was_asked_for_heads_the_page(visit):
    tab = visit(page_of(blobs().rows, k=5))
    assert (tab.inner_text("h1"), slider(tab).input_value()) == ("5 clusters, as asked", "5")
    assert "would choose is 4" in tab.inner_text(".verdict")


def test_random_people_are_drawn_as_one_group_and_not_as_two_sexes(visit):
    random = np.random.default_rng(0)
    people = {"age": random.integers(18, 80, 300), "income": random.normal(4e4, 9e3, 300)}
    tab = visit(page_of(people | {"sex": random.choice(["f", "m"], 300)}))
    assert (tab.inner_text("h1"), slider(tab).input_value()) == ("No clear count of clusters", "1")
    assert tab.locator("#blades polygon").count() == 0


def test_row_names_stay_in_view_when_a_wide_table_is_swiped(visit):
    tab = visit(page_of(blobs().rows, k=10), phone=True)
    table = tab.locator("[data-count]:visible")
    name = table.get_by_role("rowheader", name="silhouette")
    before = name.bounding_box()["x"]
    assert table.evaluate("table => { table.scrollLeft = 999; return table.scrollLeft }") > 100
    assert name.bounding_box()["x"] == pytest.approx(before, abs=1)
