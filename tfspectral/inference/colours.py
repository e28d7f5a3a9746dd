"""An 8-bit photo repeats its colours, so a function of colour need see each only once."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from tfspectral.cube import Raster
from tfspectral.inference.picture import Picture
from tfspectral.io.palettes import Palette, distinct
from tfspectral.io.pixels import to_unit_range
from tfspectral.strips import spans
from tfspectral.threads import WORKERS, in_parallel

BLOCK = 2**16  # Fewer pixels would suit the cache, but each of NumPy's calls has its own cost.
_FEW_PIXELS, _LARGE_REGION, _MANY_PIXELS = 2**12, 2**16, 2**20
_TABLE_VALUES = 2**26


class ByColour:
    """A raster of `function`, which maps colours × channels, as floats in the model's encoding, to colours × `depth`.

    `function` is given `block` colours at a time, in `workers` threads. Once a large region of an 8-bit photo is asked
    for, the photo gets one table for all its colours, if that is not too large. Otherwise each region gets its own.
    """

    is_per_pixel = True

    def __init__(
        self,
        picture: Raster,
        function: Callable[[np.ndarray], np.ndarray],
        depth: int,
        block: int = BLOCK,
        workers: int = WORKERS,
    ) -> None:
        self.shape = (*picture.shape[:2], depth)
        self._picture = picture if isinstance(picture, Picture) else None
        self._pixels: Raster = self._picture.photo.pixels if self._picture else picture
        self._function, self._block, self._workers = function, block, workers
        is_eight_bit = getattr(self._pixels, "dtype", None) == np.uint8 and picture.shape[2] == 3
        self._repeats = is_eight_bit and not (self._picture and self._picture.flat)

    def __getitem__(self, region: tuple[slice, slice]) -> np.ndarray:
        block = self._pixels[region]
        pixels = block.reshape(-1, block.shape[2])
        if not self._repeats or not _FEW_PIXELS < len(pixels) < 2**32:
            gain = self._picture.flat_gain(region) if self._picture else None
            values = self._computed(pixels, None if gain is None else gain.reshape(pixels.shape))
        elif len(pixels) >= _LARGE_REGION and self._whole_table:
            palette, table = self._whole_table
            values = table.take(palette.numbers(pixels), axis=0)
        else:
            colours, numbers = distinct(pixels)
            values = self._computed(colours).take(numbers, axis=0)
        return values.reshape(*block.shape[:2], self.shape[2])

    def _computed(self, pixels: np.ndarray, flat_gain: np.ndarray | None = None) -> np.ndarray:
        def compute(span: slice) -> np.ndarray:
            gain = None if flat_gain is None else flat_gain[span]
            part = np.asfortranarray(pixels[span])  # Each channel in one piece is quicker to work on.
            return self._function(self._picture.encoded(part, gain) if self._picture else to_unit_range(part))

        if len(pixels) <= self._block:
            return compute(slice(None))
        values = np.empty((len(pixels), self.shape[2]), np.float32)

        def fill(span: slice) -> None:
            values[span] = compute(span)

        in_parallel(fill, spans(len(pixels), self._block), self._workers)
        return values

    @cached_property
    def _whole_table(self) -> tuple[Palette, np.ndarray] | None:
        """The photo's colours, and a row for each."""
        height, width, depth = self.shape
        if height * width < _MANY_PIXELS:
            return None
        palette = self._picture.photo.palette if self._picture else Palette(self._pixels[:, :])
        return None if len(palette.colours) * depth > _TABLE_VALUES else (palette, self._computed(palette.colours))
