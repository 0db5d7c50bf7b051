"""Texts as hashed character grams and words (the hashing trick), in any script.

There is no vocabulary, and no step of Python for a word: many texts are one array of code points.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

SPACE = 32
# Scripts from here on (Chinese, Japanese, Korean) have a syllable or a word in each character.
FIRST_IDEOGRAPH = 0x2E80
# Texts are worked on this many characters at a time, so that the scratch arrays stay in the cache.
PIECE = 1 << 17

_ODD = np.uint64(0x9E3779B97F4A7C15)


class Terms(NamedTuple):
    """Each occurrence of a term: the number of its text, and its hash."""

    texts: np.ndarray
    hashes: np.ndarray


class Piece:
    """Some texts as one array of code points, with a space for all that is no part of a word."""

    def __init__(self, texts: Sequence[str]) -> None:
        folded = [text.casefold() for text in texts]
        joined = " ".join(["", *folded, " "]).encode("utf-32-le", "replace")
        points = np.frombuffer(joined, np.uint32)
        in_words = np.zeros(points.max() + 1, bool)
        present = np.flatnonzero(np.bincount(points))
        in_words[present] = [_is_in_words(chr(point)) for point in present]
        self.points = np.where(in_words[points], points, SPACE).astype(np.uint64)
        self.owners = np.arange(len(texts)).repeat([len(text) + 1 for text in folded])

    def grams(self, sizes: Sequence[int]) -> Terms:
        """Runs of 1 to 4 characters within a word and its two spaces; of ideographs, 1 and 2."""
        points = self.points
        at = np.flatnonzero(points >= (SPACE + 1 if sizes else FIRST_IDEOGRAPH))
        before, first, second, after = (points[at + step] for step in range(-1, 3))
        letters, goes_on = first < FIRST_IDEOGRAPH, second != SPACE
        pair = first * _ODD + second
        triple = (before * _ODD + first) * _ODD + second
        runs = [
            (first, ~letters | (1 in sizes)),
            (pair, np.where(letters, 2 in sizes, goes_on)),
            (before * _ODD + first, letters & (before == SPACE) & (2 in sizes)),
            (triple, letters & (3 in sizes)),
            (triple * _ODD + after, letters & goes_on & (4 in sizes)),
        ]
        owners = self.owners[at - 1]
        keys = np.concatenate([key[wanted] for key, wanted in runs])
        return Terms(np.concatenate([owners[wanted] for _, wanted in runs]), mixed(keys))

    def words(self) -> Terms:
        """The words, and each pair of neighbouring words."""
        inside = self.points != SPACE
        starts, stops = (np.flatnonzero(np.diff(inside)) + 1).reshape(-1, 2).T
        lengths = stops - starts
        firsts = lengths.cumsum() - lengths
        places = np.arange(lengths.sum()) - firsts.repeat(lengths)
        letters = mixed(self.points[inside] + (places.astype(np.uint64) << np.uint64(21)))
        hashes, owners = np.add.reduceat(letters, firsts), self.owners[starts - 1]
        paired = owners[:-1] == owners[1:]
        pairs = mixed(hashes[:-1] * _ODD + hashes[1:])[paired]
        return Terms(np.r_[owners, owners[1:][paired]], np.r_[hashes, pairs])


def pieces(texts: Sequence[str]) -> Iterator[tuple[slice, Piece]]:
    # Each text also costs a row of features, however short it is.
    ends = np.cumsum([len(text) + 64 for text in texts]) // PIECE
    starts = np.flatnonzero(np.diff(ends, prepend=-1)).tolist()
    for start, stop in zip(starts, [*starts[1:], len(texts)], strict=False):
        yield slice(start, stop), Piece(texts[start:stop])


def whole_hashes(texts: Sequence[str]) -> np.ndarray:
    """A 64-bit hash of each whole text, the same in every process."""
    digests = (blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<u8")


def mixed(keys: np.ndarray) -> np.ndarray:
    """Unsigned 64-bit keys with every bit stirred into every other: SplitMix64's last step."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def directions(hashes: np.ndarray, width: int) -> np.ndarray:
    """(hashes, width) a random direction for each hash. `width` is a multiple of 8."""
    words = mixed(hashes[:, None] + _ODD * np.arange(1, width // 8 + 1, dtype=np.uint64))
    return unit_rows(words.astype("<u8").view(np.uint8) - 127.5)


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Rows of length 1, or 0. Sums of small whole or half numbers are exact in any order."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return rows / np.where(lengths > 0, lengths, 1)[:, None]


def _is_in_words(char: str) -> bool:
    kind = unicodedata.category(char)
    return kind[0] in "LMN" or kind == "So"  # marks are the vowels of many scripts; So has emoji
