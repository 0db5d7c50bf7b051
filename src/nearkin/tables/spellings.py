"""Which spellings of a label are the same label."""

import re
import unicodedata
from collections.abc import Sequence

from nearkin.tables.cells import Levels
from nearkin.tables.numbers import is_missing, parse_number

TRUTH = dict.fromkeys(["true", "yes", "t", "y"], 1) | dict.fromkeys(["false", "no", "f", "n"], 0)

# In codes this short the case can be the meaning: grades a and A, genotypes Aa and AA.
_SHORT_CODE = 2


def merge_spellings(levels: Levels) -> tuple[Levels, list[tuple[str, str]]]:
    """Write `Yes`, `YES` and `yes.` the commonest way. Also gives the (old, new) pairs.

    `Y` and `true` are the same again, in a column that holds nothing but such answers.
    """
    keys = list(map(spelling_key, levels.texts))
    answers = {key.lower() for key in keys if not is_missing(key)}
    if answers <= TRUTH.keys() and any(len(key) > 1 for key in answers):  # lone letters are codes
        keys = [str(TRUTH.get(key.lower(), key)) for key in keys]
    if len(set(keys)) == len(keys):
        return levels, []
    commonest: dict[str, str] = {}
    for _, text, key in sorted(zip(-levels.counts(), levels.texts, keys, strict=True)):
        commonest.setdefault(key, text)
    texts = [commonest[key] for key in keys]
    changes = [(old, new) for old, new in zip(levels.texts, texts, strict=True) if old != new]
    return levels.renamed(texts), changes


def find_levels(texts: Sequence[str], known: Sequence[str]) -> list[int]:
    """Where each text stands among the known ones, or -1.

    An exact match comes first. Failing that, a looser one counts if it fits only one of them.
    """
    exact = {text: at for at, text in enumerate(known)}
    found = [exact.get(text, -1) for text in texts]
    for key in (spelling_key, _loose_key):
        if -1 not in found:
            break
        similar: dict[str | float, int] = {}
        for at, spelling in enumerate(map(key, known)):
            similar[spelling] = -1 if spelling in similar else at
        found = [
            at if at >= 0 else similar.get(key(text), -1)
            for text, at in zip(texts, found, strict=True)
        ]
    return found


def spelling_key(text: str) -> str:
    """What the spellings of one label share."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    if text[-1:] == "0" and (whole := re.fullmatch(r"(-?\d+)[.,]00?", text)):
        return whole[1]
    is_code = len(text) <= _SHORT_CODE and text.lower() != "no"
    return text if is_code else text.casefold().rstrip(".")


def _loose_key(text: str) -> str | float:
    """Also sets aside quotes, a final full stop, how a number is written, and yes for true."""
    text = spelling_key(text).casefold().strip("'\"").removesuffix(".")
    number = parse_number(text, ".") or parse_number(text, ",")
    return number[0] if number and not number[1] else TRUTH.get(text, text)
