"""Colour spaces: how a file's values become linear light on sRGB's primaries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from tfspectral.errors import InputError
from tfspectral.io.pixels import to_unit_range
from tfspectral.runtime import Tensor

Curve = Callable[[np.ndarray], np.ndarray]

# Chromaticities are x and y of white, red, green and blue, in that order, as in PNG's cHRM chunk.
_D65 = (0.3127, 0.3290)
SRGB_PRIMARIES = (*_D65, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06)
ADOBE_PRIMARIES = (*_D65, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06)
D50_WHITE = np.array([0.9642, 1.0, 0.8249])
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_BLOCK = 2**15  # So few pixels stay in the processor's cache.


def decode_srgb(values: Tensor, ops: Any = np) -> Tensor:
    """Linear values from sRGB's. The curve continues beyond 0–1. `ops` may be Keras's."""
    return ops.where(values <= 0.04045, values / 12.92, ops.power((ops.maximum(values, 0.04045) + 0.055) / 1.055, 2.4))


def encode_srgb(linear: Tensor, ops: Any = np) -> Tensor:
    """The inverse of `decode_srgb`."""
    curved = 1.055 * ops.power(ops.maximum(linear, 0.0031308), 1 / 2.4) - 0.055
    return ops.where(linear <= 0.0031308, linear * 12.92, curved)


def power_curve(gamma: float) -> Curve:
    return partial(_power, gamma)


def _power(gamma: float, values: np.ndarray) -> np.ndarray:
    return np.sign(values) * np.abs(values) ** gamma


def _decode_bt709(values: np.ndarray) -> np.ndarray:
    return np.where(values < 0.081, values / 4.5, ((np.maximum(values, 0.081) + 0.099) / 1.099) ** (1 / 0.45))


@dataclass(eq=False)
class ColourSpace:
    """A tone curve for each channel, then a matrix.

    Attributes:
        name: what messages call it.
        curves: for each channel, linear values from those on the 0–1 scale.
        matrix: 3 × 3. It times a column of linear values gives them on sRGB's primaries.
    """

    name: str
    curves: Sequence[Curve]
    matrix: np.ndarray
    _tables: dict[np.dtype, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    def to_linear(self, pixels: np.ndarray) -> np.ndarray:
        """Linear float32 values on sRGB's primaries. Colours outside sRGB fall outside 0–1.

        `pixels` are ... × 3: floats on the 0–1 scale, or uint8 or uint16, which are quicker.

        >>> adobe = from_primaries("Adobe RGB", power_curve(2.2), ADOBE_PRIMARIES)
        >>> [round(float(value), 2) for value in adobe.to_linear(np.array([0, 255, 0], np.uint8))]
        [-0.4, 1.0, -0.04]
        """
        colours, matrix = pixels.reshape(-1, 3), self.matrix.T.astype(np.float32)
        linear = np.empty(colours.shape, np.float32)
        for start in range(0, len(colours), _BLOCK):
            block = slice(start, start + _BLOCK)
            np.matmul(self._decoded(colours[block].T).T, matrix, out=linear[block])
        return linear.reshape(pixels.shape)

    def _decoded(self, channels: np.ndarray) -> np.ndarray:
        """3 × pixels, through the curves."""
        if channels.dtype not in (np.uint8, np.uint16):
            return np.array([curve(channel) for curve, channel in zip(self.curves, channels)], np.float32)
        if channels.dtype not in self._tables:
            levels = to_unit_range(np.arange(256**channels.itemsize, dtype=channels.dtype))
            self._tables[channels.dtype] = np.array([curve(levels) for curve in self.curves], np.float32)
        return np.array([table.take(channel) for table, channel in zip(self._tables[channels.dtype], channels)])

    @property
    def is_linear(self) -> bool:
        return self._follows(power_curve(1))

    @property
    def is_srgb(self) -> bool:
        """The many sRGB profiles differ in their rounding."""
        return self._follows(decode_srgb) and np.allclose(self.matrix, np.eye(3), atol=2e-3)

    def _follows(self, expected: Curve) -> bool:
        levels = np.linspace(0, 1, 33)
        return all(np.allclose(curve(levels), expected(levels), rtol=2e-3, atol=5e-4) for curve in self.curves)


def to_xyz_matrix(primaries: Sequence[float]) -> np.ndarray:
    """3 × 3, from linear RGB to XYZ under the space's own white, whose Y is 1."""
    x, y = np.reshape(primaries, (4, 2)).T
    xyz = np.array([x, y, 1 - x - y])
    return xyz[:, 1:] * np.linalg.solve(xyz[:, 1:], xyz[:, 0] / y[0])


def from_xyz(name: str, curves: Sequence[Curve], to_xyz: np.ndarray) -> ColourSpace:
    """The space whose linear values `to_xyz` takes to XYZ. Bradford's adaptation keeps its white neutral."""
    own, srgb = (_BRADFORD @ matrix for matrix in (to_xyz, to_xyz_matrix(SRGB_PRIMARIES)))
    with np.errstate(all="ignore"):
        matrix = np.linalg.solve(srgb, own * (srgb.sum(1) / own.sum(1))[:, None])
    if not np.isfinite(matrix).all() or abs(np.linalg.det(matrix)) < 1e-3:
        raise InputError(f"its colour space ({name}) has impossible primaries: export it again as sRGB")
    return ColourSpace(name, curves, matrix)


def from_primaries(name: str, curve: Curve, primaries: Sequence[float]) -> ColourSpace:
    return from_xyz(name, [curve] * 3, to_xyz_matrix(primaries))


def from_gamma(source: str, gamma: float | None, primaries: Sequence[float] | None) -> ColourSpace | None:
    """The space that a file names by a decoding gamma, by chromaticities, or by both. None if that is sRGB."""
    is_srgb_gamut = primaries is None or np.allclose(primaries, SRGB_PRIMARIES, atol=1e-3)
    if is_srgb_gamut and (gamma is None or abs(gamma - 2.2) < 0.01):  # Programs write 2.2 to mean sRGB's curve.
        return None
    if gamma is not None and not 0.1 <= gamma <= 10:
        raise InputError(f"{source} gives an impossible gamma of {gamma:g}: export it again as sRGB")
    curve, name = (decode_srgb, "the primaries") if gamma is None else (power_curve(gamma), f"gamma {gamma:.3g}")
    return from_primaries(f"{name} from {source}", curve, primaries or SRGB_PRIMARIES)


# The sRGB of solid inks on a usual coated press, by whether cyan, magenta and yellow are printed. Then black ink.
_INKS = np.array(
    [
        [[(255, 255, 255), (255, 242, 0)], [(236, 0, 140), (237, 28, 36)]],
        [[(0, 174, 239), (0, 166, 81)], [(46, 49, 146), (54, 54, 57)]],
    ],
    np.float32,
)
_BLACK_INK = np.array([35, 31, 32], np.float32)


def as_printed(inks: np.ndarray) -> np.ndarray:
    """8-bit sRGB from height × width × 4 CMYK that has no profile, by Neugebauer's mixing of solid inks."""
    printed = np.empty((*inks.shape[:2], 3), np.uint8)
    for row, coverage in zip(printed, map(to_unit_range, inks)):
        cyan, magenta, yellow = np.stack([1 - coverage.T[:3], coverage.T[:3]], -1)
        mixed = np.einsum("pc,pm,py->pcmy", cyan, magenta, yellow).reshape(-1, 8) @ _INKS.reshape(8, 3)
        row[:] = np.round(mixed * (1 - coverage[:, 3:] * (1 - _BLACK_INK / 255)))
    return printed


# The code points of ITU-T H.273. In both tables, 2 is "unspecified".
_P3 = (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)
_CODED_PRIMARIES = {
    **dict.fromkeys((1, 2), ("sRGB", SRGB_PRIMARIES)),
    5: ("BT.601 (625 lines)", (*_D65, 0.64, 0.33, 0.29, 0.60, 0.15, 0.06)),
    **dict.fromkeys((6, 7), ("BT.601 (525 lines)", (*_D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070))),
    9: ("BT.2020", (*_D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046)),
    11: ("DCI-P3", (0.314, 0.351, *_P3)),
    12: ("Display P3", (*_D65, *_P3)),
}
_CODED_CURVES: dict[int, Curve] = {
    **dict.fromkeys((1, 6, 14, 15), _decode_bt709),
    **dict.fromkeys((2, 13), decode_srgb),
    4: power_curve(2.2),
    5: power_curve(2.8),
    8: power_curve(1),
}
_HDR_CURVES = {16: "PQ", 18: "HLG"}


def require_standard_range(transfer: int) -> None:
    if transfer in _HDR_CURVES:
        raise InputError(
            f"it is an HDR picture ({_HDR_CURVES[transfer]}), whose values have no fixed white: "
            "export it as sRGB or Display P3, or use the RAW file"
        )


def from_code_points(primaries: int, transfer: int) -> ColourSpace | None:
    """The space that PNG's cICP chunk or HEIF's nclx box names. None if that is sRGB."""
    require_standard_range(transfer)
    if primaries not in _CODED_PRIMARIES or transfer not in _CODED_CURVES:
        raise InputError(
            f"its colour space (H.273 primaries {primaries}, transfer {transfer}) is not supported: export it as sRGB"
        )
    name, chromaticities = _CODED_PRIMARIES[primaries]
    space = from_primaries(f"{name}, H.273 transfer {transfer}", _CODED_CURVES[transfer], chromaticities)
    return None if space.is_srgb else space
