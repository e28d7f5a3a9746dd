"""Runs a model on this machine, on every GPU if there are any."""

import os
import queue
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfspectral.inference.fast_efficient import fast_efficient
from tfspectral.inference.predictor import Predictor
from tfspectral.models.regression import LookupTable
from tfspectral.models.spectral_model import SpectralModel
from tfspectral.models.storage import portable

PIXEL_TILE = 128  # A per-pixel network's features then stay in the processor's cache.
_TILES = {"efficient": 256, "hscnn_r": 768}


def local_predictor(model: SpectralModel, devices: list[str] | None = None) -> Predictor:
    """Kept on the model, so that its traced graphs serve later calls, until its weights change."""
    identity = model.identity
    kept = model.__dict__.get("_kept_runner")
    if kept is None or kept[:2] != (identity, devices):
        names = devices or [device.name for device in tf.config.list_logical_devices("GPU")]
        kept = model.__dict__["_kept_runner"] = (
            identity,
            devices,
            _on_devices(model, names) if names else _on_cpu(model),
            len(names),
        )
    radius = model.geometry.radius
    tile = PIXEL_TILE if radius == 0 and not kept[3] else max(_TILES.get(model.network.name, 512), 4 * (radius or 0))
    workers = kept[3] or (min(4, os.cpu_count() or 1) if radius == 0 else 1)
    return Predictor(kept[2], model.camera, radius, model.units, identity, model.record, tile, workers=workers)


def _traced(function: Callable[[Any], Any], channels: int) -> Callable[[np.ndarray], np.ndarray]:
    graph = tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec((None, None, None, channels)))
    return lambda batch: np.asarray(memoryview(graph(tf.constant(batch))))


def _on_cpu(model: SpectralModel) -> Callable[[np.ndarray], np.ndarray]:
    if model.network.name == "lookup":
        return LookupTable(*model.network.get_weights())
    return fast_efficient(model) or _traced(model, model.camera.channels)


def _on_devices(model: SpectralModel, names: list[str]) -> Callable[[np.ndarray], np.ndarray]:
    """One copy of the model on each device. A call takes whichever is free."""
    model = portable(model)
    free: queue.SimpleQueue[tuple[str, Callable[[np.ndarray], np.ndarray]]] = queue.SimpleQueue()
    for name in names:
        with tf.device(name):
            copy = model.with_network(keras.models.clone_model(model.network))
            copy.set_weights(model.get_weights())
            free.put((name, _traced(copy, model.camera.channels)))

    def run(batch: np.ndarray) -> np.ndarray:
        name, function = free.get()
        try:
            with tf.device(name):
                return function(batch)
        finally:
            free.put((name, function))

    return run
