"""What tiling needs to know of a model, whether it runs here or on a server."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfspectral.camera import Camera
from tfspectral.errors import InputError
from tfspectral.io.cube_writers import Labels
from tfspectral.io.photos import Photo

PIXEL_TILE = 128  # For a per-pixel network: so few pixels stay in the processor's cache.


@dataclass
class Predictor:
    """
    Attributes:
        run: maps batch × height × width × channels floats to spectra.
        radius: how far from a pixel the network looks, or None if it may look at the whole picture.
        tile: the longest side of a tile, without the `radius` around it.
        max_pixels: the largest picture that `run` may be given whole.
        workers: how many calls of `run` are worth making at once.
        crops: `run` does not pad, and so drops `radius` pixels at each edge.
    """

    run: Callable[[np.ndarray], np.ndarray]
    camera: Camera
    radius: int | None = 0
    units: str = ""
    identity: str = ""
    record: dict[str, Any] = field(default_factory=dict)
    tile: int = 512
    max_pixels: int = 2**22
    workers: int = 1
    crops: bool = False

    @property
    def labels(self) -> Labels:
        return Labels(self.camera.wavelengths, self.units, self.identity)


def require_suitable(photo: Photo, camera: Camera) -> None:
    """A model never silently takes the other kind of pixel."""
    channels = photo.pixels.shape[2]
    if channels != camera.channels:
        raise InputError(f"it has {channels} channels, and the model takes {camera.channels}")
    if photo.encoding is None and (camera.is_linear or photo.pixels.dtype.kind == "f"):
        raise InputError(
            f"the file does not say how its pixels are encoded, and the model ({camera.name} camera) takes "
            f"{camera.encoding} ones. If that is what they are, pass --encoding {camera.encoding}"
        )
    if photo.likely_encoding not in ("native", camera.encoding):
        raise InputError(
            f"its pixels are {photo.likely_encoding}, and the model ({camera.name} camera) takes {camera.encoding} ones"
        )
    if not camera.is_linear and photo.pixels.dtype.kind == "f" and (peak := photo.pixels.max()) > 1.5:
        raise InputError(f"its values reach {peak:g}, and the model takes floats from 0 to 1")
