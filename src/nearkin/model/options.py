"""What a user may ask of a `TableModel`, and what is assumed where they ask nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, Literal

import numpy as np

from nearkin.errors import InputError
from nearkin.tables import Table, TableEncoder
from nearkin.tables.encoder import missing_texts
from nearkin.tables.names import as_specs

Column = str | int
ModelName = Literal["auto", "plain", "bayes"]
Task = Literal["class", "number"]

_OF_THE_VOTE = ("metric", "p", "weights", "temperature")
_DEFAULT_SCORING = {"class": "accuracy", "number": "neg_mean_squared_error"}
_BINARY_SCORING = ("f1", "precision", "recall", "jaccard", "roc_auc", "positive_likelihood_ratio")
_NUMBER_SCORING = ("_error", "_error_score", "_deviance", "r2", "explained_variance")


@dataclass(eq=False)
class Options:
    """The parameters of `TableModel`, which describes them."""

    target: Column
    _: KW_ONLY
    model: ModelName | None = None
    task: Task | None = None
    k: int | None = None
    metric: str | None = None
    p: float | None = None
    weights: str | None = None
    temperature: float | None = None
    scoring: str | None = None
    balanced: bool = False
    groups: Column | None = None
    time: Column | None = None
    ignore: Sequence[Column] = ()
    use: Sequence[Column] = ()
    category: Sequence[Column] = ()
    missing: Mapping[Column, Any] | None = None
    scale: bool | None = None

    def named(self, table: Table) -> "Options":
        """These options with every column given by its exact name in the table."""
        given = {field.name: getattr(self, field.name) for field in fields(Options)}
        given |= {name: v.item() for name, v in given.items() if isinstance(v, np.generic)}
        options = Options(**given)
        options.target = table.find(self.target)
        for role in ("groups", "time"):
            if given[role] is not None:
                setattr(options, role, table.find(given[role]))
        for role in ("ignore", "use", "category"):
            setattr(options, role, table.find_all(as_specs(given[role])))
        options.missing = {}
        for spec, cells in missing_texts(self.missing):
            options.missing.setdefault(table.find(spec), []).extend(cells)
        if options.target in (options.groups, options.time, *options.ignore, *options.use):
            raise InputError(
                f"{options.target!r} is the target, so --groups, --time, --ignore and --use "
                "cannot name it."
            )
        if options.target in options.category:
            options.task = options.task or "class"
        return options

    def settled(self, n_classes: int, *, embedding: bool) -> "Options":
        """These options with nothing left open but k, for so many classes or, at 0, a number."""
        task: Task = "class" if n_classes else "number"
        by_hand = self._distance_flags()
        model = self.model or ("plain" if by_hand or embedding else "auto")
        if model not in ("auto", "plain", "bayes"):
            raise InputError(f"--model is auto, plain or bayes, not {model!r}.")
        if model == "auto" and by_hand:
            raise InputError(
                f"The automatic model chooses its own distance and votes, so it takes no "
                f"{by_hand[0]}. Use --model plain or --model bayes."
            )
        if task == "number" and (model == "bayes" or self.balanced):
            raise InputError(
                f"{'--balanced' if self.balanced else '--model bayes'} needs classes, but "
                f"{self.target!r} was taken for a number. If it holds classes, add --task class."
            )
        if self.k is not None and not (isinstance(self.k, int) and self.k >= 1):
            raise InputError(f"--k must be at least 1, and a whole number, not {self.k}.")
        usual = "minkowski" if self.p is not None else "cosine" if embedding else "euclidean"
        if self.p is not None and self.metric not in (None, "minkowski"):
            raise InputError(f"--p belongs to --metric minkowski, not to {self.metric}.")
        if self.temperature is not None and self.weights not in (None, "exponential"):
            raise InputError(f"--temperature belongs to --weights exponential, not {self.weights}.")
        votes = "uniform" if self.temperature is None else "exponential"
        return replace(
            self,
            model=model,
            task=task,
            metric=None if model == "auto" else self.metric or usual,
            weights=None if model == "auto" else self.weights or votes,
            scoring=self._scoring(task, n_classes),
            scale=not embedding if self.scale is None else self.scale,
        )

    def encoder(self) -> TableEncoder:
        """An unfitted encoder for the columns other than the target."""
        roles = [name for name in (self.groups, self.time) if name and name not in self.use]
        return TableEncoder(
            ignore=[*self.ignore, *roles],
            use=self.use,
            category=[name for name in self.category if name not in (self.target, *roles)],
            missing={n: cells for n, cells in (self.missing or {}).items() if n != self.target},
            scale=bool(self.scale),
        )

    def blanks_of(self, name: str) -> list[str]:
        """The cells that the user says mean "missing" in a column."""
        return (self.missing or {}).get(name, [])

    def of_the_vote(self) -> dict[str, Any]:
        """The parameters of a plain or Bayesian estimator."""
        given = {
            name: getattr(self, name) for name in _OF_THE_VOTE if getattr(self, name) is not None
        }
        return given | ({"class_weight": "balanced"} if self.balanced else {})

    def nearest_row(self) -> "Options":
        """The options of the simplest rival: copy the answer of the one nearest row."""
        return replace(self, model="plain", k=1, weights=None, temperature=None, balanced=False)

    def _distance_flags(self) -> list[str]:
        flags = [f"--{name}" for name in _OF_THE_VOTE if getattr(self, name) is not None]
        return flags + ["--no-scale"] * (self.scale is False)

    def _scoring(self, task: Task, n_classes: int) -> str:
        if self.scoring is None:
            return "balanced_accuracy" if self.balanced else _DEFAULT_SCORING[task]
        from sklearn.metrics import get_scorer_names

        fitting = [
            name
            for name in get_scorer_names()
            if name.endswith(_NUMBER_SCORING) == (task == "number")
            and not name.endswith("_samples")
        ]
        if self.scoring not in fitting:
            examples = {
                "class": "accuracy, balanced_accuracy, f1_macro, roc_auc_ovr or neg_log_loss",
                "number": "neg_mean_absolute_error or r2, or --task class if the target is a class",
            }
            raise InputError(
                f"--scoring {self.scoring} is not a scikit-learn scorer for a {task}. "
                f"Try {examples[task]}."
            )
        if n_classes > 2 and self.scoring in _BINARY_SCORING:
            raise InputError(
                f"--scoring {self.scoring} is for two classes, and there are {n_classes}. "
                "Try f1_macro, recall_macro, precision_macro or roc_auc_ovr."
            )
        return self.scoring
