"""The manual's code for UMAP and scanpy. `.ci/run` installs them last, since they pin pandas."""

import re
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numba
import pytest

PAGE = (Path(__file__).parents[1] / "docs/embeddings.md").read_text("utf-8")


@pytest.mark.skipif(not (find_spec("umap") and find_spec("scanpy")), reason="needs UMAP and scanpy")
def test_umap_and_scanpy_take_our_graph(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, *others = re.findall(r"^```py(?:thon)?\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
    exec(first, names := {})
    with monkeypatch.context() as patch:  # compiling UMAP takes over a minute
        patch.setattr(numba.config, "DISABLE_JIT", True)
        patch.setenv("NUMBA_DISABLE_JIT", "1")
        umap = __import__("umap")
        __import__("scanpy")
    monkeypatch.setattr(umap, "UMAP", partial(umap.UMAP, n_epochs=20))
    exec("\n".join(others), names)
    y, search = names["y"], names["nearkin"].NearestNeighbors(n_neighbors=1)
    nearest = search.fit(names["picture"]).kneighbors(return_distance=False)[:, 0]
    rows, columns = names["cells"].obsp["connectivities"].nonzero()
    assert (y[nearest] == y).mean() > 0.95
    assert (y[rows] == y[columns]).mean() > 0.95
