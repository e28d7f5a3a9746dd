"""Where training runs: one device, every GPU, or several workers."""

import json
import os
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf

from tfspectral.errors import reading


@cache
def default_strategy() -> Any:
    """With one device there is nothing to mirror, and the plain strategy spares the overhead."""
    if os.environ.get("TF_CONFIG"):
        with reading("TF_CONFIG", "a cluster's description"):
            json.loads(os.environ["TF_CONFIG"])["cluster"]
            return tf.distribute.MultiWorkerMirroredStrategy()
    return (
        tf.distribute.MirroredStrategy()
        if len(tf.config.list_logical_devices("GPU")) > 1
        else tf.distribute.get_strategy()
    )


def is_chief(strategy: Any) -> bool:
    return strategy.extended.should_checkpoint if has_workers(strategy) else True


def has_workers(strategy: Any) -> bool:
    return isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)


def from_chief(strategy: Any, arrays: list[np.ndarray]) -> list[np.ndarray]:
    """The chief's arrays, on every worker. So only the chief needs to see the run folder."""
    if not has_workers(strategy):
        return arrays
    flat = tf.constant(np.concatenate([np.ravel(array) for array in arrays], dtype=np.float64))

    def own() -> Any:
        return tf.where(
            tf.equal(tf.distribute.get_replica_context().replica_id_in_sync_group, 0), flat, 0 * tf.ones_like(flat)
        )

    shared = strategy.reduce("SUM", strategy.run(own), axis=None).numpy()
    parts = np.split(shared, np.cumsum([np.size(array) for array in arrays])[:-1])
    return [part.reshape(np.shape(array)).astype(np.asarray(array).dtype) for part, array in zip(parts, arrays)]
