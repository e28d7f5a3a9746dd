"""Walks a raster in strips, so that memory does not grow with the picture."""

import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from tfspectral.cube import Raster
from tfspectral.errors import InputError
from tfspectral.threads import WORKERS, one_ahead

STRIP_VALUES = 2**25
THIN_STRIP_VALUES = 2**22  # The memory of such a strip is used again for the next, and is still in the cache.


@dataclass
class Computed:
    """A raster from a function of the region."""

    shape: tuple[int, ...]
    compute: Callable[[tuple[slice, slice]], np.ndarray]
    is_per_pixel: bool = False

    def __getitem__(self, region: tuple[slice, slice]) -> np.ndarray:
        return self.compute(region)


def is_per_pixel(raster: Raster) -> bool:
    """It says that a region costs no more than its own pixels, so it may be read in thin strips, several at once."""
    return getattr(raster, "is_per_pixel", False)


def spans(length: int, longest: int) -> list[slice]:
    """Near-equal slices of at most `longest` that cover `length`. Long ones are multiples of 32."""
    unit = 32 if length > longest >= 128 else 1
    size = -(-length // -(-length // (longest - longest % unit)))
    size += -size % unit
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def strips(raster: Raster, axis: int = 0) -> Iterator[tuple[slice, np.ndarray]]:
    """Blocks of whole rows (axis 0) or whole columns (axis 1), each with its place."""
    across = slice(0, raster.shape[1 - axis])
    values, workers = (min(STRIP_VALUES, THIN_STRIP_VALUES), WORKERS) if is_per_pixel(raster) else (STRIP_VALUES, 1)
    thickness = max(1, values // (across.stop * raster.shape[2]))

    def block(span: slice) -> tuple[slice, np.ndarray]:
        return span, np.asarray(raster[(across, span) if axis else (span, across)], np.float32)

    return one_ahead(block, spans(raster.shape[axis], thickness), workers)


def map_strips(raster: Raster, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """`function` of each strip of rows, joined."""
    require_memory(raster.shape[:2], 4)
    return np.concatenate([function(block) for _, block in strips(raster)])


def masked(raster: Raster, valid: np.ndarray | None) -> Raster:
    """`raster` with NaN in each pixel where `valid` (height × width) is False."""
    if valid is None or valid.all():
        return raster
    return Computed(
        raster.shape, lambda region: np.where(valid[region][..., None], raster[region], np.nan), is_per_pixel(raster)
    )


def require_memory(shape: tuple[int, ...], item_bytes: int) -> None:
    """Refuse an array that is larger than the machine's memory, before any of it is read."""
    size, memory = math.prod(shape) * item_bytes, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if size > memory:
        raise InputError(
            f"its {' × '.join(map(str, shape))} values need {size / 1e9:,.0f} GB of memory, "
            f"and the machine has {memory / 1e9:,.0f} GB"
        )
