"""A small per-pixel network whose spectra are never negative and map back to the pixel's colour."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfspectral.camera import Camera
from tfspectral.models.features import chromaticity_and_brightness
from tfspectral.models.layers import PixelLayer, as_network
from tfspectral.models.projection import without_negatives

NAME = "compact"


@keras.saving.register_keras_serializable("tfspectral")
class PhysicalSpectrum(PixelLayer):
    """Guesses a spectrum's shape from chromaticity and log brightness, scales it, and projects it onto the colour.

    While training, only the linear projection is made, and the loss itself discourages negative values.
    """

    def __init__(self, camera: dict[str, Any], width: int, depth: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.camera, self.width, self.depth = Camera.from_config(camera), width, depth
        self.hidden = [keras.layers.Dense(width, activation="relu") for _ in range(depth)]
        self.last = keras.layers.Dense(
            len(self.camera.wavelengths), kernel_initializer="zeros", bias_initializer="ones"
        )

    def build(self, shape: tuple[Any, ...]) -> None:
        for index, layer in enumerate([*self.hidden, self.last]):
            layer.build((None, self.width if index else shape[-1] + 1))

    def call(self, picture: Any, training: bool = False) -> Any:
        spectra, target = self.projected(ops.reshape(picture, (-1, self.camera.channels)))
        if not training:
            spectra = without_negatives(spectra, target, self.camera)
        return ops.reshape(spectra, (*ops.shape(picture)[:-1], len(self.camera.wavelengths)))

    def projected(self, pixels: Any) -> tuple[Any, Any]:
        """Spectra that may have negative values, and the linear colours that they map to."""
        linear = self.camera.decode(pixels, ops)
        chromaticity, brightness = chromaticity_and_brightness(linear, ops)
        features = ops.concatenate([3 * (chromaticity - 1), (ops.log(brightness) + 3) / 1.5], axis=-1)
        for layer in self.hidden:
            features = layer(features)
        guess = brightness * ops.cast(self.last(features), "float32")
        response = self.camera.respond(guess, ops)
        target = linear if self.camera.is_linear else self._within_bounds(pixels, linear, response)
        return guess + ops.matmul(target - response, np.linalg.pinv(self.camera.matrix).astype(np.float32)), target

    def _within_bounds(self, pixels: Any, linear: Any, response: Any) -> Any:
        """A clipped channel is a bound, not a value to reproduce."""
        rounds_to_black = float(self.camera.decode(np.array(0.499 / 255)))
        target = ops.where(pixels >= 1, ops.maximum(response, linear), linear)
        return ops.where(pixels <= 0, ops.minimum(response, rounds_to_black), target)

    def compute_output_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return (*shape[:-1], len(self.camera.wavelengths))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"camera": self.camera.to_config(), "width": self.width, "depth": self.depth}


def compact(camera: Camera, width: int = 64, blocks: int = 3) -> keras.Model:
    """`blocks` hidden layers of `width` features: 10,655 parameters by default, at 31 bands."""
    return as_network([PhysicalSpectrum(camera.to_config(), width, blocks)], camera.channels, NAME)
