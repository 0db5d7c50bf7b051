"""What a reader does with a model's page, for the tests in `reporting`."""

import json
import re


def slider(tab):
    return tab.get_by_role("slider", name="Neighbours (k)", exact=True)


def the_map(tab):
    return tab.get_by_role("img", name="Decision map", exact=True)


def pixels(tab):
    return the_map(tab).locator("canvas").evaluate("canvas => canvas.toDataURL()")


def spot(tab, x, y):
    """Where a place in the user's units is within the map."""
    where = "({frame}, [x, y]) => ({x: frame.x(x), y: frame.y(y)})"
    return the_map(tab).evaluate(where, [x, y])


def data_of(page):
    return json.loads(re.search(r"^const DATA = (.*);$", page.html, re.MULTILINE)[1])


def point_at(tab, x, y):
    """Move the mouse to a place, and return what the page says of it."""
    the_map(tab).hover(position=spot(tab, x, y))
    return tab.inner_text("#place")


def percents(text):
    return [int(whole) for whole in re.findall(r"(?<![<\d])(\d+)%", text)]


def overflows(tab):
    """Whether the page is wider than the screen."""
    return tab.evaluate("(({scrollWidth: a, clientWidth: b}) => a > b)(document.documentElement)")
