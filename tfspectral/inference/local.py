"""Runs a model on this machine, on every GPU if there are any."""

import queue
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import tensorflow as tf

from tfspectral.inference.predictor import Predictor
from tfspectral.models.declaration import declaration_of
from tfspectral.models.spectral_model import SpectralModel

TILE = 512
_PIXEL_TILE = 128  # For a per-pixel network: so few pixels stay in the processor's cache.
_TILES_PER_RADIUS = 30  # The halo is then about a seventh of the work.
_LONGEST_TILE = 1024


def local_predictor(model: SpectralModel, devices: list[str] | None = None) -> Predictor:
    """`devices` share the tiles. By default they are the GPUs, unless the network runs sooner in NumPy."""
    radius, multiple, declaration = model.geometry.radius, model.geometry.multiple, declaration_of(model.network)
    facts: dict[str, Any] = {"units": model.units, "identity": model.identity, "record": model.record}
    predictor = partial(Predictor, camera=model.camera, radius=radius, multiple=multiple, **facts)
    if declaration.in_numpy and model.whitening is None and not devices:
        return predictor(run=declaration.in_numpy(model.network, model.scale))
    tile = min(max(TILE, _TILES_PER_RADIUS * (radius or 0)), _LONGEST_TILE)
    if names := devices or [device.name for device in tf.config.list_logical_devices("GPU")]:
        return predictor(run=_on_devices(_traced(model), names), tile=tile, workers=len(names), is_on_cpu=False)
    if radius == 0:
        return predictor(run=_traced(model), tile=_PIXEL_TILE)
    crops = (model.geometry.margin, multiple) == (radius, 1)
    workers = 2 if declaration.quick else 1  # A quick form needs little memory, so a tile runs while one is stored.
    return predictor(run=_traced(model, pad=not crops), tile=tile, workers=workers, crops=crops)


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
