"""Batches as `tf.data`, over step numbers. The host cuts only each replica's own patches."""

import atexit
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import tensorflow as tf

from tfspectral.data.patches import PatchSource
from tfspectral.models.batches import Batch
from tfspectral.training.regimes import Cycle

_AHEAD = 4
_cutting = threading.Lock()


@dataclass
class Feed:
    """A cycle's batches. Each is a pure function of `key` and the step, however many replicas share it."""

    cycle: Cycle
    sources: dict[str, PatchSource]
    tv_weight: float
    key: tuple[int, ...]

    def dataset(self, start: int = 0, context: tf.distribute.InputContext | None = None) -> tf.data.Dataset:
        """Endless whole batches, or with a `context` the shares of this worker's replicas in turn."""
        context = context or tf.distribute.InputContext()
        count, replicas = next(iter(self.sources.values())).count, context.num_replicas_in_sync
        local = replicas // context.num_input_pipelines
        own = shares(count, replicas)[context.input_pipeline_id * local :]
        examples = [self._batch(step, own[0], replicas) for step in {s: n for n, s in enumerate(self.cycle)}.values()]
        parts = {name: part for example in examples for name, part in example.items()}
        specs = tf.nest.map_structure(
            lambda part: tf.TensorSpec((count if replicas == 1 else None, *part.shape[1:])), parts
        )

        def cut(number: np.int64) -> Batch:
            batch = self._batch(int(number) // local, own[number % local], replicas)
            for name in specs.keys() - batch.keys():
                batch[name] = tf.nest.map_structure(
                    lambda spec: np.zeros((len(batch["mask"]), *spec.shape[1:]), np.float32), specs[name]
                )
            return batch

        return _from_numbers(cut, specs, start * local)

    def _batch(self, step: int, share: slice, replicas: int) -> Batch:
        current = self.cycle[step % len(self.cycle)]
        source = self.sources[current.source]
        batch = source.batch(*self.key, step, share=share)
        # A step takes the mean over its own patches, and then over the replicas.
        each = np.full(len(batch["mask"]), len(batch["mask"]) * replicas / source.count, np.float32)
        names = dict.fromkeys(name for other in self.cycle for name in other.losses)
        weights = {name: (name in current.losses) * (self.tv_weight if name == "variation" else 1) for name in names}
        return batch | {"weights": {name: each * np.float32(weight) for name, weight in weights.items()}}


def _from_numbers(cut: Callable[[np.int64], Batch], specs: Batch, start: int) -> tf.data.Dataset:
    flat = tf.nest.flatten(specs)

    def parts(number: np.int64) -> list[np.ndarray]:
        with _cutting:
            return tf.nest.flatten(cut(number))

    def element(number: tf.Tensor) -> Batch:
        arrays = tf.numpy_function(parts, [number], [tf.float32] * len(flat))
        return tf.nest.pack_sequence_as(specs, [tf.ensure_shape(a, spec.shape) for a, spec in zip(arrays, flat)])

    options = tf.data.Options()
    options.threading.private_threadpool_size = 1  # Or a cut would wait for a thread of the step's.
    options.autotune.enabled = False  # Its thread can sleep through the iterator's end, which then takes seconds.
    numbers = tf.data.Dataset.range(start, 2**62).repeat()  # Replicas take an endless data set without checks.
    return numbers.map(tf.autograph.experimental.do_not_convert(element)).prefetch(_AHEAD).with_options(options)


@atexit.register
def _outlast_cuts() -> None:
    """Python stops any thread that calls it while it shuts down, and the iterator would wait for that one for ever."""
    for _ in range(4 * _AHEAD):
        with _cutting:
            pass
        time.sleep(0.005)


def shares(count: int, replicas: int) -> list[slice]:
    """Each replica's patches. They are whole pairs, since spectra are mixed within pairs."""
    pairs = -(-count // 2)
    return [slice(*ends) for ends in pairwise(2 * -(-pairs * number // replicas) for number in range(replicas + 1))]


def distributed(batch: Batch, loss: str, strategy: tf.distribute.Strategy) -> Batch:
    """A validation batch, shared out. A replica that is left without a patch repeats one at no weight."""
    count = len(batch["mask"])

    def share(context: tf.distribute.experimental.ValueContext) -> Batch:
        own = np.arange(context.replica_id_in_sync_group, count, context.num_replicas_in_sync)
        parts = {name: part[own if len(own) else [0]] for name, part in batch.items()}
        parts["weights"] = {loss: np.full(len(parts["mask"]), len(own) > 0)}
        return tf.nest.map_structure(lambda part: tf.constant(part.astype(np.float32)), parts)

    return strategy.experimental_distribute_values_from_function(share)
