"""Made-up tables on which leaving out one row misleads, each with the rows that would come next.

Every function takes a random generator, and gives the training rows and the next rows as data
frames whose target is `y`.
"""

import numpy as np
import pandas as pd


def _customers(r, first, n, with_id):
    """Four monthly rows each. Part of the outcome is the customer's own, and in no column."""
    own = pd.DataFrame(
        {
            "customer_id": [f"C{number:05}" for number in range(first, first + n)],
            "age": r.integers(18, 80, n),
            "income": r.lognormal(10.5, 0.5, n).round(-1),
            "tenure": r.integers(1, 120, n),
            "plan": r.choice(["basic", "plus", "family"], n),
        }
    )
    risk = (40 - own.age) / 25 - own.tenure / 80 + r.normal(0, 1.2, n)
    rows = own.loc[own.index.repeat(4)].reset_index(drop=True)
    rows["month"] = np.tile([1, 2, 3, 4], n)
    rows["calls"] = r.poisson(3, 4 * n)
    rows["usage"] = r.gamma(2, 10, 4 * n).round(1)
    rows["y"] = np.where(risk.to_numpy().repeat(4) > -0.3, "left", "stayed")
    return rows if with_id else rows.drop(columns="customer_id")


def customers(r):
    return _customers(r, 0, 400, True), _customers(r, 400, 1000, True)


def customers_without_ids(r):
    return _customers(r, 0, 400, False), _customers(r, 400, 1000, False)


def augmented_embeddings(r):
    """Four jittered copies of each of 300 vectors, in three classes that overlap."""
    centres = r.normal(0, 0.35, (3, 32))

    def rows(n, copies):
        y = r.integers(3, size=n)
        X = (centres[y] + r.normal(size=(n, 32))).repeat(copies, axis=0)
        return pd.DataFrame({"v": list(X + r.normal(0, 0.15, X.shape)), "y": y.repeat(copies)})

    return rows(300, 4), rows(3000, 1)


def _dated(columns, n):
    days = pd.date_range("2021-01-01", periods=len(columns["y"])).astype(str)
    table = pd.DataFrame({"day": days, **columns})
    return table[:n], table[n:]


def trend(r):
    x = r.normal(size=1100)
    return _dated({"x": x, "y": x + np.arange(1100) / 100 + r.normal(0, 0.5, 1100)}, 1000)


def growth(r):
    """Sales that grow by a third a year, with a weekly rhythm and noise in proportion."""
    days, promo = np.arange(900), r.integers(2, size=900)
    level = 100 * np.exp(days / 1200 + 0.2 * (days % 7 > 4) + 0.15 * promo)
    sales = level * r.lognormal(0, 0.08, 900)
    return _dated({"promo": promo, "heat": r.normal(15, 6, 900).round(1), "y": sales}, 780)


def random_walk(r):
    walks = r.normal(size=(4, 700)).cumsum(axis=1)
    return _dated({"a": walks[0], "b": walks[1], "c": walks[2], "y": walks[3]}, 630)


def _measurements(r, n):
    X = r.normal(size=(n, 6))
    table = pd.DataFrame(X, columns=list("abcdef"))
    return table.assign(y=3 * X[:, 0] + 2 * X[:, 1] * (X[:, 2] > 0) + r.normal(0, 0.5, n))


def blanks(r):
    """The next rows lack one or two of the columns that matter."""
    new = _measurements(r, 2000)
    new.loc[:1299, "a"] = new.loc[700:, "b"] = np.nan
    return _measurements(r, 1200), new


def prices(r):
    table = _measurements(r, 3200)
    table["y"] = 1000 * np.exp(table.y / 4 + r.normal(0, 0.3, 3200))
    return table[:1200], table[1200:]


def rare_class(r):
    X = r.normal(size=(9000, 6))
    buys = r.random(9000) < 1 / (1 + np.exp(3.2 - 0.8 * X[:, 0] - 0.5 * X[:, 1]))
    table = pd.DataFrame(X, columns=list("abcdef")).assign(y=np.where(buys, "buys", "does not"))
    return table[:3000], table[3000:]


KINDS = [
    customers,
    customers_without_ids,
    augmented_embeddings,
    rare_class,
    trend,
    growth,
    random_walk,
    blanks,
    prices,
]
