"""Runs a model on this machine, on every GPU if there are any."""

import os
import queue
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfspectral.inference.fast_compact import fast_compact
from tfspectral.inference.fast_efficient import fast_efficient
from tfspectral.inference.predictor import Predictor
from tfspectral.models.regression import LookupTable
from tfspectral.models.spectral_model import SpectralModel
from tfspectral.models.storage import portable

TILE, PIXEL_TILE = 512, 181
_TILES_PER_RADIUS = 30  # The halo is then about a seventh of the work.
_LONGEST_TILE = 1024


def local_predictor(model: SpectralModel, devices: list[str] | None = None) -> Predictor:
    """How to run the model is kept on it, so that its traced graphs serve later calls until its weights change."""
    key = model.identity, devices
    kept = model.__dict__.get("_how_to_run")
    if kept is None or kept[0] != key:
        names = devices or [device.name for device in tf.config.list_logical_devices("GPU")]
        kept = model.__dict__["_how_to_run"] = key, _on_devices(model, names) if names else _on_cpu(model)
    radius = model.geometry.radius
    tile: dict[str, Any] = {"tile": min(_LONGEST_TILE, max(TILE, _TILES_PER_RADIUS * (radius or 0)))}
    return Predictor(
        camera=model.camera, radius=radius, units=model.units, identity=key[0], record=model.record, **tile | kept[1]
    )


def _traced(function: Callable[[Any], Any], channels: int) -> Callable[[np.ndarray], np.ndarray]:
    graph = tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec((None, None, None, channels)))
    return lambda batch: np.asarray(memoryview(graph(tf.constant(batch))))


def _on_cpu(model: SpectralModel) -> dict[str, Any]:
    if model.network.name == "lookup":
        return {"run": LookupTable(*model.network.get_weights())}
    if run := fast_efficient(model):
        return {"run": run, "crops": True}
    run = fast_compact(model) or _traced(model, model.camera.channels)
    if model.geometry.radius == 0:  # Small blocks stay in the processor's cache.
        return {"run": run, "tile": PIXEL_TILE, "workers": min(4, os.cpu_count() or 1)}
    return {"run": run}


def _on_devices(model: SpectralModel, names: list[str]) -> dict[str, Any]:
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

    return {"run": run, "workers": len(names)}
