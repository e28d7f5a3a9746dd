"""The compact network on a CPU. XLA fuses its many small operations, but only for blocks of fixed sizes."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import tensorflow as tf

from tfspectral.models.compact import PhysicalSpectrum
from tfspectral.models.projection import first_attempt, without_negatives
from tfspectral.models.spectral_model import SpectralModel

BLOCK, REPAIR_BLOCK = 2048, 128


def _in_blocks(function: Callable[..., Any], size: int, *depths: int) -> Callable[..., list[np.ndarray]]:
    """A function of arrays of any length, from one of rows × depth tensors. It is traced when first needed."""
    fused = tf.function(function, jit_compile=True, autograph=False)

    @cache
    def traced() -> Any:
        def each(*blocks: Any) -> Any:
            kinds = fused.get_concrete_function(*(tf.TensorSpec((size, depth)) for depth in depths)).output_dtypes
            return tf.map_fn(lambda block: fused(*block), blocks, fn_output_signature=kinds)

        specs = [tf.TensorSpec((None, size, depth)) for depth in depths]
        return tf.function(each, autograph=False).get_concrete_function(*specs)

    def run(*arrays: np.ndarray) -> list[np.ndarray]:
        count = len(arrays[0])
        blocks = (tf.constant(np.resize(array, (-(-count // size), size, array.shape[1]))) for array in arrays)
        return [result._numpy().reshape(-1, *result.shape[2:])[:count] for result in traced()(*blocks)]

    return run


def fast_compact(model: SpectralModel) -> Callable[[np.ndarray], np.ndarray] | None:
    """A function equal to the model, or None if its network is not the compact one."""
    layers = model.network.layers
    if len(layers) != 2 or not isinstance(layer := layers[1], PhysicalSpectrum):
        return None
    channels, bands = model.camera.channels, len(model.wavelengths)

    def projected(pixels: Any) -> tuple[Any, Any, Any]:
        spectra, colours = layer.projected(pixels)
        return spectra * model.scale, colours * model.scale, tf.reduce_min(spectra, axis=1) < 0

    project = _in_blocks(projected, BLOCK, channels)
    attempt = _in_blocks(partial(first_attempt, camera=layer.camera), REPAIR_BLOCK, bands, channels)
    specs = tf.TensorSpec((None, bands)), tf.TensorSpec((None, channels))
    persist = tf.function(partial(without_negatives, camera=layer.camera), specs, autograph=False)

    def run(batch: np.ndarray) -> np.ndarray:
        spectra, colours, is_negative = project(batch.reshape(-1, channels))
        if (index := np.flatnonzero(is_negative)).size:
            found, unfinished = attempt(spectra[index], colours[index])
            if (rest := index[unfinished]).size:
                found[unfinished] = persist(spectra[rest], colours[rest])
            spectra[index] = found
        return spectra.reshape(*batch.shape[:-1], bands)

    return run
