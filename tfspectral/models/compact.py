"""A small per-pixel network whose spectra are never negative and map back to the pixel's colour."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfspectral.camera import Camera
from tfspectral.models.features import chromaticity_and_brightness
from tfspectral.models.layers import PixelLayer, as_network

NAME = "compact"
_NEWTON_STEPS = 40
_RIDGE = 1e-9  # Bounds the correction of a colour that no non-negative spectrum gives.
_CONVERGED = 1e-6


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
        pixels = ops.reshape(picture, (-1, self.camera.channels))
        linear = self.camera.decode(pixels, ops)
        chromaticity, brightness = chromaticity_and_brightness(linear, ops)
        features = ops.concatenate([3 * (chromaticity - 1), (ops.log(brightness) + 3) / 1.5], axis=-1)
        for layer in self.hidden:
            features = layer(features)
        guess = brightness * ops.cast(self.last(features), "float32")
        response = self.camera.respond(guess, ops)
        target = linear if self.camera.is_linear else self._within_bounds(pixels, linear, response)
        spectra = guess + ops.matmul(target - response, np.linalg.pinv(self.camera.matrix).astype(np.float32))
        if not training:
            spectra = self._without_negatives(spectra, target)
        return ops.reshape(spectra, (*ops.shape(picture)[:-1], len(self.camera.wavelengths)))

    def _within_bounds(self, pixels: Any, linear: Any, response: Any) -> Any:
        """A clipped channel is a bound, not a value to reproduce."""
        rounds_to_black = float(self.camera.decode(np.array(0.499 / 255)))
        target = ops.where(pixels >= 1, ops.maximum(response, linear), linear)
        return ops.where(pixels <= 0, ops.minimum(response, rounds_to_black), target)

    def _without_negatives(self, spectra: Any, target: Any) -> Any:
        """Few pixels need this, so only they pay for it."""
        index = ops.nonzero(ops.min(spectra, axis=-1) < 0)[0]
        repaired = nearest_non_negative(
            ops.take(spectra, index, axis=0), ops.take(target, index, axis=0), self.camera.matrix
        )
        return ops.scatter_update(spectra, index[:, None], repaired)

    def compute_output_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return (*shape[:-1], len(self.camera.wavelengths))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"camera": self.camera.to_config(), "width": self.width, "depth": self.depth}


def nearest_non_negative(spectra: Any, colours: Any, matrix: np.ndarray) -> Any:
    """The nearest spectra that have no negative value and that `matrix` maps to `colours`.

    They have the form max(0, spectrum + matrix · m). Newton's method finds the multipliers m, one for each channel.
    """
    channels = matrix.shape[1]
    basis, triangle = np.linalg.qr(matrix)
    products = (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1)
    start = ops.cast(spectra, "float64")
    size = ops.mean(ops.abs(start), axis=-1, keepdims=True)
    start, goal = start / size, (ops.cast(colours, "float64") @ np.linalg.pinv(triangle)) / size

    def newton_step(step: Any, multipliers: Any, _: Any) -> tuple[Any, Any, Any]:
        current = ops.relu(start + multipliers @ basis.T)
        residual = goal - current @ basis - _RIDGE * multipliers
        curvature = ops.reshape(ops.sign(current) @ products, (-1, channels, channels))
        pending = ops.cast(ops.sum(ops.abs(residual), axis=-1, keepdims=True) > _CONVERGED, "float64")
        change = _solve(curvature + _RIDGE * np.eye(channels), residual)
        return step + 1, multipliers + pending * change, ops.sum(pending)

    def unfinished(step: Any, _: Any, pending: Any) -> Any:
        return ops.logical_and(step < _NEWTON_STEPS, pending > 0)

    multipliers = ops.while_loop(unfinished, newton_step, (0, ops.zeros_like(goal), ops.ones((), "float64")))[1]
    return ops.cast(ops.relu(start + multipliers @ basis.T) * size, "float32")


def _solve(matrices: Any, vectors: Any) -> Any:
    """Gauss–Jordan elimination across the batch: far quicker than a library call for each tiny system."""
    count = vectors.shape[-1]
    rows = [ops.concatenate([matrices[:, row], vectors[:, row : row + 1]], axis=-1) for row in range(count)]
    for pivot in range(count):
        unit = rows[pivot] / rows[pivot][:, pivot : pivot + 1]
        rows = [unit if index == pivot else row - row[:, pivot : pivot + 1] * unit for index, row in enumerate(rows)]
    return ops.stack([row[:, -1] for row in rows], axis=-1)


def compact(camera: Camera, width: int = 64, blocks: int = 3) -> keras.Model:
    """`blocks` hidden layers of `width` features: 10,655 parameters by default, at 31 bands."""
    return as_network([PhysicalSpectrum(camera.to_config(), width, blocks)], camera.channels, NAME)
