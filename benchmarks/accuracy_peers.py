"""What the automatic model is compared with: a grid-searched kNN and a random forest."""

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold, check_cv
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

GRID = {"n_neighbors": range(1, 31), "p": [1, 2], "weights": ["uniform", "distance"]}
FOLDS = KFold(5, shuffle=True, random_state=0)


def encoder():
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )


def knn(task, **params):
    return (KNeighborsClassifier if task == "class" else KNeighborsRegressor)(**params)


def forest(task, **params):
    kind = RandomForestClassifier if task == "class" else RandomForestRegressor
    return kind(random_state=0, **params)


def grid_search(task, **params):
    return GridSearchCV(knn(task), GRID, **params)


def grid_choice(X, y, task):
    """What `grid_search` picks (up to tied distances), from one search for each p and fold."""
    targets = np.eye(y.max() + 1)[y] if task == "class" else y[:, None]
    scores = np.zeros([len(values) for values in GRID.values()])
    for train, test in check_cv(5, y, classifier=task == "class").split(X, y):
        for i, p in enumerate(GRID["p"]):
            search = NearestNeighbors(n_neighbors=len(scores), p=p).fit(X[train])
            distances, rows = search.kneighbors(X[test])
            for j, weights in enumerate([np.ones(rows.shape), 1 / (distances + 1e-100)]):
                sums = np.cumsum(weights[..., None] * targets[train][rows], axis=1)
                means = sums / np.cumsum(weights, axis=1)[..., None]
                if task == "class":
                    scores[:, i, j] += (means.argmax(axis=2) == y[test, None]).mean(axis=0)
                else:
                    errors = (means[..., 0] - y[test, None]) ** 2
                    scores[:, i, j] -= errors.mean(axis=0) / y[test].var()
    best = np.unravel_index(scores.argmax(), scores.shape)
    return {name: values[at] for (name, values), at in zip(GRID.items(), best, strict=True)}


def predictions(frame, y, task):
    """Each peer's out-of-fold predictions; for "calibrated", its probability of the true class."""
    found = {name: np.zeros(len(y)) for name in ("grid", "forest", "calibrated")}
    for train, test in FOLDS.split(frame):
        encode = encoder()
        X, queries = encode.fit_transform(frame.iloc[train]), encode.transform(frame.iloc[test])
        best = knn(task, **grid_choice(X, y[train], task))
        found["grid"][test] = best.fit(X, y[train]).predict(queries)
        found["forest"][test] = forest(task).fit(X, y[train]).predict(queries)
        if task == "class":
            splits = list(check_cv(5, y[train], classifier=True).split(X, y[train]))
            model = CalibratedClassifierCV(best, cv=splits).fit(X, y[train])
            found["calibrated"][test] = true_class_probability(model, queries, y[test])
    return found


def true_class_probability(model, X, y):
    return (model.predict_proba(X) * (model.classes_ == y[:, None])).sum(axis=1)
