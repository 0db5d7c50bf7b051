"""The automatic model: it learns the distance as well as k, and shows its reasons.

A few *spaces* are learned from the table (`spaces`). In each, the one vote is taken at a ladder of
ks, with and without a local trend (`kriging`). The few options whose average best predicts left-out
rows (`selection`) make the `blend`, which is still one weighted list of neighbours.

Conformal sets and intervals, unfamiliar rows, suspect labels and explanations work on plain arrays,
so they serve any model.
"""

from nearkin.auto.classifier import AutoKNNClassifier
from nearkin.auto.regressor import AutoKNNRegressor
from nearkin.evaluation.conformal import Intervals, Sets, spread
from nearkin.evaluation.explanation import Explanation, differences, explain_vote
from nearkin.evaluation.label_issues import Suspects, suspects
from nearkin.evaluation.novelty import NoveltyDetector

__all__ = [
    "AutoKNNClassifier",
    "AutoKNNRegressor",
    "Explanation",
    "Intervals",
    "NoveltyDetector",
    "Sets",
    "Suspects",
    "differences",
    "explain_vote",
    "spread",
    "suspects",
]
