"""What the automatic model is compared with: CatBoost and LightGBM, as they come."""

import time

import numpy as np
import pandas as pd


def catboost(task, train, test):
    from catboost import CatBoostClassifier, CatBoostRegressor

    categories = _categories(train)
    kind = CatBoostClassifier if task == "class" else CatBoostRegressor
    model = kind(cat_features=categories, thread_count=1, verbose=0, allow_writing_files=False)
    blanks = dict.fromkeys(categories, "")  # it refuses a blank category
    return model, train.fillna(blanks), test.fillna(blanks)


def lightgbm(task, train, test):
    from lightgbm import LGBMClassifier, LGBMRegressor

    types = {
        name: pd.CategoricalDtype(train[name].dropna().unique()) for name in _categories(train)
    }

    def typed(frame):  # it refuses many characters in a column's name
        frame = frame.assign(
            **{n: frame[n].where(frame[n].isin(t.categories)) for n, t in types.items()}
        )
        return frame.astype(types).set_axis(range(frame.shape[1]), axis=1)

    kind = LGBMClassifier if task == "class" else LGBMRegressor
    return kind(n_jobs=1, verbose=-1), typed(train), typed(test)


PEERS = {"CatBoost": catboost, "LightGBM": lightgbm}


def run(peer, task, train, y, test):
    """A peer's answers for the `test` rows, and the CPU seconds of its fit on one thread."""
    model, train, test = PEERS[peer](task, train, test)
    seconds = fit_seconds(model, train, y)
    return answers(model, test), seconds


def fit_seconds(model, X, y):
    start = time.process_time()
    model.fit(X, y)
    return time.process_time() - start


def answers(model, X):
    """Numbers, or a frame of probabilities with a column for each class."""
    if not hasattr(model, "predict_proba"):
        return np.asarray(model.predict(X))
    return pd.DataFrame(model.predict_proba(X), columns=model.classes_)


def _categories(frame):
    return list(frame.select_dtypes(exclude=["number", "bool"]))
