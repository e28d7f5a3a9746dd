"""The camera: sensitivity curves and a transfer function, which map a spectrum to a pixel.

Methods take `ops`, which is NumPy or `keras.ops`, so one formula renders pictures and carries gradients.
"""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tfspectral import colorimetry
from tfspectral.cube import checked_wavelengths, describe_bands
from tfspectral.errors import InputError
from tfspectral.io.colour_spaces import decode_srgb, encode_srgb
from tfspectral.io.curves import read_curves
from tfspectral.runtime import Tensor, uses_tensorflow

TONE_KNOTS = np.linspace(0, 1, 17) ** 1.5
_GAMMA_TOE = 1e-5  # Below this a pure gamma curve is a straight line, which keeps its slope finite.


@dataclass(frozen=True, eq=False)
class Camera:
    """Maps spectra at `wavelengths` (nm) to pixels.

    Attributes:
        name: a label for people. No behaviour depends on it.
        matrix: bands × channels; a spectrum times it is the linear response.
        transfer: "linear", "srgb" or a gamma such as "2.2". Any but "linear" clips to 0–1 and has 8 bits.
        tone: an optional contrast curve after the transfer function, as the value before it at each of `TONE_KNOTS`.
        exposed_per_picture: each picture has a gain of its own, which the RGB loss must allow.
        is_fitted: the curves were estimated from pictures, so they are rough.
        has_srgb_primaries: the linear channels are sRGB's, so any colour-managed photo can be converted to them.
        gives_xyz: the linear channels are the CIE's X, Y and Z.

    >>> camera = Camera("two bands", np.array([500.0, 600.0]), np.array([[1.0], [0.5]]))
    >>> camera(np.array([0.25, 0.5])).tolist()
    [0.5]
    """

    name: str
    wavelengths: np.ndarray
    matrix: np.ndarray
    transfer: str = "linear"
    tone: tuple[float, ...] | None = None
    exposed_per_picture: bool = False
    is_fitted: bool = False
    has_srgb_primaries: bool = False
    gives_xyz: bool = False

    @property
    def channels(self) -> int:
        return self.matrix.shape[1]

    @property
    def is_linear(self) -> bool:
        return self.transfer == "linear"

    @property
    def encoding(self) -> str:
        """The kind of pixel that the camera gives: "linear", or "srgb" for any display encoding."""
        return "linear" if self.is_linear else "srgb"

    def respond(self, spectra: Tensor, ops: Any = np) -> Tensor:
        """The linear response, before clipping and encoding."""
        return exact_product(spectra, self.matrix, ops)

    def __call__(self, spectra: Tensor, ops: Any = np) -> Tensor:
        """Pixels from spectra: clipped and encoded, but not rounded."""
        response = self.respond(spectra, ops)
        return response if self.is_linear else self.encode(ops.clip(response, 0.0, 1.0), ops)

    def capture(self, spectra: Tensor, ops: Any = np) -> Tensor:
        """The picture that a network sees: rounded to 8 bits, unless the camera is linear."""
        picture = self(spectra).astype(np.float32, copy=False) if ops is np else self(spectra, ops)
        return picture if self.is_linear else ops.round(picture * 255) / np.float32(255)

    def encode(self, linear: Tensor, ops: Any = np) -> Tensor:
        """Pixel values from linear ones. The curve continues beyond 0–1."""
        if self.is_linear:
            return linear
        if self.transfer == "srgb":
            encoded = encode_srgb(linear, ops)
        else:
            encoded = linear * ops.power(ops.maximum(linear, _GAMMA_TOE), 1 / float(self.transfer) - 1)
        return _piecewise_linear(encoded, np.array(self.tone), TONE_KNOTS, ops) if self.tone else encoded

    def decode(self, picture: Tensor, ops: Any = np) -> Tensor:
        """Linear values from pixel values: the inverse of `encode`."""
        if self.is_linear:
            return picture
        if self.tone:
            picture = _piecewise_linear(picture, TONE_KNOTS, np.array(self.tone), ops)
        if self.transfer == "srgb":
            return decode_srgb(picture, ops)
        gamma = float(self.transfer)
        return picture * ops.power(ops.maximum(picture, _GAMMA_TOE ** (1 / gamma)), gamma - 1)

    def scaled(self, gain: float) -> "Camera":
        """The camera for spectra that have been divided by `gain`."""
        return replace(self, matrix=self.matrix * gain)

    def to_config(self) -> dict[str, Any]:
        return asdict(self) | {"wavelengths": self.wavelengths.tolist(), "matrix": self.matrix.tolist()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Camera":
        arrays: dict[str, Any] = {name: np.array(config[name], float) for name in ("wavelengths", "matrix")}
        name = config["name"]  # The first release saved these three facts only as the name.
        facts = {"is_fitted": name == "fitted", "has_srgb_primaries": name == "srgb", "gives_xyz": name == "cie1964"}
        return replace(cls(**facts | config | arrays), tone=tuple(config["tone"]) if config["tone"] else None)


# For the sRGB curve alone, where the sensitivities are unknown.
SRGB_ENCODING = Camera("srgb", np.empty(0), np.empty((0, 3)), "srgb", has_srgb_primaries=True)


def exact_product(values: Tensor, matrix: np.ndarray, ops: Any = np) -> Tensor:
    """`values @ matrix`. On recent GPUs TensorFlow rounds float32 factors to ten bits (TF32), and spares float64."""
    if ops is np or not uses_tensorflow():
        return ops.matmul(values, matrix.astype(np.float32))
    rows = ops.cast(ops.reshape(values, (-1, len(matrix))), "float64")
    product = ops.cast(ops.matmul(rows, matrix.astype(np.float64)), "float32")
    return ops.reshape(product, (*ops.shape(values)[:-1], matrix.shape[1]))


def _piecewise_linear(values: Any, knots: np.ndarray, heights: np.ndarray, ops: Any) -> Any:
    slopes = np.diff(heights) / np.diff(knots)
    result = ops.minimum(values, 0.0) + float(slopes[0]) * ops.maximum(values, 0.0)  # Below 0 there is no curve.
    for knot, bend in zip(knots[1:-1], np.diff(slopes)):
        result = result + float(bend) * ops.maximum(values - float(knot), 0.0)
    return result


def load_camera(
    name: str | Path, wavelengths: Any, transfer: str | None = None, illuminant: colorimetry.Light | None = None
) -> Camera:
    """`srgb`, `cie1964` or a file of curves, sampled at `wavelengths`.

    `transfer` replaces the camera's own transfer function. `illuminant` lights the cube, in place of D65 for
    `srgb` and of equal energy for the others. It is a name such as "A" or "3200K", a lamp's file, or a `Lamp`.

    >>> camera = load_camera("srgb", range(400, 701, 10))
    >>> camera(np.full(31, 0.18)).round(2).tolist()
    [0.46, 0.46, 0.46]
    """
    wavelengths = checked_wavelengths(wavelengths)
    kind = str(name).lower()
    if kind == "srgb":
        matrix = colorimetry.xyz_matrix(wavelengths, light=illuminant or "D65") @ colorimetry.xyz_to_srgb_matrix()
    elif kind == "cie1964":
        matrix = colorimetry.xyz_matrix(wavelengths, colorimetry.CIE_1964, illuminant or "E")
    elif Path(name).is_file():
        light = colorimetry.illuminant(illuminant, wavelengths) if illuminant else 1
        matrix = read_curves(Path(name), wavelengths) * (light * colorimetry.band_widths(wavelengths))[:, None]
        matrix, kind = matrix / matrix.sum(0).max(), Path(name).name
    else:
        raise InputError(f"--camera {name}: it is neither srgb, cie1964 nor an existing file of curves")
    if not matrix.any():
        raise InputError(f"--camera {name} sees nothing of {describe_bands(wavelengths)}")
    transfer = checked_transfer(transfer or ("srgb" if kind == "srgb" else "linear"))
    return Camera(kind, wavelengths, matrix, transfer, has_srgb_primaries=kind == "srgb", gives_xyz=kind == "cie1964")


def checked_transfer(transfer: str) -> str:
    is_gamma = transfer.replace(".", "", 1).isdecimal() and 1 <= float(transfer) <= 4
    if transfer not in ("linear", "srgb") and not is_gamma:
        raise InputError(f"--transfer {transfer}: choose linear, srgb or a gamma from 1 to 4")
    return transfer
