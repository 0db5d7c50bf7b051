"""What `nearkin clusters` prints."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from nearkin.reporting import chart
from nearkin.reporting.cluster_summary import Cluster, ClusterSummary
from nearkin.reporting.layout import grid, section, words
from nearkin.reporting.text import abridged, listed, percent, short
from nearkin.tables.names import counted

COLUMN_LINES = 12  # --json has the rest.
NAME_WIDTH, CELL_WIDTH = 24, 18


def clusters_report(summary: ClusterSummary, width: int = 80) -> Group:
    return Group(*_sections(summary, width))


def _sections(summary: ClusterSummary, width: int) -> Iterator[RenderableType]:
    names = listed([short(name) for name in summary["features"]], 5)
    yield words(f"{summary['source'] or 'Table'}: {counted(summary['n_rows'], 'row')}", "bold")
    yield words(f"k-means on {names}; {'' if summary['scaled'] else 'not '}standardised", "dim")
    yield from _curves(summary, max(16, min(chart.WIDTH, width - 18)))

    k, described = summary["k"], len(summary["clusters"])
    yield section(
        "How many clusters",
        Text(f"k = {k}" if k else "No clear count", chart.ACCENT),
        summary["reason"],
        words(summary["note"], "dim"),
    )
    if described > 1:
        aside = "as asked; " * bool(summary["k_given"]) + "medians and commonest values"
        yield section(f"The {described} clusters", *_tables(summary, width), aside=aside)
    elif not summary["k_given"]:
        yield words("  To split the rows all the same, give a count with --k N.", "dim")


def _curves(summary: ClusterSummary, width: int) -> Iterator[Group]:
    curves, elbow, best = summary["curves"], summary["elbow"], summary["silhouette"]
    left = [100 * inertia / curves["inertia"][0] for inertia in curves["inertia"]]
    yield section(
        "Sum of squares within clusters",
        chart.curve(curves["ks"], left, chosen=elbow, unit="%", width=width),
        aside=f"elbow at {elbow}" if elbow else "no clear elbow",
    )
    scores = {
        k: s for k, s in zip(curves["ks"], curves["silhouette"], strict=True) if s is not None
    }
    if len(scores) > 1:
        error = max(error or 0 for error in curves["silhouette_error"])
        sample = f"; on a sample, standard error up to {error:.1g}" * summary["sampled"]
        picture = chart.curve([*scores], [*scores.values()], chosen=best, width=width)
        yield section("Mean silhouette", picture, aside=f"highest at {best}{sample}")


def _tables(summary: ClusterSummary, width: int) -> Iterator[RenderableType]:
    """A column for each cluster, in as many tables as the width needs."""
    names = list(summary["clusters"][0]["shown"])
    shown = names[:COLUMN_LINES]
    titles = ["cluster", "rows", "share", "silhouette", *abridged(shown, NAME_WIDTH)]
    columns = [_cells(cluster, shown, summary["n_rows"]) for cluster in summary["clusters"]]
    widest = max(len(cell) for column in columns for cell in column)
    fitting = max(1, (width - 2 - max(map(len, titles))) // (widest + 2))
    for start in range(0, len(columns), fitting):
        header, *rows = zip(titles, *columns[start : start + fitting], strict=True)
        yield Group(*[""] * bool(start), grid(rows, header))
    if more := len(names) - len(shown):
        yield words(f"{counted(more, 'column')} that differ less: see --json.", "dim")


def _cells(cluster: Cluster, names: list[str], n_rows: int) -> list[str]:
    return [
        str(cluster["cluster"]),
        f"{cluster['n_rows']:,}",
        percent(cluster["n_rows"] / n_rows),
        f"{cluster['silhouette']:.2f}",
        *(short(cluster["shown"][name], CELL_WIDTH) for name in names),
    ]
