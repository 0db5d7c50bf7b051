"""Weka's ARFF: declarations of the columns, then delimited text."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from nearkin.errors import InputError
from nearkin.tables.cells import Style
from nearkin.tables.io.dialects import Dialect
from nearkin.tables.io.layout import Layout
from nearkin.tables.io.options import Options
from nearkin.tables.io.sources import open_text
from nearkin.tables.io.splitting import read_lines, split
from nearkin.tables.io.tidying import tidy
from nearkin.tables.limits import MAX_COLUMNS, check_limit
from nearkin.tables.names import distinct_names
from nearkin.tables.table import Table

_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))\s*(\{?)""", re.IGNORECASE)


def read(path: Path, options: Options, notices: list[str]) -> Iterator[Table]:
    with open_text(path, options.encoding, notices) as text:
        attributes = []
        for number, line in enumerate(read_lines(text), 1):  # noqa: B007
            if line.strip().lower().startswith("@data"):
                break
            if match := _ATTRIBUTE.match(line.strip()):
                attributes.append(match.groups(""))
                check_limit(len(attributes), MAX_COLUMNS, "columns")
        else:
            raise InputError("it starts as ARFF, but has no @data line")
        if not attributes:
            raise InputError("it starts as ARFF, but has no @attribute lines")
        data_start = text.tell()
        sample = re.sub(r"(?m)^\s*%.*", "", text.read(20_000))
        if sample.lstrip().startswith("{"):
            raise InputError("it is sparse ARFF. Save it with every value, or as CSV")
        text.seek(data_start)

        names = distinct_names(["".join(spellings) for *spellings, _ in attributes])
        nominal = [name for name, (*_, brace) in zip(names, attributes, strict=True) if brace]
        layout = Layout(names, True, number + 1, len(names), "line", comment="%")
        quote = '"' if '"' in sample and "'" not in sample else "'"
        dialect = Dialect("\t" if "\t" in sample and "," not in sample else ",", quote, "\\")
        pieces = split(text, dialect, layout, options.whole)
        for table in tidy(pieces, layout, Style(".", options.day_first), notices, options.whole):
            declared = {name: replace(table.column(name), is_category=True) for name in nominal}
            yield replace(table, columns=table.columns | declared)
