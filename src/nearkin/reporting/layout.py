"""The few shapes that every terminal report is made of. Users' text only ever enters as `Text`."""

from collections.abc import Iterable, Sequence

from rich.console import Group, RenderableType
from rich.constrain import Constrain
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from nearkin.reporting.text import printable

Cell = str | Text

# Prose is easier to read when it is no wider than this, however wide the terminal.
PROSE_WIDTH = 96

# A column no wider than this is a name or a bar, and the wider ones wrap to make room for it.
_NEVER_WRAPPED = 28


def words(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def section(title: str, *parts: RenderableType | None, aside: str = "") -> Group:
    """A blank line, a heading, and its parts indented. An empty string is a blank line."""
    heading = Text.assemble(words(title, "bold"), words(f"  {aside}", "dim"))
    body = [_narrow(part) for part in parts if part is not None]
    return Group("", heading, Padding(Group(*body), (0, 0, 0, 2), expand=False))


def grid(
    rows: Iterable[Sequence[Cell]], header: Sequence[Cell] | None = None, *, align: str = "<"
) -> Table:
    """A table without rules. `align` has "<" or ">" for the first columns; the rest are ">"."""
    lines = [[cell if isinstance(cell, Text) else words(cell) for cell in row] for row in rows]
    table = Table(box=None, show_header=bool(header), header_style="dim", pad_edge=False)
    for place, name in enumerate(header or [""] * len(lines[0])):
        left = align[place : place + 1] == "<"
        table.add_column(
            name if isinstance(name, Text) else words(name),
            justify="left" if left else "right",
            overflow="fold",
            no_wrap=not left or max(row[place].cell_len for row in lines) <= _NEVER_WRAPPED,
            max_width=PROSE_WIDTH - 16,
        )
    for row in lines:
        table.add_row(*row)
    return table


def _narrow(part: RenderableType) -> RenderableType:
    return Constrain(words(part), PROSE_WIDTH) if isinstance(part, str) else part
