"""Runs the stages, with validation, early stopping, logs and checkpoints."""

import logging
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from tfspectral.data.patches import Batch
from tfspectral.errors import InputError
from tfspectral.models.storage import save_model
from tfspectral.progress import progress
from tfspectral.threads import one_ahead, serial_blas
from tfspectral.training.checkpoints import Checkpoint, Position, latest_checkpoint, save_checkpoint
from tfspectral.training.distribution import from_chief, is_chief
from tfspectral.training.run_folder import RunFolder
from tfspectral.training.stages import Stage
from tfspectral.training.step import Trainer

CHECKPOINT_SECONDS = float(os.environ.get("TFSPECTRAL_CHECKPOINT_SECONDS", 15))
logger = logging.getLogger(__name__)


class TrainingLoop:
    """After `run`, the model holds its final weights, and `best` those that validation chose."""

    def __init__(self, trainer: Trainer, stages: list[Stage], folder: RunFolder, seed: int) -> None:
        self.trainer, self.stages, self.folder, self.seed = trainer, stages, folder, seed
        self.model, self.is_chief = trainer.model, is_chief(trainer.strategy)
        self.position = Position()
        self.best = self.model.get_weights()
        self.history: list[dict[str, Any]] = []
        self._saved_at = self._checked_at = time.monotonic()
        self._waited = 0.0

    def run(self) -> None:
        self._resume()
        log = tf.summary.create_file_writer(str(self.folder.logs)) if self.is_chief else tf.summary.create_noop_writer()
        with closing(log), log.as_default(), serial_blas(), _deferred_signals() as signalled:
            while self.position.stage < len(self.stages):
                self._run_stage(self.stages[self.position.stage], signalled)
                self.position = Position(stage=self.position.stage + 1)
            self._save()

    def _run_stage(self, stage: Stage, signalled: list[int]) -> None:
        position, recipe = self.position, self.trainer.recipe
        interval = max(1, stage.steps // recipe.checks // len(stage.cycle)) * len(stage.cycle)
        losses: dict[str, list[float]] = {}
        note = self._check(stage, losses) if position.step == 0 else ""
        batches = one_ahead(partial(self._batch, stage, position.stage), range(position.step, stage.steps))
        with progress(stage.name, stage.steps, position.step) as update:
            for batch in self._timed(batches):
                step = stage.step(position.step)
                loss = self.trainer.advance(batch, step, stage.rate(position.step))
                self._require_finite(loss)
                losses.setdefault(step.losses[0], []).append(loss)
                position.step += 1
                if position.step % interval == 0 or position.step == stage.steps:
                    note = self._check(stage, losses)
                    losses = {}
                    if position.stale >= recipe.patience:
                        logger.info("Stopping early at step %d: validation no longer improves.", position.step)
                        break
                update(position.step, note)
                if signalled or time.monotonic() - self._saved_at > CHECKPOINT_SECONDS:
                    self._save()
                if signalled:
                    logger.warning(
                        "Stopped at step %d of %s. Run the same command to resume.", position.step, stage.name
                    )
                    raise KeyboardInterrupt
        if stage.validation:
            self.model.set_weights(self.best)

    @property
    def _steps_done(self) -> int:
        return self.position.step + sum(stage.steps for stage in self.stages[: self.position.stage])

    def _batch(self, stage: Stage, number: int, step: int) -> Batch:
        return stage.sources[stage.step(step).source].batch(self.seed, number, step)

    def _timed(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        asked = time.monotonic()
        for batch in batches:
            self._waited += time.monotonic() - asked
            yield batch
            asked = time.monotonic()

    def _check(self, stage: Stage, losses: dict[str, list[float]]) -> str:
        """Validate, keep the best weights, and log. Returns the losses in words."""
        position = self.position
        values = {f"{name} loss": float(np.mean(recent)) for name, recent in losses.items()}
        if stage.validation:
            measured = np.array(self.trainer.validate(stage.validation, stage.cycle[0]))
            values["validation loss"] = loss = float(from_chief(self.trainer.strategy, [measured])[0])
            self._require_finite(loss)
            position.stale += 1
            if loss <= position.lowest_loss * (1 + stage.tolerance):
                self.best, position.stale, position.lowest_loss = (
                    self.model.get_weights(),
                    0,
                    min(loss, position.lowest_loss),
                )
        now = time.monotonic()
        waiting = {"input wait": self._waited / (now - self._checked_at)} if losses else {}
        self._waited, self._checked_at = 0.0, now
        self.history.append({"step": self._steps_done, "stage": stage.name, **values, **waiting})
        for name, value in (values | waiting).items():
            tf.summary.scalar(name.replace(" ", "_"), value, self._steps_done)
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
        return [np.asarray(variable.numpy()) for variable in self.trainer.variables]

    def _save(self) -> None:
        values = self._values()
        self._require_finite(sum(value.sum(dtype=np.float64) for value in values))
        if self.is_chief:
            save_checkpoint(self.folder.checkpoints, Checkpoint(self.position, values, self.best, self.history))
        self._saved_at = time.monotonic()

    def _resume(self) -> None:
        found = latest_checkpoint(self.folder.checkpoints) if self.is_chief else None
        state = found or Checkpoint(self.position, self._values(), self.best)
        if [value.shape for value in state.variables] != [tuple(variable.shape) for variable in self.trainer.variables]:
            raise InputError(f"{self.folder.path}: its checkpoints are of another network: pass another --out")
        counters = [np.array(value) for value in vars(state.position).values()]
        shared = iter(from_chief(self.trainer.strategy, [*counters, *state.variables, *state.best]))
        self.position = Position(*(next(shared).item() for _ in counters))
        for variable in self.trainer.variables:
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
