"""Small pieces that the networks share."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops


class PixelLayer(keras.Layer):
    """A layer whose output at a pixel depends on that pixel alone."""

    receptive_field = 1


@keras.saving.register_keras_serializable("tfspectral")
class ChannelPReLU(PixelLayer):
    """PReLU with one slope for each channel, starting at 0. It makes fewer passes over memory than Keras's."""

    def build(self, shape: tuple[Any, ...]) -> None:
        self.slope = self.add_weight(name="slope", shape=(shape[-1],), initializer="zeros")

    def call(self, features: Any) -> Any:
        return features + (1 - self.slope) * ops.relu(-features)

    def compute_output_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return shape


@keras.saving.register_keras_serializable("tfspectral")
class Crop(keras.layers.Cropping2D):
    """Keras crops with a strided slice, whose gradient takes a fifth of a training step in TensorFlow."""

    receptive_field = 1

    def call(self, features: Any) -> Any:
        (top, bottom), (left, right) = self.cropping
        count, height, width, channels = ops.shape(features)
        return ops.slice(features, (0, top, left, 0), (count, height - top - bottom, width - left - right, channels))


@keras.saving.register_keras_serializable("tfspectral")
class PointwiseConv2D(keras.layers.Conv2D):
    """A 1 × 1 convolution as a matrix product, whose gradient is quicker on a CPU."""

    receptive_field = 1

    def convolution_op(self, features: Any, kernel: Any) -> Any:
        product = ops.matmul(ops.reshape(features, (-1, kernel.shape[2])), ops.reshape(kernel, kernel.shape[2:]))
        return ops.reshape(product, (*ops.shape(features)[:-1], self.filters))


def as_network(layers: Sequence[keras.Layer], channels: int, name: str) -> keras.Model:
    picture = features = keras.Input((None, None, channels))
    for layer in layers:
        features = layer(features)
    return keras.Model(picture, features, name=name)
