"""A metric and weights to vote with, and the lists of them that some estimators choose among."""

from itertools import product
from typing import Any, NamedTuple

from nearkin.errors import InputError, option
from nearkin.search import Metric
from nearkin.storage.fields import stored
from nearkin.voting import LabelledIndex, Weighting

COSINE_TEMPERATURE = 0.07
"""The temperature with which embeddings are customarily evaluated."""


@stored("setting")
class Setting(NamedTuple):
    """One value for each of the estimator parameters of these names."""

    metric: Any
    p: Any
    metric_params: Any
    weights: Any = "uniform"
    temperature: Any = None

    def distance(self) -> Metric:
        if any(map(is_list, self[:3])):
            raise InputError(
                "metric, p and metric_params take one value each here. The CV and Bayesian "
                "estimators choose among lists."
            )
        return Metric.named(self.metric, self.p, self.metric_params)

    def weighting(self, ties: str) -> Weighting:
        weights = "uniform" if self.weights is None else self.weights
        weighting = Weighting(weights, 1.0 if self.temperature is None else self.temperature, ties)
        if self.metric == "inner_product" and weights in ("distance", "tapered"):
            raise InputError(
                f"{option('weights', weights)} needs distances of 0 or more, and those of "
                f"{self.metric} may be negative. Use uniform or exponential weights."
            )
        return weighting

    def scaled_to(self, index: LabelledIndex) -> "Setting":
        """This setting, with the default temperature for these rows if it needs one."""
        if self.weights != "exponential" or self.temperature is not None:
            return self
        cosine = self.metric == "cosine"
        return self._replace(temperature=COSINE_TEMPERATURE if cosine else index.typical_gap)


class Grid:
    """Every combination of an estimator's `metric`, `p`, `metric_params` and `weights`.

    Attributes
    ----------
    listed : dict
        The values of each parameter that was given as a list.
    families : list of list of Setting
        The settings, grouped by distance: one search serves a whole family.
    """

    def __init__(self, estimator: Any) -> None:
        given = {name: getattr(estimator, name) for name in Setting._fields[:4]}
        self.listed = {n: list(v) for n, v in given.items() if is_list(v)}
        for name, values in self.listed.items():
            if not values:
                raise InputError(f"{name} is an empty list: give at least one value.")
        metrics, ps, params, weights = (self.listed.get(n, [v]) for n, v in given.items())
        self.families = [
            [Setting(metric, p, extra, each, estimator.temperature) for each in weights]
            for metric, extra in product(metrics, params)
            for p in (ps if metric in ("minkowski", "p") else ps[:1])  # no other metric reads p
        ]
        for family in self.families:  # refuse a bad value before the first search
            family[0].distance()
            for setting in family:
                setting.weighting(estimator.ties)

    def params(self, setting: Setting) -> dict[str, Any]:
        """What tells `setting` from the others."""
        return {name: getattr(setting, name) for name in sorted(self.listed)}


def is_list(value: Any) -> bool:
    """Whether a parameter holds several values to choose among."""
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1


def most_demanding(weightings: list[Weighting]) -> Weighting:
    """The one of `weightings` whose batches serve them all."""
    return max(weightings, key=lambda weighting: weighting.tapered)
