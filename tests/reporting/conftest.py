"""The browser of the pages' tests: the system's Chromium, or with NEARKIN_BROWSER=firefox its
Firefox, which Playwright drives over WebDriver BiDi.
"""

import functools
import os
import re
import shutil

import pytest

BROWSER = os.environ.get("NEARKIN_BROWSER", "chromium")
PROGRAMS = {
    "chromium": ["chromium", "chromium-browser", "google-chrome"],
    "firefox": ["firefox-esr", "firefox"],
}
# Playwright turns Chromium's background networking off by itself.
OFFLINE_FIREFOX = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "color_scheme": "dark"}
LOCAL = re.compile(r"file:.*/page\.html$|data:|blob:")
SETTINGS = {"firefox": {"channel": "moz-firefox", "firefox_user_prefs": OFFLINE_FIREFOX}}
# Playwright holds the event loop, which other tests need. Firefox is run without those.
SCOPE = "session" if BROWSER == "firefox" else "module"


def pytest_itemcollected(item):
    if "browser" in item.fixturenames:
        item.add_marker("browser")


@pytest.fixture(scope=SCOPE)
def browser():
    """Without a browser the test is skipped, unless one is required."""
    path = next(filter(None, map(shutil.which, PROGRAMS[BROWSER])), None)
    if path is None:
        give_up = pytest.fail if os.environ.get("NEARKIN_REQUIRE_BROWSER") else pytest.skip
        give_up(f"there is no {BROWSER} (on Debian: apt-get install {PROGRAMS[BROWSER][0]})")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright[BROWSER].launch(executable_path=path, **SETTINGS.get(BROWSER, {}))


@pytest.fixture(scope=SCOPE)
def tabs(browser):
    """A tab for each kind of screen, since opening one takes longer than most tests."""

    @functools.cache
    def tab_for(phone):
        faults = []
        tab = browser.new_page(offline=True, **(PHONE if phone else {}))
        tab.set_default_timeout(10_000)
        tab.on("pageerror", lambda error: faults.append(error))
        tab.on("console", lambda said: said.type == "error" and faults.append(said.text))
        tab.on("request", lambda asked: LOCAL.match(asked.url) or faults.append(asked.url))
        return tab, faults

    return tab_for


@pytest.fixture
def visit(tabs, tmp_path):
    """Open a `Page` from a file. A script's error, or a request for anything else, is a failure."""
    watched = []

    def visit(page, phone=False):
        tab, faults = tabs(phone)
        faults.clear()
        watched.append(faults)
        page.save(tmp_path / "page.html")
        tab.goto((tmp_path / "page.html").as_uri())
        return tab

    yield visit
    assert not any(watched)
