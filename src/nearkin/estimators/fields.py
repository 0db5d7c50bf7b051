"""What a model file holds of an estimator: its parameters, its rows, and what fitting decided."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted


class Storable(BaseEstimator):
    """An estimator for the storage codec. Loading chooses and infers nothing again."""

    _fitted: ClassVar[tuple[str, ...]] = ("feature_names_in_",)
    """The attributes that a class adds to those of its bases. A file names them without their
    outer underscores, so those names are part of the format."""

    def to_fields(self) -> dict[str, Any]:
        check_is_fitted(self)
        params = self.get_params(deep=False)
        for name in {"cv", "scoring"} & params.keys():
            params[name] = _plain_or_described(params[name])
        held = vars(self)
        fitted = {name: held[at] for name, at in self._attributes().items() if at in held}
        return {"params": params, **self._contents(), **fitted}

    @classmethod
    def from_fields(cls, params: dict[str, Any], **fields: Any) -> Self:
        self = cls(**params)
        fitted = {at: fields.pop(name) for name, at in cls._attributes().items() if name in fields}
        self._restore(fitted, **fields)
        return self

    def _contents(self) -> dict[str, Any]:
        """The fields that hold the training rows, unless a fitted attribute does."""
        return {}

    def _restore(self, fitted: dict[str, Any], /, *_: Any, **contents: Any) -> None:
        """Take on the `fitted` attributes and the `_contents`."""
        self.__dict__.update(fitted)

    @classmethod
    def _attributes(cls) -> dict[str, str]:
        declared = (vars(base).get("_fitted", ()) for base in reversed(cls.__mro__))
        return {at.strip("_"): at for attributes in declared for at in attributes}


def _plain_or_described(value: Any) -> Any:
    """A splitter or a scorer that is code becomes its name: only another fit would need it."""
    if isinstance(value, str | int | np.integer | None):
        return value
    items = list(value.values()) if isinstance(value, dict) else value
    names = isinstance(items, list | tuple) and all(isinstance(name, str) for name in items)
    return value if names else f"<{type(value).__name__}>"
