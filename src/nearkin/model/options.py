"""What a user may ask of a `TableModel`, and what is assumed where they ask nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, Literal

import numpy as np

from nearkin.errors import InputError, option
from nearkin.search.engines.approximation import read_recall
from nearkin.storage.fields import require, stored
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


@stored("options")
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
    id: Column | None = None
    keep: Sequence[Column] = ()
    ignore: Sequence[Column] = ()
    use: Sequence[Column] = ()
    category: Sequence[Column] = ()
    missing: Mapping[Column, Any] | None = None
    scale: bool | None = None
    recall: float | None = None

    def named(self, table: Table) -> "Options":
        """These options with every column given by its exact name in the table."""
        given = {field.name: getattr(self, field.name) for field in fields(Options)}
        given |= {name: v.item() for name, v in given.items() if isinstance(v, np.generic)}
        options = Options(**given)
        options.target = table.find(self.target)
        for role in ("groups", "time", "id"):
            if given[role] is not None:
                setattr(options, role, table.find(given[role]))
        for role in ("keep", "ignore", "use", "category"):
            setattr(options, role, table.find_all(as_specs(given[role])))
        options.missing = {}
        for spec, cells in missing_texts(self.missing):
            options.missing.setdefault(table.find(spec), []).extend(cells)
        if options.target in (options.groups, options.time, *options.ignore, *options.use):
            raise InputError(
                f"{options.target!r} is the target, so {option('groups')}, {option('time')}, "
                f"{option('ignore')} and {option('use')} cannot name it."
            )
        for name in options.shown:
            role = option("id" if name == options.id else "keep", name)
            if name == options.target:
                raise InputError(f"{name!r} is the target, which is shown anyway. Drop {role}.")
            if name in (*options.use, *options.category):
                other = option("use" if name in options.use else "category", name)
                raise InputError(f"{role} is never a feature, but {other} makes it one. Drop one.")
        if options.target in options.category:
            options.task = options.task or "class"
        return options

    def settled(self, n_classes: int, *, embedding: bool) -> "Options":
        """These options with nothing left open but k, for so many classes or, at 0, a number."""
        task: Task = "class" if n_classes else "number"
        by_hand = self._distance_options()
        model = self.model or ("plain" if by_hand or embedding else "auto")
        if model not in ("auto", "plain", "bayes"):
            raise InputError(f"{option('model')} is auto, plain or bayes, not {model!r}.")
        if model == "auto" and by_hand:
            raise InputError(
                f"The automatic model chooses its own distance and votes, so it takes no "
                f"{by_hand[0]}. Use {option('model', 'plain')} or {option('model', 'bayes')}."
            )
        if task == "number" and (model == "bayes" or self.balanced):
            asked = option("balanced", True) if self.balanced else option("model", "bayes")
            raise InputError(
                f"{asked} needs classes, but {self.target!r} was taken for a number. If it holds "
                f"classes, add {option('task', 'class')}."
            )
        if self.k is not None and not (isinstance(self.k, int) and self.k >= 1):
            raise InputError(f"{option('k')} must be at least 1, and a whole number, not {self.k}.")
        usual = "minkowski" if self.p is not None else "cosine" if embedding else "euclidean"
        if self.p is not None and self.metric not in (None, "minkowski"):
            raise InputError(
                f"{option('p')} belongs to {option('metric', 'minkowski')}, not to {self.metric}."
            )
        if self.temperature is not None and self.weights not in (None, "exponential"):
            raise InputError(
                f"{option('temperature')} belongs to {option('weights', 'exponential')}, not "
                f"{self.weights}."
            )
        votes = "uniform" if self.temperature is None else "exponential"
        return replace(
            self,
            model=model,
            recall=read_recall(self.recall),
            task=task,
            metric=None if model == "auto" else self.metric or usual,
            weights=None if model == "auto" else self.weights or votes,
            scoring=self._scoring(task, n_classes),
            scale=not embedding if self.scale is None else self.scale,
        )

    def encoder(self, *, embedding: bool) -> TableEncoder:
        """An unfitted encoder for the columns other than the target."""
        apart = [self.groups, self.time] if embedding else [self.groups]
        roles = [name for name in apart if name and name not in self.use] + self.shown
        clock = [self.time] if self.time and self.time not in (*self.ignore, *roles) else []
        return TableEncoder(
            ignore=[*self.ignore, *roles],
            use=[*self.use, *clock],
            category=[name for name in self.category if name not in (self.target, *roles)],
            missing={n: cells for n, cells in (self.missing or {}).items() if n != self.target},
            scale=bool(self.scale) and self.model != "auto",  # which scales for itself
        )

    @property
    def id_name(self) -> str | None:
        return None if self.id is None else str(self.id)

    @property
    def shown(self) -> list[str]:
        """The columns that are stored beside the features: the id, and then the kept ones."""
        return [str(name) for name in dict.fromkeys([self.id, *self.keep]) if name is not None]

    @property
    def may_be_classes(self) -> bool:
        """Whether nothing that was asked says that the target is a number."""
        return self.task != "number" and not str(self.scoring).endswith(_NUMBER_SCORING)

    def blanks_of(self, name: str) -> list[str]:
        """The cells that the user says mean "missing" in a column."""
        return (self.missing or {}).get(name, [])

    def of_the_vote(self) -> dict[str, Any]:
        """The parameters of a plain or Bayesian estimator."""
        given = {
            name: getattr(self, name) for name in _OF_THE_VOTE if getattr(self, name) is not None
        }
        if (
            self.recall is not None and self.model != "auto"
        ):  # whose few columns are quick to search
            given["recall"] = self.recall
        return given | ({"class_weight": "balanced"} if self.balanced else {})

    def check(self) -> None:
        require(options=isinstance(self.scoring, str) and isinstance(self.p, int | float | None))

    def _distance_options(self) -> list[str]:
        given = [option(name) for name in _OF_THE_VOTE if getattr(self, name) is not None]
        return given + [option("scale", False)] * (self.scale is False)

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
                "number": f"neg_mean_absolute_error or r2, or {option('task', 'class')} if the "
                "target is a class",
            }
            raise InputError(
                f"{option('scoring', self.scoring)} is not a scikit-learn scorer for a "
                f"{task}. Try {examples[task]}."
            )
        if n_classes > 2 and self.scoring in _BINARY_SCORING:
            raise InputError(
                f"{option('scoring', self.scoring)} is for two classes, and there are "
                f"{n_classes}. Try f1_macro, recall_macro, precision_macro or roc_auc_ovr."
            )
        return self.scoring
