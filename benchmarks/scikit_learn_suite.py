"""Run scikit-learn's own installed tests with nearkin's classes swapped in, and count the passes.

    python -m benchmarks.scikit_learn_suite [FILE ...]

SKLEARN_RUN_FLOAT32_TESTS=1 adds most of the tests that scikit-learn skips.
It exits with 1 if a test fails that `DIFFERENCES` does not explain, or too few of a file's pass.
"""

import importlib
import sys
from collections import Counter, defaultdict
from pathlib import Path

import pytest
import sklearn

import nearkin
from nearkin.estimators.base import KNeighborsMixin

# The share of each file's tests that must pass.
FILES = {
    "neighbors/tests/test_neighbors.py": 0.85,
    "neighbors/tests/test_neighbors_pipeline.py": 1.0,
    "neighbors/tests/test_graph.py": 1.0,
    "neighbors/tests/test_lof.py": 0.9,
    "impute/tests/test_knn.py": 1.0,
}

# Why a test may fail. docs/scikit-learn.md describes each difference.
DIFFERENCES = {
    "they read a private name": """
        test_auto_algorithm test_neighbors_minkowski_semimetric_algo_warn test_lof
        test_lof_precomputed""",
    "`algorithm` rules out less": """
        test_neighbors_minkowski_semimetric_algo_error test_neighbors_metrics
        test_predict_sparse_ball_kd_tree""",
    "X is rows, not a tree or an estimator": "test_unsupervised_inputs",
    "a VI that is no covariance is refused": """
        test_kneighbors_brute_backend test_radius_neighbors_brute_backend""",
    "haversine on three columns is refused by `fit`": "test_neighbors_validate_parameters",
    "of tied rows, the lowest comes first": "test_k_and_radius_neighbors_duplicates",
    "a precomputed graph needs no diagonal": "test_precomputed_sparse_invalid",
    "a message is worded otherwise": """
        test_radius_neighbors_regressor test_nearest_neighbors_validate_params
        test_KNeighborsClassifier_raise_on_all_zero_weights test_n_neighbors_attribute
        test_novelty_errors test_lof_error_n_neighbors_too_large test_lof_duplicate_samples""",
}
REASON_OF = {test: reason for reason, tests in DIFFERENCES.items() for test in tests.split()}


class Swap:
    """A pytest plugin that swaps the classes and keeps the score."""

    def __init__(self) -> None:
        self.outcomes: dict[str, Counter] = defaultdict(Counter)
        self.failures: Counter = Counter()

    def pytest_configure(self) -> None:
        # These go first and keep scikit-learn's own classes, for ours to be compared with.
        for user in ("cluster", "manifold", "impute"):
            importlib.import_module(f"sklearn.{user}")
        for module in (sklearn.neighbors, sklearn.impute):
            for name in set(module.__all__) & set(nearkin.__all__):
                setattr(module, name, getattr(nearkin, name))
        # One test tells the estimators that have a k by this class.
        sklearn.neighbors._base.KNeighborsMixin = KNeighborsMixin

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            file, test = report.nodeid.split("[")[0].split("::")
            self.outcomes[Path(file).name][report.outcome] += 1
            if report.failed:
                self.failures[REASON_OF.get(test, f"UNEXPLAINED: {test}")] += 1


def main(files: list[str], options: list[str]) -> int:
    swap, root = Swap(), Path(sklearn.__file__).parent
    options = ["-qq", "--tb=no", "-rN", "-Wignore", "-pno:cacheprovider", *options]
    pytest.main([*(str(root / file) for file in files), f"--rootdir={root}", *options], [swap])
    sound = set(swap.failures) <= set(DIFFERENCES)
    print("\n| file | passed | failed | skipped by scikit-learn |\n|---|--:|--:|--:|")
    for file in files:
        count = swap.outcomes[Path(file).name]
        share = count["passed"] / max(1, count["passed"] + count["failed"])
        sound &= count["passed"] > 0 and share >= FILES[file]
        passed = f"{count['passed']} ({share:.1%})"
        print(f"| {Path(file).name} | {passed} | {count['failed']} | {count['skipped']} |")
    print("\n| why tests fail | tests |\n|---|--:|")
    for reason, n_tests in swap.failures.most_common():
        print(f"| {reason} | {n_tests} |")
    return 0 if sound else 1


if __name__ == "__main__":
    chosen = [file for file in FILES if Path(file).name in sys.argv] or list(FILES)
    sys.exit(main(chosen, [option for option in sys.argv[1:] if option.startswith("-")]))
