"""Made-up tables, and the models that several tests share."""

import numpy as np
import pandas as pd
import pytest

from nearkin import AutoKNNClassifier, AutoKNNRegressor


def people(n, seed):
    """A table with a long tail, a category, blanks and noise; a class and a number that follow."""
    r = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "income": r.lognormal(1, 0.7, n).round(2),
            "age": r.uniform(18, 80, n).round(),
            "town": r.choice(["Leeds", "York", "Hull"], n),
            "noise": np.where(r.random(n) < 0.1, np.nan, r.normal(size=n)),
        }
    )
    signal = 2 * np.log(frame.income) + 2 * (frame.town == "York") + frame.age / 40
    number = signal.to_numpy() + r.normal(size=n) * np.where(frame.town == "Hull", 1.2, 0.3)
    return frame, np.array(["low", "middle", "high"])[np.digitize(number, [3, 5])], number


@pytest.fixture(scope="session")
def train():
    return people(600, 0)


@pytest.fixture(scope="session")
def new():
    return people(1500, 1)


@pytest.fixture(scope="session")
def classifier(train):
    return AutoKNNClassifier().fit(train[0], train[1])


@pytest.fixture(scope="session")
def regressor(train):
    return AutoKNNRegressor().fit(train[0], train[2])


@pytest.fixture(params=["classifier", "regressor"])
def model(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def target(model, train):
    return train[1 if isinstance(model, AutoKNNClassifier) else 2]


@pytest.fixture(scope="session")
def answers():
    return lambda model, X: getattr(model, "predict_proba", model.predict)(X)
