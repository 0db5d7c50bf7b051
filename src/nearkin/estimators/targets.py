"""The two kinds of target, classes and numbers: how each is encoded for the vote, and decoded.

*Encoded* targets are a (rows, targets) array. A number stands for itself, and a class for its
column in the vote, where the classes of several targets stand side by side. A codec holds no rows,
so it is cheap to save and to send to a shard.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nearkin.errors import InputError
from nearkin.estimators.checks import read_labels, read_numbers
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

    @property
    def firsts(self) -> NDArray[np.int64]:
        """The first column of each target."""
        return np.cumsum([0, *map(len, self.classes[:-1])])

    def encode(self, y: ArrayLike, n_rows: int | None = None) -> NDArray[np.int64]:
        """A label that is none of the classes becomes `UNSEEN`."""
        found, encoded = read_labels(y, n_rows)
        _check_targets(len(found), self.n_targets)
        for target, (classes, first) in enumerate(zip(self.classes, self.firsts, strict=True)):
            column_of = {label: first + i for i, label in enumerate(classes.tolist())}
            columns = np.array([column_of.get(label, UNSEEN) for label in found[target].tolist()])
            if (columns == UNSEEN).all():
                raise InputError(f"None of the labels {found[target]} is a class of {classes}.")
            encoded[:, target] = columns[encoded[:, target]]
        return encoded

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

    def for_vote(self, encoded: NDArray, weights: NDArray | None = None) -> EncodedTargets:
        return EncodedTargets.of_classes(encoded - self.firsts, [*map(len, self.classes)], weights)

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

    def decode(self, encoded: NDArray) -> NDArray:
        return encoded[:, 0] if self.flat else encoded

    def weigh(self, encoded: NDArray, sample_weight: NDArray | None = None) -> NDArray | None:
        return sample_weight

    def for_vote(self, encoded: NDArray, weights: NDArray | None = None) -> EncodedTargets:
        return EncodedTargets.of_numbers(encoded, weights)

    @staticmethod
    def decide(tally: Tally) -> NDArray:
        return tally.means

    def holds(self, encoded: NDArray) -> bool:
        return encoded.shape[1:] == (self.n_targets,) and bool(np.isfinite(encoded).all())


Codec = ClassCodec | NumberCodec


def _check_targets(found: int, expected: int) -> None:
    if found != expected:
        raise InputError(f"y has {found} targets, but the model has {expected}.")
