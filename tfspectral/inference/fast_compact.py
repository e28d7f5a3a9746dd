"""The compact network on a CPU. XLA fuses its many small operations, which it can do only for blocks of fixed sizes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from tfspectral.models.compact import PhysicalSpectrum
from tfspectral.models.projection import without_negatives
from tfspectral.models.spectral_model import SpectralModel

BLOCK = 4096


def fast_compact(model: SpectralModel) -> Callable[[np.ndarray], np.ndarray] | None:
    """A function equal to the model, or None if its network is not the compact one."""
    layers = model.network.layers
    if len(layers) != 2 or not isinstance(layer := layers[1], PhysicalSpectrum):
        return None
    channels, bands = model.camera.channels, len(model.wavelengths)

    @tf.function(jit_compile=True, autograph=False)
    def fused(pixels: Any) -> tuple[Any, Any, Any]:
        spectra, target = layer.projected(pixels)
        return spectra * model.scale, target * model.scale, tf.reduce_min(spectra, axis=1)

    project = fused.get_concrete_function(tf.TensorSpec((BLOCK, channels)))
    specs = tf.TensorSpec((None, bands)), tf.TensorSpec((None, channels))
    repair = tf.function(partial(without_negatives, camera=layer.camera), specs, autograph=False)

    def run(batch: np.ndarray) -> np.ndarray:
        pixels = batch.reshape(-1, channels)
        blocks = np.pad(pixels, [(0, -len(pixels) % BLOCK), (0, 0)]).reshape(-1, BLOCK, channels)
        parts = zip(*(project(tf.constant(block)) for block in blocks))
        spectra, target, lowest = (
            np.concatenate([memoryview(block) for block in part])[: len(pixels)] for part in parts
        )
        if (negative := np.flatnonzero(lowest < 0)).size:
            spectra[negative] = repair(tf.constant(spectra[negative]), tf.constant(target[negative]))
        return spectra.reshape(*batch.shape[:-1], bands)

    return run
