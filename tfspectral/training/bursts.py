"""Takes training steps in bursts. Each is one call of a graph, so Python has no part between its steps."""

from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf

from tfspectral.models.batches import Batch
from tfspectral.models.declaration import declaration_of
from tfspectral.models.spectral_model import SpectralModel
from tfspectral.training.distribution import has_workers, is_distributed
from tfspectral.training.objects import inner_optimizer

MOST_STEPS = 100
SECONDS = 0.25  # No step begins later in a burst, since Ctrl-C waits for its end.


class Bursts:
    """Of a compiled model's `train_step`. Unless it `sets_rate`, the optimiser keeps its own."""

    def __init__(self, model: SpectralModel, sets_rate: bool) -> None:
        self._model, self._sets_rate, strategy = model, sets_rate, model.distribute_strategy
        self._longest = 1 if has_workers(strategy) else MOST_STEPS  # Workers must end their bursts together.
        # XLA cannot hold several replicas, loss scaling, or a metric that runs on the host.
        scales_loss = model.optimizer is not inner_optimizer(model.optimizer)
        is_plain = not (is_distributed(strategy) or scales_loss or model.compiled_with["metrics"])
        compiles = declaration_of(model.network).compiles and is_plain
        self._step = tf.function(self._one_step, jit_compile=True, autograph=False) if compiles else self._one_step
        self._steps = tf.function(self._in_a_loop, autograph=False)

    def __call__(self, batches: Iterator[Batch], steps: range, rate: Callable[[int], float]) -> tuple[int, float]:
        """Take one or more of the `steps`. Returns how many, and the seconds spent on waiting for batches."""
        steps, rates = steps[: self._longest], np.zeros(MOST_STEPS, np.float32)  # One shape needs one trace.
        rates[: len(steps)] = list(map(rate, steps))
        done, waited = self._steps(batches, rates, np.array(len(steps), np.int32))
        return int(done), float(waited)

    def _one_step(self, batch: Batch, rate: tf.Tensor) -> None:
        if self._sets_rate:
            inner_optimizer(self._model.optimizer).learning_rate.assign(rate)
        self._model.distribute_strategy.run(self._model.train_step, (batch,))

    def _in_a_loop(self, batches: Iterator[Batch], rates: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        deadline = tf.timestamp() + SECONDS

        def goes_on(done: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
            return (done == 0) | ((done < count) & (tf.timestamp() < deadline))

        def step(done: tf.Tensor, waited: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            with tf.control_dependencies([asked := tf.timestamp()]):
                batch = next(batches)
            with tf.control_dependencies(tf.nest.flatten(batch, expand_composites=True)):
                waited += tf.timestamp() - asked
            with tf.control_dependencies([waited]):
                self._step(batch, rates[done])
            return done + 1, waited

        return tf.while_loop(goes_on, step, (0, np.float64(0)), parallel_iterations=1)
