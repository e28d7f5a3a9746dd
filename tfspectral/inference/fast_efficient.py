"""The efficient CNN, rearranged for a CPU. This replays its Keras graph, so the architecture is written only once.

The last 5 × 5 layer takes Winograd's form, and XLA fuses each run of crops, sums and PReLU into one pass.
"""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfspectral.inference import winograd
from tfspectral.models.layers import PointwiseConv2D
from tfspectral.models.spectral_model import SpectralModel

_SIZE_STEP = 32  # Sizes are rounded up to this, since XLA compiles once for each.
_PASSED_THROUGH = (keras.layers.Add, keras.layers.Cropping2D)


def _cut(features: Any, channels: int) -> Any:
    return features if features.shape[-1] == channels else features[..., :channels]


def _convolved(layer: keras.layers.Conv2D, features: Any) -> Any:
    """The filters are padded to a multiple of 16, which fills the processor's registers. Callers cut them back."""
    with tf.init_scope():
        kernel, bias = layer.get_weights()
    features, spare = _cut(features, kernel.shape[2]), (0, -layer.filters % 16)
    kernel, bias = np.pad(kernel, [(0, 0)] * 3 + [spare]), np.pad(bias, spare)
    if layer.name == "conv8" and kernel.shape[0] == winograd.TAPS:
        return winograd.convolve(features, kernel, bias)
    return tf.nn.bias_add(tf.nn.conv2d(features, kernel, 1, "VALID"), bias)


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
            return _cut(stored[id(tensor)], tensor.shape[-1])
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


def fast_efficient(model: SpectralModel) -> Callable[[np.ndarray], np.ndarray]:
    """A function equal to the model without its padding."""
    margin = model.geometry.margin

    @tf.function(autograph=False)
    def predict(batch: Any) -> Any:
        return _replay(model.network, model.network_input(batch), model.in_units)

    def run(batch: np.ndarray) -> np.ndarray:
        height, width = (side - 2 * margin for side in batch.shape[1:3])
        if height % _SIZE_STEP or width % _SIZE_STEP:
            batch = np.pad(batch, [(0, 0), (0, -height % _SIZE_STEP), (0, -width % _SIZE_STEP), (0, 0)], "edge")
        return predict(batch)._numpy()[:, :height, :width]  # `numpy()` would copy.

    return run


def has_plain_convolutions(network: keras.Model) -> bool:
    """A variant may keep the network's name and change a convolution, which the replay would miss."""
    plain: dict[str, Any] = {"padding": "valid", "activation": "linear", "strides": (1, 1), "dilation_rate": (1, 1)}
    plain |= {"groups": 1, "use_bias": True}
    return all(
        type(layer) in (keras.layers.Conv2D, PointwiseConv2D) and plain.items() <= layer.get_config().items()
        for layer in network.layers
        if isinstance(layer, keras.layers.Conv2D)
    )
