"""Walks a raster in strips, so that memory does not grow with the picture."""

from collections.abc import Callable, Iterator

import numpy as np

from tfspectral.cube import Raster
from tfspectral.threads import one_ahead

STRIP_VALUES = 2**25


def spans(length: int, longest: int) -> list[slice]:
    """Near-equal slices of at most `longest` that cover `length`. Long ones are multiples of 32."""
    unit = 32 if length > longest >= 128 else 1
    size = -(-length // -(-length // (longest - longest % unit)))
    size += -size % unit
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def strips(raster: Raster, axis: int = 0) -> Iterator[tuple[slice, np.ndarray]]:
    """Blocks of whole rows (axis 0) or whole columns (axis 1), each with its place."""
    across = slice(0, raster.shape[1 - axis])
    thickness = max(1, STRIP_VALUES // (across.stop * raster.shape[2]))

    def block(span: slice) -> tuple[slice, np.ndarray]:
        return span, np.asarray(raster[(across, span) if axis else (span, across)], np.float32)

    return one_ahead(block, spans(raster.shape[axis], thickness))


def map_strips(raster: Raster, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    return np.concatenate([function(block) for _, block in strips(raster)])
