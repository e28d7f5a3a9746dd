"""Runs a model on this machine, on every GPU if there are any."""

import queue
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import tensorflow as tf

from tfspectral.inference.predictor import NUMPY_TILE, PIXEL_TILE, Predictor
from tfspectral.models.declaration import declaration_of
from tfspectral.models.spectral_model import SpectralModel
from tfspectral.threads import WORKERS

TILE = 512
_TILES_PER_RADIUS = 30  # The halo is then about a seventh of the work.
_LONGEST_TILE = 1024


def local_predictor(model: SpectralModel, devices: list[str] | None = None) -> Predictor:
    """`devices` share the tiles. By default they are the GPUs, unless the network runs sooner in NumPy."""
    radius, in_numpy = model.geometry.radius, declaration_of(model.network).in_numpy
    crops, is_on_cpu = False, True
    gpus = [device.name for device in tf.config.list_logical_devices("GPU")]
    tile, workers = (PIXEL_TILE, WORKERS) if radius == 0 else (max(TILE, _TILES_PER_RADIUS * (radius or 0)), 1)
    if in_numpy and model.whitening is None and not devices:
        run, tile = in_numpy(model.network, model.scale), NUMPY_TILE
    elif names := devices or gpus:
        run, tile, workers = _on_devices(_traced(model), names), max(tile, TILE), len(names)
        is_on_cpu = False
    else:
        crops = bool(radius) and (model.geometry.margin, model.geometry.multiple) == (radius, 1)
        run = _traced(model, pad=not crops)
        if declaration_of(model.network).quick:  # It needs little memory, so one tile runs while another is stored.
            workers = max(workers, 2)
    return Predictor(
        run,
        model.camera,
        radius=radius,
        units=model.units,
        identity=model.identity,
        record=model.record,
        tile=min(tile, _LONGEST_TILE),
        workers=workers,
        crops=crops,
        is_on_cpu=is_on_cpu,
        multiple=model.geometry.multiple,
    )


@lru_cache(4)
def _traced(model: SpectralModel, pad: bool = True) -> Callable[[np.ndarray], np.ndarray]:
    """One graph serves every size. It reads the model's own weights, so it follows further training."""
    pictures = tf.TensorSpec((None, None, None, model.camera.channels))
    graph = tf.function(lambda batch: model.quick(batch, pad), autograph=False).get_concrete_function(pictures)
    return lambda batch: graph(tf.constant(batch))._numpy()  # `numpy()` would copy.


def _on_devices(function: Callable[[np.ndarray], np.ndarray], names: list[str]) -> Callable[[np.ndarray], np.ndarray]:
    """A call takes whichever device is free."""
    free: queue.SimpleQueue[str] = queue.SimpleQueue()
    for name in names:
        free.put(name)

    def run(batch: np.ndarray) -> np.ndarray:
        name = free.get()
        try:
            with tf.device(name):
                return function(batch)
        finally:
            free.put(name)

    return run
