"""Append to an array in amortised constant time a row, and leave the array as it was."""

from typing import Any

import numpy as np

SPARE_SHARE = 0.25  # Each copy makes this much room, so a row is copied about five times in all.


class _Buffer(bytearray):
    """Memory that several arrays share, each a prefix of the next."""

    longest: dict[int, bool]  # Its one key is the bytes in use. `pop` claims the rest, atomically.


def appended(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`np.concatenate([array, rows])` in the array's type.

    The rows go into spare room after an earlier result, unless other rows have taken it. Neither
    array may be written to afterwards.
    """
    shape = len(array) + len(rows), *array.shape[1:]
    size = array.nbytes + rows.size * array.itemsize
    buffer: Any = array.base
    if not (
        isinstance(buffer, _Buffer)
        and size <= len(buffer)
        and buffer.longest.pop(array.nbytes, False)
    ):
        buffer = _Buffer(int(size * (1 + SPARE_SHARE)))
        np.ndarray(array.shape, array.dtype, buffer)[:] = array
    longer: np.ndarray = np.ndarray(shape, array.dtype, buffer)
    longer[len(array) :] = rows
    buffer.longest = {size: True}
    return longer
