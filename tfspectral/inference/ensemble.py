"""The self-ensemble: the mean prediction over the eight flips and turns of a picture. `ops` is NumPy or `keras.ops`."""

from collections.abc import Callable, Iterable
from itertools import product
from typing import Any

import numpy as np

_VIEWS = list(product(((), (1,), (2,), (1, 2)), (False, True)))


def self_ensemble(predict_each: Callable[[list[Any]], Iterable[Any]], pictures: Any, ops: Any = np) -> Any:
    """`predict_each` maps a list of batches (batch × height × width × channels) to their predictions."""

    def flipped(values: Any, axes: tuple[int, ...]) -> Any:
        for axis in axes:
            values = ops.flip(values, axis)
        return values

    def swapped(values: Any, swap: bool) -> Any:
        return ops.transpose(values, (0, 2, 1, 3)) if swap else values

    predictions = predict_each([swapped(flipped(pictures, axes), swap) for axes, swap in _VIEWS])
    return sum(flipped(swapped(cube, swap), axes) for cube, (axes, swap) in zip(predictions, _VIEWS)) / len(_VIEWS)
