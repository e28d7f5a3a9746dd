"""The efficient CNN, rearranged for a CPU. It replays the Keras graph, so the architecture is written only once.

Convolutions stay with oneDNN. Each run of crops, sums and PReLU between them is fused into one pass by XLA. The
last 5 × 5 layer, which is most of the arithmetic, takes Winograd's form down the rows and needs 40% of the products.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfspectral.models.layers import ChannelPReLU
from tfspectral.models.spectral_model import SpectralModel

_OUTPUTS, _TAPS = 4, 5
_POINTS = np.array([0, 1, -1, 2, -2, 0.5, -0.5])  # And infinity.
_SIZE_STEP = 32  # Sizes are rounded up to this, since XLA compiles once for each.
_ELEMENTWISE = (keras.layers.Add, keras.layers.Cropping2D, ChannelPReLU)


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
    rows = tf.stack([_combined(weights, products) for weights in _FROM_PRODUCTS], axis=2)[..., : bias.shape[0]]
    return tf.reshape(rows, (rows.shape[0], -1, *rows.shape[3:])) + bias


def _winograd(layer: keras.layers.Conv2D, features: Any) -> Any:
    with tf.init_scope():
        kernel, bias = layer.get_weights()
    kernel = np.pad(kernel, [(0, 0)] * 3 + [(0, -kernel.shape[3] % 16)])
    kernels = np.tensordot(_KERNEL_TRANSFORM, kernel, 1).astype(np.float32)[:, None]
    return _output_rows([tf.nn.conv2d(x, k, 1, "VALID") for x, k in zip(_transformed_rows(features), kernels)], bias)


def _replay(network: keras.Model, picture: Any) -> Any:
    computed = {id(network.inputs[0]): picture}

    def sources(tensor: Any) -> list[Any]:
        """The nearest tensors upstream that are stored: outputs of convolutions and of PReLU."""
        found = []
        for upstream in keras.tree.flatten(tensor._keras_history.operation.input):
            passes_through = isinstance(upstream._keras_history.operation, keras.layers.Add | keras.layers.Cropping2D)
            found += sources(upstream) if passes_through else [upstream]
        return found

    def elementwise(tensor: Any, stored: dict[int, Any]) -> Any:
        if id(tensor) in stored:
            return stored[id(tensor)]
        layer = tensor._keras_history.operation
        return layer.call(keras.tree.map_structure(lambda upstream: elementwise(upstream, stored), layer.input))

    def value(tensor: Any) -> Any:
        if id(tensor) not in computed:
            layer = tensor._keras_history.operation
            if isinstance(layer, _ELEMENTWISE):
                fused = tf.function(partial(elementwise, tensor), jit_compile=True, autograph=False)
                computed[id(tensor)] = fused({id(source): value(source) for source in sources(tensor)})
            else:
                computed[id(tensor)] = (partial(_winograd, layer) if layer.name == "conv8" else layer.call)(
                    value(layer.input)
                )
        return computed[id(tensor)]

    return value(network.outputs[0])


def fast_efficient(model: SpectralModel) -> Callable[[np.ndarray], np.ndarray] | None:
    """A function equal to the model without its padding, or None if its network is not the efficient CNN."""
    layers = model.network.layers
    known = all(isinstance(layer, (keras.layers.InputLayer, keras.layers.Conv2D, *_ELEMENTWISE)) for layer in layers)
    last = next((layer for layer in layers if layer.name == "conv8"), None)
    if model.network.name != "efficient" or not known or last is None or last.kernel_size != (_TAPS, _TAPS):
        return None

    @tf.function(autograph=False)
    def predict(batch: Any) -> Any:
        return model.in_units(_replay(model.network, model.network_input(batch)))

    def run(batch: np.ndarray) -> np.ndarray:
        height, width = (side - 2 * model.geometry.margin for side in batch.shape[1:3])
        padding = [(0, 0), (0, -height % _SIZE_STEP), (0, -width % _SIZE_STEP), (0, 0)]
        return np.asarray(memoryview(predict(np.pad(batch, padding, "edge"))))[:, :height, :width]

    return run
