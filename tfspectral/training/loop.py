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
from tfspectral.models.recipe import Recipe
from tfspectral.models.spectral_model import SpectralModel
from tfspectral.models.storage import save_model
from tfspectral.progress import progress
from tfspectral.threads import serial_blas
from tfspectral.training.bursts import Bursts
from tfspectral.training.checkpoints import Checkpoint, Position, latest_checkpoint, save_checkpoint
from tfspectral.training.distribution import from_chief, is_chief
from tfspectral.training.feeding import Feed, distributed
from tfspectral.training.objects import inner_optimizer
from tfspectral.training.recipes import RunRecipe, losses_in
from tfspectral.training.run_folder import RunFolder
from tfspectral.training.stages import Stage

CHECKPOINT_SECONDS = float(os.environ.get("TFSPECTRAL_CHECKPOINT_SECONDS", 15))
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
        self._burst = Bursts(model, sets_rate=rates is not None)
        self._test = tf.function(lambda batch: self.strategy.run(model.test_step, (batch,)), autograph=False)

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

        def rate(step: int) -> float:
            return self.rates.rate(stage.schedule[0] + step, stage.schedule[1]) if self.rates else 0

        with progress(stage.name, stage.steps, position.step) as update:
            while position.step < stage.steps:
                if position.stale >= self.recipe.patience:
                    logger.info("Stopping early at step %d: validation no longer improves.", position.step)
                    break
                within = position.step % interval
                if within == 0 or position.step == first:
                    callbacks.on_epoch_begin(position.epoch)
                end = position.step + (1 if callbacks.callbacks else interval - within)  # A callback sees each step.
                callbacks.on_train_batch_begin(within)
                done, waited = self._burst(batches, range(position.step, min(end, stage.steps)), rate)
                if callbacks.callbacks:
                    callbacks.on_train_batch_end(within, self.model.get_metrics_result())
                position.step += done
                self._waited += waited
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
