"""The efficient CNN, rearranged for a CPU. It replays the Keras graph, so the architecture is written only once.

Convolutions stay with oneDNN. Each run of crops, sums and PReLU between them is fused into one pass by XLA. The
last 5 × 5 layer, which is most of the arithmetic, takes Winograd's form down the rows and needs 40% of the products.
"""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfspectral.models.layers import ChannelPReLU
from tfspectral.models.spectral_model import SpectralModel

_OUTPUTS, _TAPS = 4, 5
_POINTS = np.array([0, 1, -1, 2, -2, 0.5, -0.5])  # And infinity.
_SIZE_STEP = 32  # Sizes are rounded up to this, since XLA compiles once for each.
_PASSED_THROUGH = (keras.layers.Add, keras.layers.Cropping2D)


def _evaluation(terms: int) -> np.ndarray:
    return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])


# Toom–Cook: output = _FROM_PRODUCTS @ ((_KERNEL_TRANSFORM @ kernel) * (_INPUT_TRANSFORM @ input)).
_FROM_PRODUCTS, _KERNEL_TRANSFORM = _evaluation(_OUTPUTS).T, _evaluation(_TAPS)
_INPUT_TRANSFORM = np.linalg.inv(_evaluation(_OUTPUTS + _TAPS - 1)).T


def _combined(weights: np.ndarray, terms: list[Any]) -> Any:
    return tf.add_n([float(weight) * term for weight, term in zip(weights, terms) if abs(weight) > 1e-9])


@tf.function(jit_compile=True, autograph=False)
def _transformed_rows(features: Any) -> list[Any]:
    blocks = (features.shape[1] - _TAPS + 1) // _OUTPUTS
    grouped = tf.reshape(features, (-1, blocks + 1, _OUTPUTS, *features.shape[2:]))
    rows = [grouped[:, first : first + blocks, row] for first in (0, 1) for row in range(_OUTPUTS)]
    return [_combined(weights, rows) for weights in _INPUT_TRANSFORM]


@tf.function(jit_compile=True, autograph=False)
def _output_rows(products: list[Any], bias: Any) -> Any:
    rows = tf.stack([_combined(weights, products) for weights in _FROM_PRODUCTS], axis=2)
    return tf.reshape(rows, (rows.shape[0], -1, *rows.shape[3:])) + bias


def _convolved(layer: keras.layers.Conv2D, features: Any) -> Any:
    """The filters are padded to a multiple of 16, which fills the processor's registers. Callers cut them back."""
    with tf.init_scope():
        kernel, bias = layer.get_weights()
    spare = (0, -layer.filters % 16)
    kernel, bias = np.pad(kernel, [(0, 0)] * 3 + [spare]), np.pad(bias, spare)
    if layer.name != "conv8":
        return tf.nn.bias_add(tf.nn.conv2d(features, kernel, 1, "VALID"), bias)
    kernels = np.tensordot(_KERNEL_TRANSFORM, kernel, 1).astype(np.float32)[:, None]
    return _output_rows([tf.nn.conv2d(x, k, 1, "VALID") for x, k in zip(_transformed_rows(features), kernels)], bias)


def _replay(network: keras.Model, picture: Any, finish: Callable[[Any], Any]) -> Any:
    computed = {id(network.inputs[0]): picture}

    def producer(tensor: Any) -> Any:
        return tensor._keras_history.operation

    def sources(tensor: Any) -> list[Any]:
        """The nearest tensors upstream that are stored: outputs of convolutions and of PReLU."""
        found = []
        for upstream in keras.tree.flatten(producer(tensor).input):
            found += sources(upstream) if isinstance(producer(upstream), _PASSED_THROUGH) else [upstream]
        return found

    def elementwise(tensor: Any, stored: dict[int, Any]) -> Any:
        if id(tensor) in stored:
            return stored[id(tensor)][..., : tensor.shape[-1]]
        layer = producer(tensor)
        return layer.call(keras.tree.map_structure(lambda upstream: elementwise(upstream, stored), layer.input))

    def fused(tensor: Any, then: Callable[[Any], Any]) -> Any:
        function = tf.function(lambda stored: then(elementwise(tensor, stored)), jit_compile=True, autograph=False)
        return function({id(source): value(source) for source in sources(tensor)})

    def value(tensor: Any) -> Any:
        if id(tensor) not in computed:
            layer = producer(tensor)
            is_convolution = isinstance(layer, keras.layers.Conv2D)
            computed[id(tensor)] = (
                _convolved(layer, value(layer.input)) if is_convolution else fused(tensor, tf.identity)
            )
        return computed[id(tensor)]

    return fused(network.outputs[0], finish)


def fast_efficient(model: SpectralModel) -> Callable[[np.ndarray], np.ndarray] | None:
    """A function equal to the model without its padding, or None if its network is not the efficient CNN."""
    layers = model.network.layers
    known = (keras.layers.InputLayer, keras.layers.Conv2D, ChannelPReLU, *_PASSED_THROUGH)
    is_ours = all(isinstance(layer, known) for layer in layers) and any(isinstance(x, ChannelPReLU) for x in layers)
    if model.network.name != "efficient" or not is_ours:
        return None

    @tf.function(autograph=False)
    def predict(batch: Any) -> Any:
        return _replay(model.network, model.network_input(batch), model.in_units)

    def run(batch: np.ndarray) -> np.ndarray:
        height, width = (side - 2 * model.geometry.margin for side in batch.shape[1:3])
        padding = [(0, 0), (0, -height % _SIZE_STEP), (0, -width % _SIZE_STEP), (0, 0)]
        return np.asarray(memoryview(predict(np.pad(batch, padding, "edge"))))[:, :height, :width]

    return run
