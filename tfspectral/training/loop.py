"""Runs the stages on the model's own steps, with validation, early stopping, callbacks, logs and checkpoints.

It stands in for Keras's `fit`, which fails with several workers and replays data on resuming. To a callback, the steps
from one validation to the next are an epoch.
"""

import logging
import os
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfspectral.errors import InputError
from tfspectral.models.batches import Batch
from tfspectral.models.declaration import declaration_of
from tfspectral.models.recipe import Recipe
from tfspectral.models.spectral_model import SpectralModel
from tfspectral.models.storage import save_model
from tfspectral.progress import progress
from tfspectral.threads import serial_blas
from tfspectral.training.checkpoints import Checkpoint, Position, latest_checkpoint, save_checkpoint
from tfspectral.training.distribution import from_chief, has_workers, is_chief, is_distributed
from tfspectral.training.feeding import Feed, distributed
from tfspectral.training.objects import inner_optimizer
from tfspectral.training.recipes import RunRecipe, losses_in
from tfspectral.training.run_folder import RunFolder
from tfspectral.training.stages import Stage

CHECKPOINT_SECONDS = float(os.environ.get("TFSPECTRAL_CHECKPOINT_SECONDS", 15))
BURST_STEPS, BURST_SECONDS = 100, 0.25  # The most that one call of the graph takes. Ctrl-C waits for it.
logger = logging.getLogger(__name__)


class TrainingLoop:
    """Trains a compiled model. It then holds its final weights, and `best` those that validation chose.

    `rates` gives the learning rate of each step. Without it, the optimiser keeps its own.
    """

    def __init__(
        self,
        model: SpectralModel,
        stages: list[Stage],
        recipe: RunRecipe,
        rates: Recipe | None,
        folder: RunFolder,
        seed: int,
        callbacks: Sequence[keras.callbacks.Callback] = (),
    ) -> None:
        self.model, self.stages, self.recipe, self.rates = model, stages, recipe, rates
        self.folder, self.seed, self.strategy = folder, seed, model.distribute_strategy
        self.is_chief = is_chief(self.strategy)
        self.position = Position()
        self.best = model.get_weights()
        self.history: list[dict[str, Any]] = []
        epochs = sum(-(-stage.steps // self._interval(stage)) for stage in stages)
        self.callbacks = keras.callbacks.CallbackList(
            list(callbacks), model=model, epochs=epochs, steps=None, verbose=0
        )
        owners = model, model.optimizer, inner_optimizer(model.optimizer)
        self.variables = list({id(each): each for owner in owners for each in owner.variables}.values())
        self._saved_at = self._checked_at = time.monotonic()
        self._waited = 0.0

        # XLA cannot hold several replicas, loss scaling, or a metric that runs on the host.
        is_plain = not is_distributed(self.strategy) and owners[1] is owners[2] and not model.compiled_with["metrics"]
        compiles = declaration_of(model.network).compiles and is_plain
        self._step = tf.function(self._train_step, jit_compile=True, autograph=False) if compiles else self._train_step
        self._train = tf.function(self._train_steps, autograph=False)
        # A callback sees each step, and workers must end their bursts together.
        self._burst = 1 if callbacks or has_workers(self.strategy) else BURST_STEPS
        self._test = tf.function(lambda batch: self.strategy.run(model.test_step, (batch,)), autograph=False)

    def _train_step(self, batch: Batch, rate: tf.Tensor) -> None:
        if self.rates:
            inner_optimizer(self.model.optimizer).learning_rate.assign(rate)
        self.strategy.run(self.model.train_step, (batch,))

    def _train_steps(self, batches: Iterator[Batch], rates: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """`count` steps, or fewer if the burst's time is up. Returns how many, and the seconds spent on waiting."""
        deadline = tf.timestamp() + BURST_SECONDS

        def goes_on(done: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
            return (done == 0) | (done < count) & (tf.timestamp() < deadline)

        def step(done: tf.Tensor, waited: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            with tf.control_dependencies([asked := tf.timestamp()]):
                batch = next(batches)
            with tf.control_dependencies(tf.nest.flatten(batch, expand_composites=True)):
                waited += tf.timestamp() - asked
            with tf.control_dependencies([waited]):
                self._step(batch, rates[done])
            return done + 1, waited

        return tf.while_loop(goes_on, step, (0, np.float64(0)), parallel_iterations=1)

    def run(self) -> None:
        self._resume()
        log = tf.summary.create_file_writer(str(self.folder.logs)) if self.is_chief else tf.summary.create_noop_writer()
        with closing(log), log.as_default(), serial_blas(), _deferred_signals() as signalled:
            self.callbacks.on_train_begin()
            while self.position.stage < len(self.stages) and not self.model.stop_training:
                self._run_stage(self.stages[self.position.stage], signalled)
                self.position = Position(stage=self.position.stage + 1, epoch=self.position.epoch)
            self.callbacks.on_train_end()
            self.position.stage = len(self.stages)
            self._save()

    def _interval(self, stage: Stage) -> int:
        return max(1, stage.steps // self.recipe.checks // len(stage.cycle)) * len(stage.cycle)

    def _run_stage(self, stage: Stage, signalled: list[int]) -> None:
        position, callbacks, interval = self.position, self.callbacks, self._interval(stage)
        feed = Feed(stage.cycle, stage.sources(), self.recipe.tv_weight, (self.seed, position.stage))
        batches = iter(self.strategy.distribute_datasets_from_function(partial(feed.dataset, position.step)))
        validation = [distributed(batch, stage.cycle[0].losses[0], self.strategy) for batch in stage.validation]
        note, first = self._check(stage, validation) if position.step == 0 else "", position.step
        with progress(stage.name, stage.steps, position.step) as update:
            while position.step < stage.steps:
                if position.stale >= self.recipe.patience:
                    logger.info("Stopping early at step %d: validation no longer improves.", position.step)
                    break
                within = position.step % interval
                if within == 0 or position.step == first:
                    callbacks.on_epoch_begin(position.epoch)
                count = min(self._burst, interval - within, stage.steps - position.step)
                start, length = stage.schedule[0] + position.step, stage.schedule[1]
                rates = [
                    self.rates.rate(min(start + step, length), length) if self.rates else 0
                    for step in range(self._burst)
                ]
                callbacks.on_train_batch_begin(within)
                done, waited = self._train(batches, np.array(rates, np.float32), np.array(count, np.int32))
                if callbacks.callbacks:
                    callbacks.on_train_batch_end(within, self.model.get_metrics_result())
                position.step += int(done)
                self._waited += float(waited)
                if position.step % interval == 0 or position.step == stage.steps or self.model.stop_training:
                    note = self._check(stage, validation)
                if self.model.stop_training:
                    break
                update(position.step, note)
                if signalled or time.monotonic() - self._saved_at > CHECKPOINT_SECONDS:
                    self._save()
                if signalled:
                    logger.warning(
                        "Stopped at step %d of %s. Run the same command to resume.", position.step, stage.name
                    )
                    raise KeyboardInterrupt
        if validation:
            self.model.set_weights(self.best)

    @property
    def _steps_done(self) -> int:
        return self.position.step + sum(stage.steps for stage in self.stages[: self.position.stage])

    def _results(self) -> dict[str, float]:
        """The metrics since they were last read, over all replicas."""
        results = {name: float(value) for name, value in self.model.get_metrics_result().items()}
        self.model.reset_metrics()
        self._require_finite(results["loss"])
        return results

    def _check(self, stage: Stage, validation: list[Batch]) -> str:
        """End an epoch: validate, keep the best weights, and log. Returns the losses in words."""
        position = self.position
        logs = self._results() if position.step else {}
        values = {
            f"{name} loss": logs[f"{name}_loss"] for name in sorted(losses_in(stage.cycle)) if f"{name}_loss" in logs
        }
        if validation:
            self.callbacks.on_test_begin()
            for batch in validation:
                self._test(batch)
            results = self._results()
            loss = results.get(f"{stage.cycle[0].losses[0]}_loss", results["loss"])
            values["validation loss"] = results["loss"] = loss = float(from_chief(self.strategy, [np.array(loss)])[0])
            self.callbacks.on_test_end(results)
            logs |= {f"val_{name}": value for name, value in results.items()}
            position.stale += 1
            if loss <= position.lowest_loss * (1 + stage.tolerance * np.sign(position.lowest_loss)):
                self.best, position.stale = self.model.get_weights(), 0
                position.lowest_loss = min(loss, position.lowest_loss)
        now = time.monotonic()
        waiting = {"input wait": self._waited / (now - self._checked_at)} if position.step else {}
        self._waited, self._checked_at = 0.0, now
        self.history.append({"step": self._steps_done, "stage": stage.name, **values, **waiting})
        for name, value in (values | waiting).items():
            tf.summary.scalar(name.replace(" ", "_"), value, self._steps_done)
        if position.step:
            self.callbacks.on_epoch_end(position.epoch, logs)
            position.epoch += 1
        return ", ".join(f"{name} {value:.4g}" for name, value in values.items())

    def _require_finite(self, value: float) -> None:
        if np.isfinite(value):
            return
        kept = self.folder.checkpoints / "last_good.keras"
        if self.is_chief:
            self.model.set_weights(self.best)
            save_model(self.model, kept)
        raise InputError(
            f"the loss diverged at step {self._steps_done}. The last validated model is {kept}. "
            "Try a lower --learning-rate, with --overwrite"
        )

    def _values(self) -> list[np.ndarray]:
        return [np.asarray(variable.numpy()) for variable in self.variables]

    def _save(self) -> None:
        values = self._values()
        self._require_finite(sum(value.sum(dtype=np.float64) for value in values))
        if self.is_chief:
            save_checkpoint(self.folder.checkpoints, Checkpoint(self.position, values, self.best, self.history))
        self._saved_at = time.monotonic()

    def _resume(self) -> None:
        found = latest_checkpoint(self.folder.checkpoints) if self.is_chief else None
        state = found or Checkpoint(self.position, self._values(), self.best)
        if [value.shape for value in state.variables] != [tuple(variable.shape) for variable in self.variables]:
            raise InputError(f"{self.folder.path}: its checkpoints are of another network: pass another --out")
        counters = [np.array(value) for value in vars(state.position).values()]
        shared = iter(from_chief(self.strategy, [*counters, *state.variables, *state.best]))
        self.position = Position(*(next(shared).item() for _ in counters))
        for variable in self.variables:
            variable.assign(next(shared))
        self.best, self.history = list(shared), state.history
        if found:
            logger.info("Resuming from step %d.", self._steps_done)


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Note Ctrl-C and SIGTERM, so that the loop can save between two steps."""
    received: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, lambda caught, _: received.append(caught)) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
