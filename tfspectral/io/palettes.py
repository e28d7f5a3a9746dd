"""The distinct colours among pixels of three 8-bit channels."""

from functools import cached_property

import numpy as np

from tfspectral.strips import spans

ALL_COLOURS = 2**24


def keys_of(pixels: np.ndarray) -> np.ndarray:
    """Each colour as one number: the four bytes from its first, without the last."""
    padded = np.append(pixels, np.uint8(0))
    return np.ndarray(len(padded) // 3, "<u4", padded, strides=(3,)) & (ALL_COLOURS - 1)


def colours_of(keys: np.ndarray) -> np.ndarray:
    return keys.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :3]


def distinct(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The colours, and which of them each pixel has. Sorting colour and place as one number beats an argsort."""
    pairs = np.arange(len(pixels), dtype="<i8")
    pairs.view("<u4")[1::2] = keys_of(pixels)
    pairs.sort()
    places, keys = pairs.view("<u4").reshape(-1, 2).T
    is_first = np.concatenate([[True], keys[1:] != keys[:-1]])
    numbers = np.empty(len(pixels), np.intp)
    numbers[places] = np.cumsum(is_first) - 1
    return pixels.take(places[is_first], axis=0), numbers


class Palette:
    """The `colours` of a whole photo, height × width × 3."""

    def __init__(self, pixels: np.ndarray) -> None:
        seen = np.zeros(ALL_COLOURS, bool)
        for span in spans(pixels.shape[0], 1 + 2**16 // pixels.shape[1]):
            seen[keys_of(pixels[span, :])] = True
        self._keys = np.flatnonzero(seen)
        self.colours = colours_of(self._keys)

    def numbers(self, pixels: np.ndarray) -> np.ndarray:
        """Which of the colours each of these pixels has."""
        return self._numbers.take(keys_of(pixels))

    @cached_property
    def _numbers(self) -> np.ndarray:
        numbers = np.zeros(ALL_COLOURS, np.int32)
        numbers[self._keys] = np.arange(len(self._keys))
        return numbers
