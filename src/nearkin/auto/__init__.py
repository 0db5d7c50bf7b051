"""The automatic model: it learns the distance as well as k, and shows its reasons.

A few *spaces* are learned from the table (`spaces`). In each, the one vote is taken at a ladder of
ks, with and without a local trend (`kriging`). The weighted mean of options that best predicts
held-out rows (`folds`, `selection`, `ensemble`) is the `blend`: still one list of neighbours.

`predictor` answers the calls that `evaluation` asks of any model, and `estimators` are its faces.
"""

from nearkin.auto.estimators import AutoKNNClassifier, AutoKNNRegressor

__all__ = ["AutoKNNClassifier", "AutoKNNRegressor"]
