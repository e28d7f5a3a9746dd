"""How a cube or a photo looks, for the figure and the viewer."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tfspectral import colorimetry
from tfspectral.inference.sources import Source
from tfspectral.io.colour_spaces import encode_srgb
from tfspectral.io.photos import Photo
from tfspectral.io.pixels import to_eight_bits
from tfspectral.regions.shapes import Region
from tfspectral.strips import strips

_LONGEST_SIDE = 1000
_WHITE_QUANTILE = 0.998


class Colouring:
    """Turns spectra into linear RGB, in which a flat spectrum is grey. It can do without missing bands.

    In false colours, red, green and blue are the longest, middle and shortest third of the bands.
    """

    def __init__(self, wavelengths: np.ndarray) -> None:
        visible = wavelengths[(wavelengths >= 400) & (wavelengths <= 700)]
        self.is_true = bool(len(visible) >= 8 and visible[0] <= 460 and visible[-1] >= 640)
        if self.is_true:
            weights = colorimetry.xyz_matrix(wavelengths)
            to_rgb = weights.sum(0)[:, None] * colorimetry.xyz_to_srgb_matrix()
        else:
            positions = (np.arange(len(wavelengths)) + 0.5) / len(wavelengths)
            weights, to_rgb = np.exp(-(((positions[:, None] - [5 / 6, 1 / 2, 1 / 6]) * 6) ** 2)), np.eye(3)
        self._weights, self._to_rgb = weights.astype(np.float32), to_rgb / to_rgb.sum(0)

    def __call__(self, spectra: np.ndarray) -> np.ndarray:
        known = np.isfinite(spectra)
        with np.errstate(invalid="ignore", over="ignore"):
            return np.where(known, spectra, 0) @ self._weights / (known @ self._weights) @ self._to_rgb


class Thumbnail:
    """Every `stride`-th pixel of a picture, with its regions. It keeps neither the photo nor the cube in memory.

    A cube takes long to read, so it is opened again, with `reopen`, only if its `pixels` are asked for.
    """

    def __init__(self, source: Source, regions: Sequence[Region], reopen: Callable[[], Source]) -> None:
        self.height, self.width, _ = source.spectra.shape
        self.stride, self.regions = -(-max(self.height, self.width) // _LONGEST_SIDE), regions
        self._pixels: np.ndarray | Callable[[], np.ndarray] = (
            _of_photo(source.reconstruction.photo, self.stride)
            if source.reconstruction
            else partial(_of_cube, reopen, self.stride)
        )

    def pixels(self) -> np.ndarray:
        """As 8-bit sRGB. Where there are no values, they are white."""
        return self._pixels() if callable(self._pixels) else self._pixels


def _of_photo(photo: Photo, stride: int) -> np.ndarray:
    sample = np.s_[::stride, ::stride]
    colours = photo.plain(sample)[..., :3]
    if photo.opaque is not None:
        colours = np.where(photo.opaque[sample][..., None], colours, np.nan)
    return _exposed(colours) if photo.is_linear else to_eight_bits(np.nan_to_num(colours, nan=1).clip(0, 1))


def _of_cube(reopen: Callable[[], Source], stride: int) -> np.ndarray:
    cube = reopen()
    colouring = Colouring(cube.labels.wavelengths)
    parts = [colouring(block[-rows.start % stride :: stride, ::stride]) for rows, block in strips(cube.spectra)]
    return _exposed(np.concatenate(parts))


def _exposed(linear: np.ndarray) -> np.ndarray:
    """So that the bright parts are white."""
    lit = linear[linear > 0]
    white = np.quantile(lit, _WHITE_QUANTILE) if lit.size else 1
    return to_eight_bits(encode_srgb(np.nan_to_num(linear / white, nan=1).clip(0, 1)))
