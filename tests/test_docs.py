"""The code in the manual and the examples runs."""

import doctest
import inspect
import re
import runpy
from pathlib import Path

import pytest

import nearkin

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


@pytest.mark.parametrize("page", list(filter(python_blocks, PAGES)), ids=lambda page: page.name)
def test_the_code_of_a_page_runs(page):
    namespace = {"__name__": "__main__"}
    for number, block in enumerate(python_blocks(page), 1):
        exec(compile(block, f"{page.name}, block {number}", "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    assert [name for name in nearkin.__all__ if f"`{name}`" not in reference] == []


@pytest.mark.parametrize("name", nearkin.__all__)
def test_help_has_parameters_and_examples_that_run(name):
    public = getattr(nearkin, name)
    if inspect.isclass(public) and not issubclass(public, Exception):
        assert "Parameters\n---" in inspect.getdoc(public)
        assert "Examples\n---" in inspect.getdoc(public)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    for examples in doctest.DocTestFinder().find(public, name):
        assert runner.run(examples).failed == 0


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_runs(path, capfd):
    runpy.run_path(str(path), run_name="__main__")
    assert capfd.readouterr().out
