"""One self-contained page for looking at a cube."""

import base64
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from tfspectral.cube import Cube
from tfspectral.evaluation.pages import display_colours, render_page
from tfspectral.io.cube_readers import read_cube
from tfspectral.io.cube_writers import flags_path, uncertainty_path
from tfspectral.io.photos import encode_png, read_photo

MAX_VALUES = 2**23  # A 512 × 512 × 31 cube is shown whole; of a larger one, every n-th pixel.
_MISSING = 65535


def viewer_page(path: Path, wavelengths: str | None = None) -> str:
    """Also shows the uncertainty and flags that `predict --uncertainty` wrote beside the cube."""
    cube = read_cube(path, wavelengths)
    height, width, _ = cube.values.shape
    stride = int(np.ceil((cube.values.size / MAX_VALUES) ** 0.5))
    values = _thinned(cube, stride)
    data = {
        "name": path.stem,
        "width": values.shape[1],
        "height": values.shape[0],
        "stride": stride,
        "wavelengths": cube.wavelengths.tolist(),
        "units": cube.units,
        "picture": _png_url(display_colours(values, cube.wavelengths)),
        "values": _packed(values),
    }
    if uncertainty_path(path).exists():
        intervals = read_cube(uncertainty_path(path), cube.wavelengths)
        if intervals.values.shape == cube.values.shape:
            data["uncertainty"] = _packed(_thinned(intervals, stride))
    if flags_path(path).exists():
        flags = read_photo(flags_path(path), allow_grey=True).pixels[::stride, ::stride]
        data["flags"] = _png_url(np.dstack([flags, flags.max(-1)]))
    return render_page("viewer.html", data=data, title=path.name, cube=cube, size=(width, height))


def _thinned(cube: Cube, stride: int) -> np.ndarray:
    values = np.array(cube.values[::stride, ::stride])
    return values if cube.mask is None else np.where(cube.mask[::stride, ::stride, None], values, np.nan)


def _png_url(pixels: np.ndarray) -> str:
    return "data:image/png;base64," + base64.b64encode(encode_png(pixels)).decode()


def _packed(values: np.ndarray) -> dict[str, Any]:
    """16 bits for each value, on a square-root scale, so that dark ones keep their digits."""
    finite = np.isfinite(values)
    known = values if finite.all() else values[finite]
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 1.0)
    span = high - low or 1.0
    codes = np.where(finite, np.round(np.sqrt(np.maximum(values - low, 0) / span) * (_MISSING - 1)), _MISSING).astype(
        "<u2"
    )
    bright = float(np.quantile(known.ravel()[::7], 0.999)) if known.size else high
    return {
        "low": low,
        "span": span,
        "bright": bright,
        "codes": base64.b64encode(zlib.compress(codes.tobytes(), 1)).decode(),
    }
