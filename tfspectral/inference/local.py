"""Runs a model on this machine, on every GPU if there are any."""

import queue
import zlib
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfspectral.inference.fast_compact import compact_options
from tfspectral.inference.fast_efficient import fast_efficient, has_plain_convolutions
from tfspectral.inference.predictor import PIXEL_TILE, Predictor
from tfspectral.models.kinds import kind_of
from tfspectral.models.regression import LookupTable
from tfspectral.models.spectral_model import SpectralModel
from tfspectral.models.storage import portable
from tfspectral.threads import WORKERS

TILE = 512
_TILES_PER_RADIUS = 30  # The halo is then about a seventh of the work.
_LONGEST_TILE = 1024


class _Kept:
    """A model's predictor. Its traced graphs serve later calls, until the model's weights or record change."""

    def __init__(self, model: SpectralModel) -> None:
        weights = [weight.value for weight in model.weights]
        flat = tf.function(
            lambda: tf.concat([[0.0], *(tf.reshape(tf.cast(w, tf.float32), [-1]) for w in weights)], 0), autograph=False
        )
        self.flat_weights = flat.get_concrete_function()
        self.key: object = None
        self.predictor: Predictor


def local_predictor(model: SpectralModel, devices: list[str] | None = None) -> Predictor:
    kept = model.__dict__.get("_kept") or model.__dict__.setdefault("_kept", _Kept(model))
    key = zlib.crc32(kept.flat_weights()._numpy()), model.record_text, devices
    if kept.key != key:
        gpus = [] if kind_of(model.network) == "compact" else tf.config.list_logical_devices("GPU")
        names = devices or [device.name for device in gpus]
        radius = model.geometry.radius
        options: dict[str, Any] = {"tile": min(_LONGEST_TILE, max(TILE, _TILES_PER_RADIUS * (radius or 0)))}
        options |= _on_devices(model, names) if names else _on_cpu(model)
        kept.predictor = Predictor(
            camera=model.camera,
            radius=radius,
            units=model.units,
            identity=model.identity,
            record=model.record,
            **options,
        )
        kept.key = key
    return kept.predictor


def _traced(function: Callable[[Any], Any], channels: int) -> Callable[[np.ndarray], np.ndarray]:
    graph = tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec((None, None, None, channels)))
    return lambda batch: graph(tf.constant(batch))._numpy()  # `numpy()` would copy.


def _on_cpu(model: SpectralModel) -> dict[str, Any]:
    kind = kind_of(model.network)
    if kind == "lookup":
        return {"run": LookupTable(*model.network.get_weights())}
    if kind == "efficient" and has_plain_convolutions(model.network):
        return {"run": fast_efficient(model), "crops": True, "workers": 2}
    if kind == "compact" and model.whitening is None:
        return compact_options(model.network.get_weights(), model.network.layers[1].camera, model.scale)
    run = _traced(model, model.camera.channels)
    return {"run": run, "tile": PIXEL_TILE, "workers": WORKERS} if model.geometry.radius == 0 else {"run": run}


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
