"""An 8-bit photo repeats its colours, so a function of colour need see each only once."""

import numpy as np

from tfspectral.cube import Raster
from tfspectral.inference.exposure import CorrectedPicture, Samples
from tfspectral.io.photos import to_unit_range

_FEW_PIXELS = 2**12


class DistinctColours:
    """`values` are a region's colours × channels. Those of a small or deep picture are simply its pixels."""

    def __init__(self, picture: Raster, region: tuple[slice, slice]) -> None:
        evenly_corrected = picture if isinstance(picture, CorrectedPicture) and not picture.flat else None
        pixels = (evenly_corrected.pixels if evenly_corrected else picture)[region]
        self._size, self.values = pixels.shape[:2], pixels.reshape(-1, pixels.shape[2])
        self._numbers: np.ndarray | None = None
        if pixels.dtype == np.uint8 and pixels.shape[2] == 3 and _FEW_PIXELS < len(self.values) < 2**32:
            self.values, self._numbers = _distinct(self.values)
        if evenly_corrected:
            self.values = evenly_corrected.correct(Samples(to_unit_range(self.values)))

    def spread(self, results: np.ndarray) -> np.ndarray:
        """Height × width × depth, from a row for each of `values`."""
        return (results if self._numbers is None else results.take(self._numbers, axis=0)).reshape(*self._size, -1)


def _distinct(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The colours, and which of them each pixel has. Sorting colour and place as one number beats an argsort."""
    pairs = np.arange(len(pixels), dtype="<i8")
    for channel in range(3):
        pairs.view(np.uint8)[4 + channel :: 8] = pixels[:, channel]
    pairs.sort()
    places, colours = pairs.view("<u4").reshape(-1, 2).T
    is_first = np.concatenate([[True], colours[1:] != colours[:-1]])
    numbers = np.empty(len(pixels), np.intp)
    numbers[places] = np.cumsum(is_first) - 1
    return pixels.take(places[is_first], axis=0), numbers
