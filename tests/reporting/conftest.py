import os
import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    """The system's Chromium. Without one the test is skipped, unless a browser is required."""
    found = map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
    path = next(filter(None, found), None)
    if path is None:
        give_up = pytest.fail if os.environ.get("NEARKIN_REQUIRE_BROWSER") else pytest.skip
        give_up("there is no Chromium on PATH (on Debian: apt-get install chromium)")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a `Page` from a file. A script's error, or a request for anything else, is a failure."""
    tabs, faults = [], []

    def visit(page, **settings):
        path = tmp_path / f"page{len(tabs)}.html"
        page.save(path)
        tab = browser.new_page(offline=True, **settings)
        tabs.append(tab)
        tab.on("pageerror", faults.append)
        tab.on("console", lambda said: said.type == "error" and faults.append(said.text))
        tab.on("request", lambda asked: asked.url == path.as_uri() or faults.append(asked.url))
        tab.goto(path.as_uri())
        return tab

    yield visit
    for tab in tabs:
        tab.close()
    assert not faults
