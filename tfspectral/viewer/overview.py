"""What the page needs to know of the whole cube: its picture, the ends of its colour bars, and its flags' shares."""

import imagecodecs
import numpy as np

from tfspectral.io.colour_spaces import encode_srgb
from tfspectral.io.picture_writers import encode_png
from tfspectral.io.pixels import to_eight_bits
from tfspectral.regions.thumbnails import Colouring
from tfspectral.viewer.pyramid import Grid, Place
from tfspectral.viewer.tiles import Tile, doubt, flag_bits

_PIECE_SIDE = 4096  # Every browser takes a picture of this size.
_LOSSLESS_PIXELS = 2**21
_SAMPLED_VALUES = 2**21
_BACKGROUND = (0x2B, 0x2F, 0x36)  # That of the canvas, in style.css.


class Overview:
    """Gathers from each tile in turn. `usual` is a value within a few powers of ten of the cube's."""

    def __init__(self, grid: Grid, wavelengths: np.ndarray, usual: float, dark: float) -> None:
        self._side, self._usual, self._dark = grid.side, usual, dark
        self._colouring = Colouring(wavelengths)
        self._linear = np.empty((len(grid.rows), len(grid.columns), 3), np.float16)
        self._stride = 1 + int((self._linear[..., 0].size * len(wavelengths) / _SAMPLED_VALUES) ** 0.5)
        self._spectra: list[np.ndarray] = []
        self._doubts: list[np.ndarray] = []
        self._flag_counts: list[np.ndarray] = []

    def add(self, place: Place, tile: Tile) -> None:
        known = np.isfinite(tile.table.spectra)
        with np.errstate(invalid="ignore", over="ignore"):
            colours = (self._colouring(tile.table.spectra) / self._usual).astype(np.float16)
        top, left = place.row * self._side, place.column * self._side
        self._linear[top : top + self._side, left : left + self._side] = colours.take(tile.rows, axis=0)
        sample = tile.every(self._stride)
        self._spectra.append(sample.spectra.reshape(-1, known.shape[1]))
        if (doubts := doubt(sample, self._dark)) is not None:
            self._doubts.append(doubts.ravel())
        pixels = np.bincount(tile.rows.ravel()) * known.any(1)
        self._flag_counts.append(np.bincount(flag_bits(tile.table), pixels, minlength=4))

    def ranges(self) -> list[list[float] | None]:
        """For each band, the values at the ends of its colour bar."""
        return [_bulk(band, 0.005) for band in np.concatenate(self._spectra).T]

    def doubt_range(self) -> list[float]:
        return _bulk(np.concatenate([[], *self._doubts]), 0.02) or [0, 1]

    def flag_shares(self) -> list[float]:
        counts = np.sum(self._flag_counts, axis=0)
        return (counts / max(counts.sum(), 1)).tolist()

    def pieces(self) -> list[tuple[int, int, bytes]]:
        """The picture as PNG or JPEG files, each after its first row and column. Its bright parts are white."""
        sample = self._linear[:: self._stride, :: self._stride].astype(np.float32)
        white = max((_bulk(sample.ravel(), 0.002) or [0, 1])[1], 1e-6)
        with np.errstate(invalid="ignore"):
            every_half = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
            encoded = to_eight_bits(encode_srgb(np.clip(every_half / white, 0, 1)))
        pieces, is_small = [], self._linear[..., 0].size <= _LOSSLESS_PIXELS
        for top in range(0, self._linear.shape[0], _PIECE_SIDE):
            for left in range(0, self._linear.shape[1], _PIECE_SIDE):
                linear = self._linear[top : top + _PIECE_SIDE, left : left + _PIECE_SIDE]
                pixels = encoded[linear.view(np.uint16)]
                pixels[np.isnan(linear[..., 0])] = _BACKGROUND
                pieces.append((top, left, encode_png(pixels, 6) if is_small else _encode_jpeg(pixels)))
        return pieces


def _encode_jpeg(pixels: np.ndarray) -> bytes:
    return bytes(imagecodecs.jpeg8_encode(pixels, level=93, subsampling="444"))


def _bulk(values: np.ndarray, tail: float) -> list[float] | None:
    """The range that leaves out the share `tail` at each end. It is never empty."""
    finite = values[np.isfinite(values)]
    if not finite.size:
        return None
    low, high = np.quantile(finite, [tail, 1 - tail]).tolist()
    margin = 0 if high > low else abs(low) / 10 or 1
    return [low - margin, high + margin]
