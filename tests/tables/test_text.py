import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist

from nearkin import TableEncoder
from nearkin.model.clustering import TableClusters
from nearkin.tables import as_table, grams

LATIN, CYRILLIC, HINDI = (
    "abcdefghijklmnopqrstuvwxyz",
    "абвгдежзиклмнопрстуфхцчшэюя",
    "कखगचजतदनपबमरलसािीुे",
)
CHINESE = "".join(map(chr, range(0x4E00, 0x4F00)))


def names(letters, count, words=2):
    random = np.random.default_rng(0)
    word = lambda: "".join(random.choice(list(letters), random.integers(5, 9)))  # noqa: E731
    return [" ".join(word() for _ in range(words)) for _ in range(count)]


@pytest.mark.parametrize(
    ("letters", "words"), [(LATIN, 2), (CYRILLIC, 2), (HINDI, 2), (CHINESE, 1)]
)
def test_a_name_with_a_slip_is_nearest_to_its_own(letters, words):
    right = names(letters, 2000, words)
    slips = [name[: at % 5] + letters[at % 7] + name[at % 5 + 1 :] for at, name in enumerate(right)]
    encoder = TableEncoder()
    X = encoder.fit_transform({"name": right})
    nearest = cdist(encoder.transform({"name": slips[:200]}), X).argmin(axis=1)
    assert np.mean(nearest == np.arange(200)) >= 0.98


def test_terms_are_those_of_a_naive_reading():
    texts = ["Dog bites man", "", "man, bites DOG!", "a", "東京 大学", "dog"]
    piece = grams.Piece(texts)

    def naive(text):
        words = text.lower().replace(",", "").replace("!", "").split()
        runs = [
            padded[at : at + size]
            for word in words
            for padded, sizes in [(f" {word} ", (1, 2, 3, 4)) if word.isascii() else (word, (1, 2))]
            for size in sizes
            for at in range(len(padded) - size + 1)
        ]
        return set(runs) - {" "}, {*words, *zip(words, words[1:], strict=False)}  # noqa: RUF007

    for kind, terms in enumerate([piece.grams((1, 2, 3, 4)), piece.words()]):
        ours = [set(terms.hashes[terms.texts == at]) for at in range(len(texts))]
        theirs = [naive(text)[kind] for text in texts]
        assert [len(a & b) for a in ours for b in ours] == [
            len(a & b) for a in theirs for b in theirs
        ]


@pytest.mark.parametrize(
    "spell", ["shop {}".format, "{:05}".format, lambda at: f"{at:b}".replace("0", "ab ")]
)
def test_thousands_of_values_stay_apart_in_a_bounded_width(spell):
    values = [spell(at) for at in range(2000)]
    encoder = TableEncoder().fit({"shop": values * 3})
    X = encoder.transform({"shop": [*values, spell(5000)]})
    assert encoder.columns_[0].kind == "category"
    assert X.shape[1] <= 128
    assert pdist(X).min() > 0.25
    assert encoder.unseen({"shop": [values[7], spell(5000), ""]}).ravel().tolist() == [0, 1, 0]


def test_a_row_is_encoded_alike_in_any_batch_and_order(monkeypatch):
    texts = [*names(LATIN, 80, 6), "", "!!!", "\ud800", "😀"]
    X = TableEncoder().fit_transform({"t": texts})
    monkeypatch.setattr(grams, "PIECE", 500)
    encoder = TableEncoder().fit({"t": texts[::-1]})
    assert_array_equal(encoder.transform({"t": texts}), X)
    assert_array_equal([encoder.transform({"t": [text]})[0] for text in texts], X)
    assert_allclose(np.linalg.norm(X, axis=1), 1, atol=0.15)
    assert_array_equal(encoder.transform({"t": [texts[0].upper()]})[0], X[0])
    assert not encoder.unseen({"t": ["anything else"]}).any()


@pytest.mark.parametrize(
    ("spell", "kind"),
    [
        (lambda at, name: f"C-{at * 7:04}", "id"),
        (lambda at, name: f"Customer {at}", "id"),
        (lambda at, name: name.encode().hex(), "id"),
        (lambda at, name: name, "text"),
        (lambda at, name: f"{name}{at}@example.org", "text"),
    ],
)
def test_ids_are_told_from_names(spell, kind):
    cells = [spell(*pair) for pair in enumerate(names(LATIN, 40, 1))]
    assert TableEncoder().fit({"x": cells, "y": np.arange(40) / 2}).columns_[0].kind == kind


def test_clusters_of_texts_are_described_by_their_words():
    topics = ["organic chemistry"] * 30 + ["roman law"] * 30
    titles = [f"{topic} {word}" for topic, word in zip(topics, names(LATIN, 60, 1), strict=True)]
    found = TableClusters(as_table({"title": titles}), k=2)
    (plan,) = found.telling_columns(2)
    first = np.flatnonzero(found.sweep.labels_for[2] == found.sweep.labels_for[2][0])
    assert first.tolist() == list(range(30))
    assert found.typical(plan, first).text.startswith("often chemistry, organic")
