"""The classical baselines as Keras networks, so that they save, tile and export like any other."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfspectral.camera import Camera
from tfspectral.models.layers import PixelLayer, as_network
from tfspectral.models.regression import LookupTable, Regression, polynomial_terms, tie_breaker

_LOOKUP_BLOCK = 256


@keras.saving.register_keras_serializable("tfspectral")
class PolynomialTerms(PixelLayer):
    def __init__(self, camera: dict[str, Any], degree: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.camera, self.degree = Camera.from_config(camera), degree

    def call(self, picture: Any) -> Any:
        return polynomial_terms(self.camera.decode(picture, ops), self.degree, ops)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"camera": self.camera.to_config(), "degree": self.degree}


@keras.saving.register_keras_serializable("tfspectral")
class NearestSpectrum(PixelLayer):
    def __init__(self, entries: int, bands: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.entries, self.bands = entries, bands

    def build(self, shape: tuple[Any, ...]) -> None:
        self.colours = self.add_weight(shape=(self.entries, shape[-1]), initializer="zeros", trainable=False)
        self.spectra = self.add_weight(shape=(self.entries, self.bands), initializer="zeros", trainable=False)

    def call(self, picture: Any) -> Any:
        channels = picture.shape[-1]
        colours = ops.cast(self.colours, "float64")
        pixels = ops.cast(ops.reshape(picture, (-1, channels)), "float64") + tie_breaker(channels)
        count = ops.shape(pixels)[0]
        blocks = ops.reshape(ops.pad(pixels, [[0, -count % _LOOKUP_BLOCK], [0, 0]]), (-1, _LOOKUP_BLOCK, channels))
        offsets = ops.sum(colours * colours, axis=1) / 2
        nearest = ops.map(lambda block: ops.argmin(offsets - block @ ops.transpose(colours), axis=1), blocks)
        spectra = ops.take(self.spectra, ops.reshape(nearest, (-1,))[:count], axis=0)
        return ops.reshape(spectra, (*ops.shape(picture)[:-1], self.bands))

    def compute_output_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return (*shape[:-1], self.bands)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"entries": self.entries, "bands": self.bands}


def regression_network(regression: Regression) -> keras.Model:
    terms = PolynomialTerms(regression.camera.to_config(), regression.degree)
    weights = keras.layers.Dense(regression.weights.shape[1], use_bias=False)
    name = "linear" if regression.degree == 1 else "root_polynomial"
    network = as_network([terms, weights], regression.camera.channels, name)
    network.set_weights([regression.weights])
    return network


def lookup_network(table: LookupTable) -> keras.Model:
    network = as_network([NearestSpectrum(*table.spectra.shape)], table.colours.shape[1], "lookup")
    network.set_weights([np.asarray(table.colours), table.spectra])
    return network
