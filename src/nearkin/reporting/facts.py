"""The shape of a summary. Classes are given by their place in `classes`; None means undefined."""

from typing import Any, NotRequired, TypedDict

from nearkin.evaluation.retrieval import Retrieval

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


class Threshold(TypedDict):
    """What comes of predicting the positive class from this probability up."""

    at_least: float
    share: float
    """Of the rows, that are then predicted positive."""
    precision: float
    recall: float


class Coverage(TypedDict):
    """How often the sets or the intervals held the truth."""

    asked: float
    reached: float
    by_class: list[float | None] | None
    size: float | None
    """The mean count of classes in a set, or width of an interval."""


class Repeats(TypedDict):
    """The test rows that repeat training rows, which are scored apart."""

    n_rows: int
    measured: float
    """Their value of the result's `measure`."""


class Ranking(TypedDict):
    log_loss: float
    brier: float
    roc_auc: float | None
    average_precision: float | None
    positive: int | None
    """With two classes, the one that ROC AUC and average precision are about."""
    answered: list[Answered]
    thresholds: list[Threshold]


class Calibration(TypedDict):
    """For each tenth of probability that has rows: its mean, and how often the thing happened."""

    positive: int | None
    """With two classes, the one whose probability this is. Otherwise it is the predicted one's."""
    said: list[float]
    happened: list[float]
    rows: list[int]


class Result(TypedDict):
    """How the model did under one scheme, and the question which that answers."""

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
    """Of always answering the commonest class or the mean: going forward, of earlier rows."""
    confusion: NotRequired[list[Confusion]]
    confusion_at_k1: NotRequired[list[Confusion]]
    calibration: NotRequired[Calibration]
    probabilities: NotRequired[Ranking]
    """Of test rows, and of held-out rows in two uneven classes."""
    top: NotRequired[dict[str, float]]
    retrieval: NotRequired[Retrieval]
    """Of an embedding's test rows, from `evaluate`."""
    coverage: NotRequired[Coverage]
    repeats: NotRequired[Repeats]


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
    place: int
    """In `TableModel.rows_`."""
    row: int
    """As `TableModel.names` counts it: in a file, from 1 below the header."""
    name: str
    """Its id, or its row in the table."""
    line: int
    label: str
    suggested: str
    confidence: float
    own: float
    """The left-out probability of its own label, beside that of the suggested one."""


class Setting(TypedDict):
    """What a report of any result needs to know of the model."""

    task: str
    """class or number."""
    model: str
    target: str
    k: int
    classes: list[str] | None
    positive: str | None
    """Of two classes, the rarer in training. Every score of one class is about it."""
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
    named_by: str
    """The column of ids, or "row"."""
    n_suspects: int
    suspects: list[Suspect]
    cautions: list[str]
