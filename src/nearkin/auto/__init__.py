"""The automatic model: it learns the distance as well as k, and shows its reasons.

A few *spaces* are learned from the table (`spaces`). In each, the one vote is taken at a ladder of
ks, with and without a local trend (`kriging`). The few options whose average best predicts left-out
rows (`selection`) make the `blend`, which is still one weighted list of neighbours.

`predictor` answers the calls that `evaluation` asks of any model, and `estimators` are its faces.
"""

from nearkin.auto.estimators import AutoKNNClassifier, AutoKNNRegressor

__all__ = ["AutoKNNClassifier", "AutoKNNRegressor"]
