"""What tiling needs to know of a model, whether it runs here or on a server."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tfspectral.camera import Camera
from tfspectral.models.uncertainty import Uncertainty
from tfspectral.threads import WORKERS


@dataclass
class Predictor:
    """The defaults are those of a per-pixel network in NumPy.

    Attributes:
        run: maps batch × height × width × channels floats to spectra.
        radius: how far from a pixel the network looks, or None if it may look at the whole picture.
        tile: the longest side of a tile, without the `radius` around it.
        max_pixels: the largest picture that `run` may be given whole.
        workers: how many calls of `run` are worth making at once.
        multiple: a tile starts at a multiple of this, so that pooling falls as it does on the whole picture.
        crops: `run` does not pad, and so drops `radius` pixels at each edge.
        is_on_cpu: it runs on this machine's CPU, where a small call costs little.
        uncertainty: the model's own intervals, from its `record`.
    """

    run: Callable[[np.ndarray], np.ndarray]
    camera: Camera
    radius: int | None = 0
    units: str = ""
    identity: str = ""
    record: dict[str, Any] = field(default_factory=dict)
    tile: int = 384  # A network in NumPy minds the cache itself, and takes a whole thin strip at once.
    max_pixels: int = 2**22
    workers: int = WORKERS
    crops: bool = False
    multiple: int = 1
    is_on_cpu: bool = True
    uncertainty: Uncertainty | None = None

    def __post_init__(self) -> None:
        if self.uncertainty is None and (recorded := self.record.get("uncertainty")):
            self.uncertainty = Uncertainty.from_config(recorded)

    def of_colours(self, colours: np.ndarray) -> np.ndarray:
        """Colours × bands from colours × channels, for a per-pixel network."""
        return self.run(colours[None, None])[0, 0]

    def followed_by(self, function: Callable[[np.ndarray], np.ndarray]) -> "Predictor":
        return replace(self, run=lambda batch: function(self.run(batch)))

    def in_units(self, scale: float, units: str) -> "Predictor":
        """The same model, with its spectra multiplied by `scale`."""
        scaled = self if scale == 1 else self.followed_by(lambda spectra: spectra * np.float32(scale))
        return replace(scaled, camera=self.camera.scaled(1 / scale), units=units)
