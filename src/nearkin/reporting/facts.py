"""The shape of a summary. Classes are given by their place in `classes`; None means undefined."""

from typing import Any, NotRequired, TypedDict

Confusion = tuple[int, int, int]
"""(true class, predicted class, rows)."""


class ClassScores(TypedDict):
    accuracy: float
    balanced_accuracy: float
    macro_f1: float
    rows: list[int]
    precision: list[float | None]
    recall: list[float | None]
    f1: list[float | None]


class NumberScores(TypedDict):
    rmse: float
    mae: float
    r2: float | None


class Answered(TypedDict):
    """The rows whose prediction has at least some probability: their share and their accuracy."""

    at_least: float
    share: float
    accuracy: float


class Ranking(TypedDict):
    log_loss: float
    brier: float
    roc_auc: float | None
    average_precision: float | None
    positive: int | None
    """With two classes, the one that ROC AUC and average precision are about."""
    answered: list[Answered]


class Calibration(TypedDict):
    """For each tenth of probability that has rows: its mean, and how often the thing happened."""

    positive: int | None
    """With two classes, the one whose probability this is. Otherwise it is the predicted one's."""
    said: list[float]
    happened: list[float]
    rows: list[int]


class Result(TypedDict):
    """How the model did in one trial, and the question which that answers."""

    kind: str
    """rows, copies, groups, forward or test."""
    question: str
    method: str
    n_rows: int
    scoring: str
    score: float | None
    """The value of the scikit-learn scorer that `scoring` names."""
    measure: str
    """The key of `scores` that is the headline: accuracy, balanced_accuracy or rmse."""
    range: tuple[float, float]
    """The headline's 95% range."""
    scores: Any
    """`ClassScores` or `NumberScores`, as are the next two."""
    at_k1: Any
    """Those of the single nearest row. None in the trials that are only for comparison."""
    baseline: Any
    """Those of always answering the commonest class or the mean."""
    confusion: NotRequired[list[Confusion]]
    confusion_at_k1: NotRequired[list[Confusion]]
    calibration: NotRequired[Calibration]
    probabilities: NotRequired[Ranking]
    top: NotRequired[dict[str, float]]


class Curve(TypedDict):
    """The loss at each k, lower being better."""

    loss: str
    about: str | None
    """Why the model's own score is not on the curve, if it is not."""
    ks: list[int]
    left_out: list[float]
    test: list[float] | None


class Posterior(TypedDict):
    ks: list[int]
    probabilities: list[float]
    range: tuple[int, int]
    """The 95% credible range of k."""
    beta: float


class Column(TypedDict):
    name: str
    kind: str
    used: bool
    description: str
    importance: float | None


class Suspect(TypedDict):
    row: int
    """Its place in `TableModel.rows_`."""
    line: int
    label: str
    suggested: str
    confidence: float
    own: float
    """The left-out probability of its own label, beside that of the suggested one."""


class Setting(TypedDict):
    """What a report of any trial needs to know of the model."""

    task: str
    """class or number."""
    model: str
    target: str
    k: int
    classes: list[str] | None
    balanced: bool
    """Whether the probabilities are those of equally common classes."""
    usual: str | float
    """The commonest class, or the mean."""


class Evaluation(Setting, Result):
    """What `nearkin evaluate` reports."""

    source: str | None


class Summary(Setting):
    """What `nearkin fit` reports."""

    source: str | None
    n_rows: int
    n_without_target: int
    task_reason: str
    features: list[str]
    columns: list[Column]
    embedding: bool
    scaled: bool
    metric: str | None
    weights: str | None
    choice: list[str]
    """What was chosen and why, in sentences."""
    scoring: str
    score: float | None
    results: list[Result]
    """The first is the honest one, which `score` repeats."""
    test: Result | None
    curve: Curve
    posterior: Posterior | None
    n_checked: int
    """The rows that were searched for suspect labels."""
    unchecked: str | None
    """Why none were, though the target has classes."""
    n_suspects: int
    suspects: list[Suspect]
    cautions: list[str]
