"""Pictures of the choice of k."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.pipeline import Pipeline

from nearkin.errors import InputError
from nearkin.model.table_model import TableModel
from nearkin.plot.plane import estimator_of, transformed
from nearkin.plot.style import ACCENT, MUTED, WARM, axes, mark
from nearkin.reporting.summary import summarise

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LONGEST_EVEN_AXIS = 40
"""Past this k the axis is logarithmic, or the small ks, where most happens, would be a sliver."""


def k_curve(model: Any, test: Any = None, *, ax: "Axes | None" = None) -> "Axes":
    """The error on held-out rows against k, with the model's own k marked.

    Parameters
    ----------
    model : TableModel, estimator or Pipeline
        For an estimator that was told its k, each training row is left out in turn.
    test : path, Table, data frame or (X, y), optional
        Further rows with a target, whose curve is added.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from nearkin import KNeighborsClassifier, plot
    >>> plot.k_curve(KNeighborsClassifier().fit(*load_iris(return_X_y=True))).get_ylabel()
    'error'
    """
    estimator = estimator_of(model)
    if test is not None and isinstance(model, Pipeline):
        test = transformed(model, test[0]), test[1]
    curve = summarise(model if isinstance(model, TableModel) else estimator, test)["curve"]
    ks, ax = curve["ks"], axes(ax, "k", curve["loss"])
    ax.plot(ks, curve["left_out"], ".-", color=ACCENT, label="held-out rows")
    if curve["test"]:
        ax.plot(ks, curve["test"], "--", color=WARM, label="test rows")
    if min(curve["left_out"]) >= 0:
        ax.set_ylim(bottom=np.clip(ax.get_ylim()[0], 0, ax.get_ylim()[1] / 2))  # as on the page
    if ks[-1] > LONGEST_EVEN_AXIS:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:,.0f}")
    else:
        ax.locator_params(axis="x", integer=True)
    return mark(ax, estimator.n_neighbors_, f"k = {estimator.n_neighbors_}")


def posterior(model: Any, *, ax: "Axes | None" = None) -> "Axes":
    """How probable each k is under a Bayesian model, with its 95% credible range."""
    estimator = estimator_of(model)
    if not hasattr(estimator, "k_posterior_"):
        raise InputError(
            "Only a Bayesian model has a posterior: fit BayesianKNeighborsClassifier, or "
            'TableModel with model="bayes".'
        )
    ks, (low, high) = estimator.ks_, estimator.credible_range()
    ax, within = axes(ax, "k", "probability"), (low <= ks) & (ks <= high)
    ax.bar(ks, estimator.k_posterior_, color=np.where(within, ACCENT, MUTED))
    ax.set_xlim(ks[0] - 1, min(ks[-1], max(20, 1.5 * high)) + 1)
    ax.locator_params(axis="x", integer=True)
    ax.set_title(f"95% credible range: {low} to {high}")
    return ax
