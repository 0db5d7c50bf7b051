"""The colours and shapes that pages and plots share.

The colours are Okabe and Ito's, which colour-blind readers can tell apart. There are only eight, so
each class also has a shape: the two counts have no common factor, and 56 classes all differ.
"""

import numpy as np
from numpy.typing import NDArray

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#e0d030", "#8a8a8a")

RAMP = ("#440154", "#414487", "#2a788e", "#22a884", "#7ad151", "#fde725")
"""Even steps along viridis, for numbers from low to high."""


def _polygon(corners: int, turn: float, *radii: float) -> NDArray[np.float64]:
    angles = 2 * np.pi * (np.arange(corners) / corners + turn)
    return np.resize(radii, corners)[:, None] * np.column_stack([np.sin(angles), np.cos(angles)])


SHAPES = (
    _polygon(20, 0, 1.0),  # circle
    _polygon(3, 0, 1.4),  # triangle
    _polygon(4, 1 / 8, 1.22),  # square
    _polygon(4, 0, 1.28),  # diamond
    _polygon(3, 1 / 2, 1.4),  # triangle, point down
    _polygon(10, 0, 1.5, 0.7),  # star
    _polygon(8, 1 / 8, 1.55, 0.6),  # cross
)
"""(corners, 2) outlines of about equal area, with y upwards."""

LOOKS = len(COLOURS) * len(SHAPES)


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def shape(place: int) -> NDArray[np.float64]:
    return SHAPES[place % len(SHAPES)]
