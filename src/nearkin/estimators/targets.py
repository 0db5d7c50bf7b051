"""The two kinds of target, classes and numbers: how each is encoded for the vote, and decoded.

*Encoded* targets are a (rows, targets) array. A number stands for itself, and a class for its
column in the vote, where the classes of several targets stand side by side. A codec holds no rows,
so it is cheap to save and to send to a shard.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin.errors import InputError
from nearkin.estimators.checks import label_array, read_labels, read_numbers
from nearkin.estimators.weights import class_factors
from nearkin.storage.fields import stored
from nearkin.voting import UNSEEN, EncodedTargets, Tally


@stored("class_codec")
@dataclass(frozen=True, eq=False)
class ClassCodec:
    """The classes of one target or several, and what their votes weigh."""

    classes: list[NDArray]
    """The sorted labels of each target."""
    factors: NDArray[np.float64] | None = None
    """(columns,) what class weights and priors multiply a row of each class by."""

    default_scoring = "accuracy"

    @classmethod
    def learn(cls, y: ArrayLike, n_rows: int | None = None) -> tuple[Self, NDArray[np.int64]]:
        """The codec of y, and y encoded."""
        classes, codes = read_labels(y, n_rows)
        codec = cls(classes)
        return codec, codes + codec.firsts

    def weighted(
        self, encoded: NDArray, sample_weight: NDArray | None, class_weight: Any, class_prior: Any
    ) -> Self:
        """This codec, with the factors that a class weight and a prior come to on these rows."""
        if class_weight is None and class_prior is None:
            return replace(self, factors=None)
        targets = zip(
            self.classes,
            (encoded - self.firsts).T,
            self._for_each_target(class_weight, "class_weight"),
            self._for_each_target(class_prior, "class_prior"),
            strict=True,
        )
        factors = [class_factors(c, codes, sample_weight, *given) for c, codes, *given in targets]
        codec = replace(self, factors=np.concatenate(factors))
        if not np.any(codec.weigh(encoded, sample_weight)):
            raise InputError("Sample and class weights together give every row a weight of zero.")
        return codec

    @property
    def n_targets(self) -> int:
        return len(self.classes)

    @cached_property
    def firsts(self) -> NDArray[np.int64]:
        """The first column of each target."""
        return np.cumsum([0, *map(len, self.classes[:-1])])

    def encode(self, y: ArrayLike, n_rows: int | None = None) -> NDArray[np.int64]:
        """A label that is none of the classes becomes `UNSEEN`."""
        found, encoded = read_labels(y, n_rows)
        _check_targets(len(found), self.n_targets)
        for target, labels in enumerate(found):
            columns = self._columns_of(labels, target)
            if (columns == UNSEEN).all():
                raise InputError(
                    f"None of the labels {labels} is a class of {self.classes[target]}."
                )
            encoded[:, target] = columns[encoded[:, target]]
        return encoded

    def extended(
        self, encoded: NDArray, y: ArrayLike, n_rows: int
    ) -> tuple[Self, NDArray, NDArray]:
        """This codec, or one with y's new classes too; and under it, `encoded` and y."""
        found, codes = read_labels(y, n_rows)
        codec, encoded = self.with_classes(encoded, found)
        for target, labels in enumerate(found):
            codes[:, target] = codec._columns_of(labels, target)[codes[:, target]]
        return codec, encoded, codes

    def with_classes(self, encoded: NDArray, labels: Any) -> tuple[Self, NDArray]:
        """This codec or, if any of each target's labels is new, another; and `encoded` under it."""
        labels = [labels] if np.ndim(labels[0]) == 0 else labels
        _check_targets(len(labels), self.n_targets)
        pairs = list(zip(self.classes, map(label_array, labels), strict=True))
        if all(UNSEEN not in self._columns_of(new, at) for at, (_, new) in enumerate(pairs)):
            return self, encoded
        for old, new in pairs:
            if isinstance(old[0], str) != isinstance(new[0], str):
                raise InputError(f"The labels {new} are not of the same type as the classes {old}.")
        return self._recoded([read_labels(np.append(*pair))[0][0] for pair in pairs], encoded)

    def without(self, gone: NDArray, encoded: NDArray) -> tuple[Self, NDArray]:
        """As `with_classes`, less the classes of the rows `gone` that `encoded` has no more of."""
        width = sum(map(len, self.classes))
        had, has = (np.bincount(each.ravel(), minlength=width) > 0 for each in (gone, encoded))
        if (stays := has | ~had).all():
            return self, encoded
        pairs = zip(self.classes, np.split(stays, self.firsts[1:]), strict=True)
        return self._recoded([classes[own] for classes, own in pairs], encoded)

    def decode(self, encoded: NDArray) -> NDArray:
        if self.n_targets == 1:
            return self.classes[0].take(encoded[:, 0])
        return np.concatenate(self.classes).take(encoded)

    def weigh(self, encoded: NDArray, sample_weight: NDArray | None = None) -> NDArray | None:
        """What each row counts for, or None if all count alike."""
        if self.factors is None:
            return sample_weight
        known = self.factors[encoded.clip(min=0)]
        weights = np.where(encoded == UNSEEN, self.factors.mean(), known).prod(axis=1)
        return weights if sample_weight is None else weights * sample_weight

    def for_vote(
        self, encoded: NDArray, weights: NDArray | None = None, heaviest: float | None = None
    ) -> EncodedTargets:
        """`heaviest` is the greatest weight of the whole table, if these rows are only a part."""
        sizes = [*map(len, self.classes)]
        return EncodedTargets.of_classes(encoded - self.firsts, sizes, weights, heaviest)

    @staticmethod
    def decide(tally: Tally) -> NDArray:
        """The encoded predictions of a tally."""
        return tally.winners

    def split(self, shares: NDArray) -> Any:
        """(rows, columns) shares as they are or, with several targets, as an array for each."""
        if self.n_targets == 1:
            return shares
        return [shares[:, a:b] for a, b in pairwise([*self.firsts, None])]

    def holds(self, encoded: NDArray) -> bool:
        """Whether these could be encoded training targets. The kernels trust them."""
        if encoded.dtype != np.int64 or encoded.shape[1:] != (self.n_targets,):
            return False
        codes = encoded - self.firsts
        return bool(((codes >= 0) & (codes < [*map(len, self.classes)])).all())

    def check(self) -> None:
        factors, width = self.factors, sum(map(len, self.classes))
        if factors is not None and not (
            factors.shape == (width,) and 0 <= factors.min() <= factors.max() < np.inf
        ):
            raise ValueError("its class weights do not match its classes")

    def _columns_of(self, labels: NDArray, target: int) -> NDArray[np.int64]:
        return np.array([self._lookups[target].get(label, UNSEEN) for label in labels.tolist()])

    @cached_property
    def _lookups(self) -> list[dict[Any, int]]:
        """For each target, the column of each label."""
        pairs = zip(self.classes, self.firsts.tolist(), strict=True)
        return [dict(zip(classes.tolist(), count(first))) for classes, first in pairs]

    def _recoded(self, classes: list[NDArray], encoded: NDArray) -> tuple[Self, NDArray]:
        codec = type(self)(classes)
        columns = [codec._columns_of(old, target) for target, old in enumerate(self.classes)]
        return codec, np.concatenate(columns)[encoded]

    def _for_each_target(self, value: Any, name: str) -> list:
        if self.n_targets == 1 or not isinstance(value, list | tuple):
            return [value] * self.n_targets
        if len(value) != self.n_targets:
            raise InputError(f"{name} lists {len(value)} targets, but y has {self.n_targets}.")
        return list(value)


@stored("number_codec")
@dataclass(frozen=True)
class NumberCodec:
    """One numeric target or several. The methods are those of `ClassCodec`."""

    n_targets: int = 1
    flat: bool = True
    """Whether y had the shape (rows,), which predictions then have too."""

    default_scoring = "neg_mean_squared_error"

    @classmethod
    def learn(cls, y: ArrayLike, n_rows: int | None = None) -> tuple[Self, NDArray[np.float64]]:
        numbers = read_numbers(y, n_rows)
        encoded = numbers.reshape(len(numbers), -1)
        return cls(encoded.shape[1], numbers.ndim == 1), encoded

    def encode(self, y: ArrayLike, n_rows: int | None = None) -> NDArray[np.float64]:
        found, encoded = self.learn(y, n_rows)
        _check_targets(found.n_targets, self.n_targets)
        return encoded

    def extended(
        self, encoded: NDArray, y: ArrayLike, n_rows: int
    ) -> tuple[Self, NDArray, NDArray]:
        return self, encoded, self.encode(y, n_rows)

    def without(self, gone: NDArray, encoded: NDArray) -> tuple[Self, NDArray]:
        return self, encoded

    def decode(self, encoded: NDArray) -> NDArray:
        return encoded[:, 0] if self.flat else encoded

    def weigh(self, encoded: NDArray, sample_weight: NDArray | None = None) -> NDArray | None:
        return sample_weight

    def for_vote(
        self, encoded: NDArray, weights: NDArray | None = None, heaviest: float | None = None
    ) -> EncodedTargets:
        return EncodedTargets.of_numbers(encoded, weights, heaviest)

    @staticmethod
    def decide(tally: Tally) -> NDArray:
        return tally.means

    def holds(self, encoded: NDArray) -> bool:
        return encoded.shape[1:] == (self.n_targets,) and bool(np.isfinite(encoded).all())


Codec = ClassCodec | NumberCodec


def _check_targets(found: int, expected: int) -> None:
    if found != expected:
        raise InputError(f"y has {found} targets, but the model has {expected}.")
