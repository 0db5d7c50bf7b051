"""Text, names and categories of many values, in a fixed number of features.

A value's features are a random projection of the TF-IDF of its character grams, so that a misspelt
name lies near the right one, plus a direction of its own, so that no two values are ever one.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, vstack

from nearkin.storage.fields import require, stored
from nearkin.tables.cells import Levels
from nearkin.tables.columns.base import TOKENS, ColumnPlan, Planned, Tokens, one_token_each
from nearkin.tables.columns.candidate import MIN_ID_ROWS, Candidate
from nearkin.tables.columns.category import MAX_WIDTH
from nearkin.tables.features import Role
from nearkin.tables.grams import Terms, directions, pieces, unit_rows, whole_hashes
from nearkin.tables.names import listed
from nearkin.tables.numbers import FEW_LEVELS, is_missing
from nearkin.tables.spellings import spelling_key
from nearkin.tables.table import Table

# The cosine of two unrelated values errs by 1/√width. That must not hide a name with a slip in it
# among thousands of others, whereas codes only have to be apart.
CODE_WIDTH, NAME_WIDTH, TEXT_WIDTH = 32, 64, 128
# The share of a text's squared length that is its own direction.
OWN_SHARE = 0.1
# How common each term is, is counted in this many texts and kept in at most this many bytes.
COUNTED_TEXTS, MOST_BUCKETS = 20_000, 1 << 18
# In texts this long on average, words say enough, and grams would take five times the memory.
LONG_TEXT = 50
# Short grams survive a typing slip, and longer ones tell what a text is about.
SPELLING, STEMS = (1, 2, 3), (3, 4)


@stored("text column")
@dataclass(frozen=True, eq=False)
class Text(ColumnPlan):
    """Its values are texts, with "" for a missing one."""

    size: int = CODE_WIDTH
    idf: np.ndarray | None = None
    """8 times the inverse document frequency in each bucket of hashes. Codes have none."""
    seen: np.ndarray | None = None
    """The ascending hashes of a category's values. Free text has none: most are new."""
    is_long: bool = False

    @classmethod
    def fit(cls, candidate: Candidate) -> Planned | None:
        levels, counts = candidate.levels, candidate.counts
        # This share of new rows will have a new value (Good and Turing).
        is_free = (
            np.count_nonzero(counts == 1) > counts.sum() / 2 and not candidate.options.category
        )
        few = len(counts) <= FEW_LEVELS and len(counts) < counts.sum()
        if len(levels.texts) <= MAX_WIDTH and (few or not is_free or len(counts) < MIN_ID_ROWS):
            return None
        keys = list(map(_key, levels.texts))
        hashes, values = whole_hashes(keys), levels.per_row(levels.texts, object)
        if is_free:
            plan = cls(candidate.name, "text", f"text, of {len(counts):,} different values")
        else:
            ranked = [text for _, text in sorted(zip(-levels.counts(), levels.texts, strict=True))]
            words = f"category of {len(ranked):,}: {listed(ranked, 3)}"
            plan = cls(candidate.name, "category", words, seen=np.sort(hashes))
        if candidate.has_id_name or candidate.are_codes:
            return plan, values
        counted = [keys[at] for at in hashes.argsort()[:COUNTED_TEXTS]]
        size = TEXT_WIDTH if is_free or len(keys) > 1000 else NAME_WIDTH
        is_long = sum(map(len, counted)) > LONG_TEXT * len(counted)
        idf = _idf(counted, STEMS if is_long else SPELLING + STEMS[1:])
        return replace(plan, size=size, idf=idf, is_long=is_long), values

    def check(self) -> None:
        super().check()
        require(
            texts=self.size in (CODE_WIDTH, NAME_WIDTH, TEXT_WIDTH)
            and (self.idf is None or (self.idf.ndim == 1 and self.idf.size > 0))
        )

    @property
    def roles(self) -> list[Role]:
        return [Role.HASHED] * self.size

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}#{at}" for at in range(self.size)]

    def _read(self, table: Table) -> np.ndarray:
        levels = table.column(self.name).levels
        return levels.per_row(levels.texts, object)

    def blanks(self, values: np.ndarray) -> np.ndarray:
        return (values == "") | (values == "?")

    def unseen(self, table: Table) -> np.ndarray:
        if self.seen is None:
            return np.zeros(len(table), bool)
        levels = Levels.of(self.read(table).tolist())
        new = ~np.isin(whole_hashes(list(map(_key, levels.texts))), self.seen)
        return (new & [not is_missing(text) for text in levels.texts])[levels.codes]

    def having_seen(self, table: Table) -> "Text":
        """The plan once the table's values are known too."""
        if self.seen is None or not self.unseen(table).any():
            return self
        return replace(self, seen=np.union1d(self.seen, self._hashes(table)))

    def of_only(self, table: Table) -> "Text":
        """The plan once only the table's values are known. It then names none."""
        if self.seen is None:
            return self
        seen = np.unique(self._hashes(table))
        return replace(self, seen=seen, description=f"category of {len(seen):,}")

    def _hashes(self, table: Table) -> np.ndarray:
        return whole_hashes(_keys(self.read(table)).texts)

    def write(self, values: np.ndarray, out: np.ndarray) -> None:
        keys, codes = _keys(values)
        rows = directions(whole_hashes(keys), self.size)
        for part, piece in pieces(keys) if self.idf is not None else ():
            texts, hashes = terms = piece.grams(STEMS if self.is_long else SPELLING)
            places = texts * self.size + (hashes >> np.uint64(40)).astype(np.intp) % self.size
            weights = self._weights(terms).astype(float)
            if not self.is_long:  # a slip makes rare grams, which must not outweigh the rest
                weights = (4 * np.sqrt(weights)).round()
            signed = np.where(hashes >> np.uint64(63), -weights, weights)
            sums = np.bincount(places, signed, rows[part].size).reshape(-1, self.size)
            share = np.where(sums.any(axis=1, keepdims=True), OWN_SHARE, 1)
            rows[part] = np.sqrt(1 - share) * unit_rows(sums) + np.sqrt(share) * rows[part]
        np.take(rows, codes, axis=0, out=out, mode="clip")

    def tokens(self, values: np.ndarray) -> Tokens:
        keys, codes = _keys(values)
        tokens = one_token_each(whole_hashes(keys))
        if self.idf is not None and keys:
            sizes = () if self.is_long else STEMS
            parts = [
                self._tf_idf(piece.grams(sizes), part) + self._tf_idf(piece.words(), part)
                for part, piece in pieces(keys)
            ]
            tokens = (tokens + vstack(parts)) / np.float32(3**0.5)
        return Tokens(tokens, codes)

    def unwrite(self, encoded: np.ndarray) -> np.ndarray:
        return np.full(len(encoded), None)

    def _weights(self, terms: Terms) -> np.ndarray:
        assert self.idf is not None
        return self.idf[terms.hashes.astype(np.uint32) % len(self.idf)]

    def _tf_idf(self, terms: Terms, part: slice) -> csr_array:
        """(texts, TOKENS) rows of length 1, in which a term counts once however often it comes."""
        places = terms.texts * TOKENS + (terms.hashes % np.uint64(TOKENS)).astype(np.intp)
        texts, tokens = np.divmod(_distinct(places), TOKENS)
        weights = self._weights(Terms(texts, tokens)).astype(float)
        n = part.stop - part.start
        weights /= np.sqrt(np.bincount(texts, weights**2, n))[texts]
        starts = texts.searchsorted(np.arange(n + 1)).astype(np.int32)
        return csr_array((weights.astype(np.float32), tokens.astype(np.int32), starts), (n, TOKENS))


def _key(text: str) -> str:
    return "" if text == "?" else spelling_key(text)


def _keys(values: np.ndarray) -> Levels:
    levels = Levels.of(values.tolist())
    return Levels(list(map(_key, levels.texts)), levels.codes)


def _idf(texts: list[str], sizes: tuple[int, ...]) -> np.ndarray:
    size = min(MOST_BUCKETS, 1 << (4 * sum(map(len, texts))).bit_length())
    counts = np.zeros(size)
    for _, piece in pieces(texts):
        for owners, hashes in (piece.grams(sizes), piece.words()):
            places = _distinct(owners * size + hashes.astype(np.uint32) % size)
            counts += np.bincount(places % size, minlength=size)
    n = len(texts)
    return (8 * np.log((n + 1) / (counts.clip(1, n) + 1)) + 4).round().astype(np.uint8)


def _distinct(numbers: np.ndarray) -> np.ndarray:
    numbers = np.sort(numbers)  # several times quicker than `unique`, which hashes
    return numbers[np.diff(numbers, prepend=-1) > 0]
