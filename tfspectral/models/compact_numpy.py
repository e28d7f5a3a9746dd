"""The compact network in NumPy. On a CPU that is quicker than TensorFlow, and spares the seconds of importing it."""

from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from tfspectral.camera import Camera
from tfspectral.models import archive, physics
from tfspectral.models.projection import Projection, negative_rows
from tfspectral.strips import spans
from tfspectral.threads import serial_blas

_BLOCK = 8000  # Its features stay in the processor's cache.


class NumpyCompact:
    """`weights` are each layer's kernel and bias, and `camera` is the layer's own, for spectra on the 0–1 scale.

    Features lie in rows. ReLU commutes with a positive factor, so brightness multiplies the inputs in place of the
    outputs, and a row of it carries the biases. The last layer and the move onto the colour are then one product.
    """

    def __init__(self, weights: list[np.ndarray], camera: Camera, scale: float) -> None:
        *self._hidden, last = (np.vstack(pair).T.copy() for pair in zip(weights[::2], weights[1::2]))
        self._to_response = camera.respond(last.T).T.copy()
        change = physics.least_change(camera)
        self._to_spectra = np.vstack([last.T - self._to_response.T @ change, change]) * np.float32(scale)
        self._camera, self._scale, self._projection = camera, np.float32(scale), Projection(camera)

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        pixels = np.asfortranarray(batch.reshape(-1, self._camera.channels), np.float32)
        colours = self._camera.decode(pixels)
        features, brightness = physics.network_inputs(colours)
        inputs = np.vstack([features.T * brightness.T, brightness.T])
        spectra, negative = np.empty((len(pixels), self._to_spectra.shape[1]), np.float32), []
        blocks = spans(len(pixels), _BLOCK)
        turns = np.empty((2, len(self._to_spectra), blocks[0].stop), np.float32)
        with serial_blas():
            for block in blocks:
                rows = self._features(inputs[:, block], turns)
                self._aim(rows, pixels[block], colours[block])
                negative.append(block.start + negative_rows(np.matmul(rows.T, self._to_spectra, out=spectra[block])))
            index = np.concatenate(negative)
            self._projection.repair_rows(spectra, index, colours[index] * self._scale)
        return spectra.reshape(*batch.shape[:-1], -1)

    def _aim(self, rows: np.ndarray, pixels: np.ndarray, colours: np.ndarray) -> None:
        """Turn the linear `colours` into those that the spectra must give, and put them in the spare `rows`."""
        camera = self._camera
        if not camera.is_linear and len(clipped := np.flatnonzero(((pixels == 0) | (pixels == 1)).any(1))):
            response = (self._to_response @ rows[: -camera.channels].take(clipped, axis=1)).T
            colours[clipped] = physics.target_colours(pixels[clipped], colours[clipped], response, camera)
        rows[-camera.channels :] = colours.T

    def _features(self, rows: np.ndarray, turns: np.ndarray) -> np.ndarray:
        """The last hidden layer's rows, the row of brightness, and a spare row for each channel.

        The layers take `turns` to write into.
        """
        width, turns = len(self._hidden[0]), turns[..., : rows.shape[1]]
        turns[:, width] = rows[-1]
        zeros = np.zeros(rows.shape[1], np.float32)  # NumPy's maximum is slower with a scalar.
        for layer, above in zip(self._hidden, cycle(turns)):
            features = np.matmul(layer, rows[: layer.shape[1]], out=above[:width])
            np.maximum(features, zeros, out=features)
            rows = above
        return rows


def load(file: Path, config: dict[str, Any]) -> tuple[NumpyCompact, list[np.ndarray]]:
    """A saved model's function and weights."""
    layer = config["network"]["config"]["layers"][1]["config"]
    camera, depth = Camera.from_config(layer["camera"]), layer["depth"]
    sizes = [camera.channels + 1, *[layer["width"]] * depth, len(camera.wavelengths)]
    groups = ["hidden/dense", *(f"hidden/dense_{number}" for number in range(1, depth)), "last"]
    shapes = {
        f"layers/functional/layers/physical_spectrum/{group}/vars/{number}": shape
        for group, inputs, outputs in zip(groups, sizes, sizes[1:])
        for number, shape in enumerate([(inputs, outputs), (outputs,)])
    }
    weights = archive.read_weights(file, shapes)
    return NumpyCompact(weights, camera, config["scale"]), weights
