"""A small per-pixel network whose spectra are never negative and map back to the pixel's colour."""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops

from tfspectral.camera import Camera, exact_product
from tfspectral.models import physics
from tfspectral.models.compact_numpy import NumpyCompact
from tfspectral.models.declaration import network
from tfspectral.models.layers import PixelLayer, Shape, as_network
from tfspectral.models.projection import Projection
from tfspectral.models.recipe import Recipe
from tfspectral.models.regression import least_squares
from tfspectral.models.start import Start
from tfspectral.runtime import Tensor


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

    def build(self, shape: Shape) -> None:
        for index, layer in enumerate([*self.hidden, self.last]):
            layer.build((None, self.width if index else self.camera.channels + 1))

    def call(self, picture: Tensor, training: bool = False) -> Tensor:
        return self.spectra(picture, training, partial(exact_product, ops=ops))

    def spectra(self, picture: Tensor, training: bool, product: Callable[[Tensor, np.ndarray], Tensor]) -> Tensor:
        pixels = ops.reshape(picture, (-1, self.camera.channels))
        linear = self.camera.decode(pixels, ops)
        features, brightness = physics.network_inputs(linear, ops)
        for layer in self.hidden:
            features = layer(features)
        guess = brightness * ops.cast(self.last(features), "float32")
        response = product(guess, self.camera.matrix.astype(np.float32))
        target = physics.target_colours(pixels, linear, response, self.camera, ops)
        spectra = guess + product(target - response, physics.least_change(self.camera))
        if not training:
            spectra = Projection(self.camera, ops, keras.backend.backend())(spectra, target)
        return ops.reshape(spectra, (*ops.shape(picture)[:-1], len(self.camera.wavelengths)))

    def compute_output_shape(self, shape: Shape) -> Shape:
        return (*shape[:-1], len(self.camera.wavelengths))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"camera": self.camera.to_config(), "width": self.width, "depth": self.depth}


def _moved(old: keras.Model, camera: Camera) -> tuple[keras.Model, list[keras.Variable]]:
    layer = old.layers[-1]
    return compact(camera, layer.width, layer.depth), layer.last.weights


def _start_linear(built: keras.Model, start: Start) -> None:
    """The last layer starts as a ridge regression on the untrained features, weighted towards bright pixels."""
    layer = built.layers[-1]
    features, brightness = physics.network_inputs(start.linear)
    for hidden in layer.hidden:
        features = np.asarray(hidden(features))
    design, weights = np.hstack([features, np.ones_like(brightness)]), brightness**0.5
    solution = least_squares([(design * weights, (start.spectra / brightness - 1) * weights)], ridge=1e-3)
    layer.last.set_weights([solution[:-1], 1 + solution[-1]])


@network(
    tuned=Recipe(steps=6000, patch=10, learning_rate=4e-3, weight_decay=0.1),
    warm_start=_start_linear,
    moved=_moved,
    quick=lambda built, picture: built.layers[-1].spectra(picture, False, ops.matmul),  # A CPU has no TF32.
    in_numpy=lambda built, scale: NumpyCompact(built.get_weights(), built.layers[-1].camera, scale),
    keeps_colour=True,
    compiles=True,
)
def compact(camera: Camera, width: int = 64, blocks: int = 3) -> keras.Model:
    """`blocks` hidden layers of `width` features: 10,655 parameters by default, at 31 bands."""
    return as_network([PhysicalSpectrum(camera.to_config(), width, blocks)], camera.channels, "compact")
