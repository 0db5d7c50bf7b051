"""A finished page, and how a template becomes one."""

import html
import os
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import jinja2

from nearkin import __version__
from nearkin.errors import option
from nearkin.reporting import palette, text
from nearkin.reporting.text import abridged, figure, percent, short
from nearkin.storage.writing import replacing
from nearkin.tables.names import counted

LONGEST_NAME = 80
"""A label or a column's name is cut here, so that no cell can swell the page."""
TIGHT_NAME = 20
"""And here, where it has to fit on a map or beside a matrix."""


@dataclass(frozen=True)
class Page:
    """One self-contained HTML document. As the value of a notebook cell, it shows itself.

    Parameters
    ----------
    html : str
        The document's text.

    Examples
    --------
    >>> import nearkin.demos
    >>> model = nearkin.TableModel("size", k=5).fit(nearkin.demos.tshirts().rows)
    >>> nearkin.report(model).html[:15].lower()
    '<!doctype html>'
    """

    html: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file, whole or not at all."""
        with replacing(path) as stream:
            stream.write(self.html.encode())

    def _repr_html_(self) -> str:
        # A frame keeps the page's style and names apart from the notebook's, and from its twins'.
        # It scrolls within itself, since Jupyter folds a taller output into a few lines.
        return (
            '<iframe title="nearkin report" style="width: 100%; height: 900px; border: 0" '
            f'srcdoc="{html.escape(self.html)}"></iframe>'
        )


def render(template: str, data: Any, **context: Any) -> Page:
    """Fill a template of `assets` with `context`. Its scripts get `data` as the constant `DATA`."""
    return Page(_templates().get_template(template).render(data=data, **context))


def name(label: object) -> str:
    """A user's label or name as a page shows it."""
    return short(label, LONGEST_NAME)


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader(__package__, "assets")
    templates = jinja2.Environment(
        loader=loader,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.filters.update(
        percent=percent,
        decimals=text.decimals,
        short=short,
        abridged=abridged,
        figure=figure,
        name=name,
        counted=counted,
        thousands="{:,}".format,
    )
    # In the 14 pixels of a marker, whose middle is at (7, 7) and whose radius is 4.4.
    corners = (7 + shape * [4.4, -4.4] for shape in palette.SHAPES)
    outlines = [" ".join(f"{x:.1f},{y:.1f}" for x, y in shape) for shape in corners]
    templates.globals.update(
        asset=lambda file: loader.get_source(templates, file)[0],
        option=option,
        measures=text.MEASURES,
        models=text.MODELS,
        plain_scorers=text.PLAIN_SCORERS,
        probability_scores=text.PROBABILITY_SCORES,
        version=__version__,
        palette={
            "colours": palette.COLOURS,
            "looks": palette.LOOKS,
            "ramp": palette.RAMP,
            "shapes": [f"M{outline}Z" for outline in outlines],
        },
    )
    return templates
