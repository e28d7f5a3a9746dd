"""The one training step, which serves every regime, Keras's `fit` and the command's loop."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import keras
from keras import ops

from tfspectral.camera import Camera
from tfspectral.errors import InputError
from tfspectral.losses import RGBReprojection, SpectralTotalVariation, patch_losses, spectral_loss
from tfspectral.models.batches import Batch, inner, rendered
from tfspectral.models.scores import as_metric
from tfspectral.runtime import Tensor


class Steps(keras.Model):
    """The part of `SpectralModel` that trains. It takes the batches of `tfspectral.patches`, or pictures and cubes."""

    camera: Camera
    scale: float

    def compile(
        self,
        optimizer: keras.Optimizer | str = "adam",
        loss: Any = "balanced",
        loss_weights: None = None,
        metrics: Sequence[Any] | None = None,
        weighted_metrics: Sequence[Any] | None = None,
        **options: Any,
    ) -> None:
        """As in Keras. `loss` is the spectral one. It and the metrics see only valid pixels, on the 0–1 scale."""
        if loss_weights is not None:
            raise InputError("loss_weights: there is one spectral loss, and a regime gives the weights of its others")
        given = [*(metrics or ()), *(weighted_metrics or ())]
        self._objective = _Objective(
            spectral_loss(loss),
            [as_metric(metric, self.camera.wavelengths) for metric in given],
            self.camera.scaled(self.scale),
        )
        super().compile(optimizer, **options)
        self.loss = loss

    @property
    def compiled_with(self) -> dict[str, Any]:
        return {"loss": self.loss, "metrics": self._objective.scores}

    def get_compile_config(self) -> dict[str, Any]:
        config = super().get_compile_config()
        return config and config | keras.saving.serialize_keras_object(self.compiled_with)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_variables)

    @property
    def metrics(self) -> list[keras.Metric]:
        own = [*self._objective.means.values(), *self._objective.scores] if self.compiled else []
        return [*super().metrics, *own]

    def train_step(self, data: Any) -> dict[str, Tensor]:
        import tensorflow as tf

        batch = self._as_batch(data)
        batch = self._objective.render(batch) if "originals" in batch else batch
        with tf.GradientTape() as tape:
            loss = self._measure(batch, training=True) / tf.distribute.get_strategy().num_replicas_in_sync
            scaled = self.optimizer.scale_loss(loss)
        self.optimizer.apply(tape.gradient(scaled, self.trainable_weights), self.trainable_weights)
        return self.get_metrics_result()

    def test_step(self, data: Any) -> dict[str, Tensor]:
        unchanged = {name: part for name, part in self._as_batch(data).items() if name != "changes"}
        self._measure(rendered(unchanged, self._objective.camera, ops), training=False)
        return self.get_metrics_result()

    def _as_batch(self, data: Any) -> Batch:
        if isinstance(data, dict):
            return data
        pictures, cubes, mask = keras.utils.unpack_x_y_sample_weight(data)
        if cubes is None:
            raise InputError("training needs pictures with their cubes, or the batches of tfspectral.patches")
        spectra = ops.cast(cubes, "float32") / self.scale
        mask = ops.cast(1 if mask is None else mask, "float32")
        weights = mask if len(mask.shape) == 1 else 1.0  # One value for each picture weighs it.
        return {
            "whole": ops.cast(pictures, "float32"),
            "spectra": spectra,
            "mask": ops.ones_like(spectra[..., 0]) * (mask if len(mask.shape) == 3 else 1.0),
            "weights": {"spectral": ops.ones_like(spectra[:, 0, 0, 0]) * weights},
        }

    def _measure(self, batch: Batch, training: bool) -> Tensor:
        """The batch's loss. The metrics are updated."""
        objective, mask = self._objective, batch["mask"]
        prediction = (
            self.unclipped(batch["whole"], training) if "whole" in batch else self.unpadded(batch["picture"], training)
        )

        def term(name: str, counted: Tensor) -> Tensor:
            if name == "spectral":
                return patch_losses(objective.loss, batch["spectra"], prediction, counted)
            if name == "variation":
                return patch_losses(SpectralTotalVariation(), ops.zeros_like(prediction), prediction, counted)
            loss = RGBReprojection(objective.camera)
            negative = ops.mean(ops.relu(-prediction), axis=(1, 2, 3))  # Prediction will cut it off.
            return patch_losses(loss, inner(batch["picture"], mask), prediction, counted) + negative

        total = 0.0
        for name, weights in batch["weights"].items():
            counted = mask * ops.cast(weights > 0, "float32")[:, None, None]
            values = term(name, counted)
            total += weights * values
            if name in objective.means:
                objective.means[name].update_state(values, ops.sum(counted, axis=(1, 2)))
            for score in objective.scores if name == "spectral" else ():
                score.update_state(batch["spectra"], ops.relu(prediction), sample_weight=counted)
        total += sum(ops.sum(extra) for extra in self.losses)
        self._loss_tracker.update_state(total)
        return ops.mean(total)


class _Objective:
    """What `compile` was given. Keras does not look inside, so the saved weights stay the network's alone."""

    def __init__(self, loss: keras.losses.Loss, scores: list[keras.Metric], camera: Camera) -> None:
        self.loss, self.scores, self.camera = loss, scores, camera
        self.means = {name: keras.metrics.Mean(name=f"{name}_loss") for name in ("spectral", "rgb")}

    @cached_property
    def render(self) -> Callable[[Batch], Batch]:
        """XLA fuses its many passes over the spectra."""
        import tensorflow as tf

        return tf.function(lambda batch: rendered(batch, self.camera, ops), jit_compile=True, autograph=False)
