"""An 8-bit photo repeats its colours, so a function of colour need see each only once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfspectral.cube import Raster
from tfspectral.inference.exposure import CorrectedPicture, Samples
from tfspectral.io.photos import to_unit_range
from tfspectral.strips import spans

_FEW_PIXELS, _MANY_PIXELS = 2**12, 2**20
_TABLE_VALUES = 2**26
_ALL_COLOURS = 2**24


class ByColour:
    """Gives, for a region, each result of `function`, which maps colours × channels to arrays with a row for each.

    A large photo gets one table for all its colours, if that holds at most `_TABLE_VALUES` values at `depth` for each.
    Otherwise each region gets its own.
    """

    def __init__(self, picture: Raster, function: Callable[[np.ndarray], Sequence[np.ndarray]], depth: int) -> None:
        self._correction = picture if isinstance(picture, CorrectedPicture) and not picture.flat else None
        self._picture: Any = self._correction.pixels if self._correction else picture
        self._function, self._depth = function, depth
        self._is_eight_bit = getattr(self._picture, "dtype", None) == np.uint8 and picture.shape[2] == 3
        self._whole_table = self._tabulated()

    def __getitem__(self, region: tuple[slice, slice]) -> list[np.ndarray]:
        block = self._picture[region]
        pixels = block.reshape(-1, block.shape[2])
        if self._whole_table:
            rows, results = self._whole_table
            numbers = rows.take(_keys(pixels))
        elif self._is_eight_bit and _FEW_PIXELS < len(pixels) < 2**32:
            colours, numbers = _distinct(pixels)
            results = self._results(colours)
        else:
            return [result.reshape(*block.shape[:2], -1) for result in self._results(pixels)]
        return [result.take(numbers, axis=0).reshape(*block.shape[:2], -1) for result in results]

    def _results(self, colours: np.ndarray) -> Sequence[np.ndarray]:
        return self._function(
            self._correction.correct(Samples(to_unit_range(colours))) if self._correction else colours
        )

    def _tabulated(self) -> tuple[np.ndarray, Sequence[np.ndarray]] | None:
        """Each possible colour's row, and the results."""
        height, width = self._picture.shape[:2]
        if not self._is_eight_bit or height * width < _MANY_PIXELS:
            return None
        seen = np.zeros(_ALL_COLOURS, bool)
        for span in spans(height, 1 + 2**16 // width):
            seen[_keys(self._picture[span].reshape(-1, 3))] = True
        if np.count_nonzero(seen) * self._depth > _TABLE_VALUES:
            return None
        keys, rows = np.flatnonzero(seen).astype("<u4"), np.zeros(_ALL_COLOURS, np.int32)
        rows[keys] = np.arange(len(keys))
        return rows, self._results(keys.view(np.uint8).reshape(-1, 4)[:, :3])


def _keys(pixels: np.ndarray) -> np.ndarray:
    """Each colour as one number: the four bytes from its first, without the last."""
    padded = np.append(pixels, np.uint8(0))
    return np.ndarray(len(pixels), "<u4", padded, strides=(3,)) & (_ALL_COLOURS - 1)


def _distinct(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The colours, and which of them each pixel has. Sorting colour and place as one number beats an argsort."""
    pairs = np.arange(len(pixels), dtype="<i8")
    pairs.view("<u4")[1::2] = _keys(pixels)
    pairs.sort()
    places, colours = pairs.view("<u4").reshape(-1, 2).T
    is_first = np.concatenate([[True], colours[1:] != colours[:-1]])
    numbers = np.empty(len(pixels), np.intp)
    numbers[places] = np.cumsum(is_first) - 1
    return pixels.take(places[is_first], axis=0), numbers
