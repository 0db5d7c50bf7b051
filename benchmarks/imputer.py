"""`TableImputer` against scikit-learn's `KNNImputer` on scaled, one-hot columns.

    python -m benchmarks.imputer FOLDER [--rows N]

FOLDER holds any of the files that `public_tables` names. A tenth of the cells are blanked at
random. A table's error is the mean over its columns of the RMSE in standard deviations, or for a
category of the share of wrong values.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.impute import KNNImputer

from benchmarks.public_tables import SOURCES, is_set_aside, read
from nearkin import TableImputer


def with_knn_imputer(frame):
    numbers, words = frame.select_dtypes("number"), frame.select_dtypes(exclude="number")
    blocks = {name: pd.get_dummies(cells, dtype=float) for name, cells in words.items()}
    scaled = (numbers - numbers.mean()) / numbers.std()
    parts = [scaled, *(block.where(words[name].notna()) for name, block in blocks.items())]
    filled = KNNImputer().fit_transform(np.hstack(parts))
    first, *rest = np.split(filled, np.cumsum([part.shape[1] for part in parts[:-1]]), axis=1)
    result = pd.DataFrame(first, columns=numbers.columns) * numbers.std() + numbers.mean()
    for (name, block), shares in zip(blocks.items(), rest, strict=True):
        result[name] = block.columns[shares.argmax(axis=1)]
    return result


def error(filled, truth, blanked):
    def of_column(name):
        guess, right = filled[name][blanked[name]], truth[name][blanked[name]]
        if right.dtype.kind == "f":
            return np.sqrt(np.mean((guess - right) ** 2)) / truth[name].std()
        return np.mean(guess != right)

    return np.mean([of_column(name) for name in truth])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=2000)
    arguments = parser.parse_args()
    TableImputer().fit_transform(np.where(np.eye(40, 4), np.nan, np.arange(160).reshape(40, 4) % 7))
    results = []
    for source in {source.family: source for source in SOURCES}.values():
        if not (arguments.folder / source.file).exists():
            continue
        truth = read(arguments.folder, source)[0][: arguments.rows]
        truth = truth.astype(dict.fromkeys(truth.select_dtypes("number"), float))
        blanked = truth.notna() & (np.random.default_rng(0).random(truth.shape) < 0.1)
        varied = truth.columns[truth.mask(blanked).nunique() > 1]
        truth, blanked = truth[varied], blanked[varied]
        errors, seconds = [], []
        # A column of whole numbers may be serial by chance, as a sample's are.
        for fill in TableImputer(use=list(varied)).fit_transform, with_knn_imputer:
            start = time.perf_counter()
            filled = fill(truth.mask(blanked))
            seconds.append(time.perf_counter() - start)
            errors.append(error(filled, truth, blanked))
        ratios = errors[0] / errors[1], seconds[0] / seconds[1]
        results.append((source.family, is_set_aside(source), len(truth), *errors, *ratios))
    names = ["table", "set aside", "rows", "error", "KNNImputer's", "error ratio", "time ratio"]
    table = pd.DataFrame(results, columns=names)
    print(table.round(3).to_string(index=False))
    for title, part in ("all", table), ("set aside", table[table["set aside"]]):
        means = np.exp(np.log(part[names[-2:]]).mean()).round(3).to_dict()
        print(f"Geometric means, {title}: {means}")


if __name__ == "__main__":
    main()
