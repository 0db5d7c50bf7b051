"""Replace a `GridSearchCV` over k: the same scores, from one search a fold."""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale

from nearkin import KNeighborsClassifierCV

X, y = load_breast_cancer(return_X_y=True)
X, ks, folds = scale(X), range(1, 30, 2), StratifiedKFold(5)

before = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": ks}, cv=folds).fit(X, y)
after = KNeighborsClassifierCV(ks, cv=folds, rule="min").fit(X, y)
assert np.allclose(before.cv_results_["mean_test_score"], after.cv_results_["mean_test_score"])
print(f"GridSearchCV: k = {before.best_params_['n_neighbors']}; nearkin: k = {after.n_neighbors_}")

# With no arguments it leaves out one row at a time, and finds its own range of k.
print(f"Leave-one-out: k = {KNeighborsClassifierCV().fit(X, y).n_neighbors_}")
