"""Small made-up tables to try nearkin on. Each is drawn from a fixed seed: none of it is real."""

import io
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nearkin.tables import Table, read_table


@dataclass(frozen=True)
class MadeUp:
    """A table, and what it stands for."""

    story: str
    rows: pl.DataFrame

    def table(self, name: str) -> Table:
        """The rows as they would be read from a CSV file of this name."""
        text = io.BytesIO(self.rows.write_csv().encode())
        return replace(read_table(text), source=name)


@dataclass(frozen=True)
class Demo(MadeUp):
    """A table with a column to predict, and a newcomer to ask about."""

    target: str
    newcomer: dict[str, float]


def tshirts() -> Demo:
    """People's height and weight, and the size that they wear."""
    random = np.random.default_rng(4)
    height = random.normal(171, 9, 200)
    weight = random.normal(23.5, 2.8, 200) * (height / 100) ** 2
    liking = random.normal(0, 0.2, 200)  # some like a loose shirt, and some a tight one
    build = 0.45 * (height - 171) / 9 + 0.65 * (weight - 69) / 11 + liking
    size = np.array(["S", "M", "L"])[np.digitize(build, [-0.5, 0.5])]
    return Demo(
        "Which T-shirt size fits? 200 made-up people, by height and weight.",
        pl.DataFrame({"height_cm": height.round(1), "weight_kg": weight.round(1), "size": size}),
        "size",
        {"height_cm": 174, "weight_kg": 74},
    )


# How many dogs, then the mean and spread of their height in cm and of their weight in kg.
_BREEDS = {
    "labrador": (170, 57, 3.0, 31, 4.0),
    "border collie": (90, 51, 3.0, 19, 3.0),
    "beagle": (60, 37, 2.5, 11, 1.8),
    "dalmatian": (20, 58, 2.5, 24, 2.5),
}


def dogs() -> Demo:
    """Dogs' height and weight, and their breed. One breed is rare, and lies between two others."""
    random = np.random.default_rng(2)
    litters = []
    for breed, (count, height, height_spread, weight, weight_spread) in _BREEDS.items():
        tall, heavy = random.standard_normal((2, count))
        litter = {
            "height_cm": (height + height_spread * tall).round(1),
            "weight_kg": (weight + weight_spread * (0.6 * tall + 0.8 * heavy)).round(1),
            "breed": breed,
        }
        litters.append(pl.DataFrame(litter))
    rows = pl.concat(litters)
    return Demo(
        "Which breed is it? 340 made-up dogs, by height and weight, in uneven classes.",
        rows[random.permutation(len(rows))],
        "breed",
        {"height_cm": 58, "weight_kg": 25},
    )


def blobs() -> MadeUp:
    """The four round clouds of points that many a tutorial on k-means starts from."""
    from sklearn.datasets import make_blobs

    points, _ = make_blobs(1000, centers=4, n_features=2, random_state=10)
    return MadeUp(
        "How many clusters? 1,000 made-up points, scattered around four centres.",
        pl.DataFrame(points, ["x", "y"]),
    )


DEMOS = {"tshirts": tshirts, "dogs": dogs, "blobs": blobs}
