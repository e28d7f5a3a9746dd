"""The efficient CNN of Can and Timofte (2018). Its layers are named by the paper's numbers."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import keras
import numpy as np
from keras import ops

from tfspectral.models.declaration import network
from tfspectral.models.layers import ChannelPReLU, Crop, PointwiseConv2D, in_tiles, with_bands
from tfspectral.models.recipe import PLAIN, Recipe
from tfspectral.models.start import Start
from tfspectral.models.winograd import ROWS, Winograd
from tfspectral.runtime import Tensor

Layers = dict[str, Callable[[Tensor], Tensor]]
_BAND_LAYERS = ("conv8", "conv9", "prelu8")
_TILE = 128  # Its features stay in the processor's cache.


def _numbers(block: int) -> tuple[str, str]:
    """The paper numbers two blocks' layers 3 to 6."""
    return (str(3 + 2 * block), str(4 + 2 * block)) if block < 2 else (f"_block{block}a", f"_block{block}b")


def _wired(picture: Tensor, layers: Layers, blocks: int) -> Tensor:
    def summed(*terms: Tensor) -> Tensor:
        return layers.get("add", keras.layers.Add())(list(terms)) if terms[1:] else terms[0]

    def unit(number: str, features: Tensor, *skips: tuple[Tensor, int]) -> Tensor:
        cropped = (Crop(margin)(skip) for skip, margin in skips)
        return layers[f"prelu{number}"](summed(layers[f"conv{number}"](features), *cropped))

    wide = unit("1", picture)
    shrunk = features = unit("2", wide)
    for block in range(blocks):
        first, second = _numbers(block)
        long_skip = [(shrunk, 2 * blocks)] if 0 < block == blocks - 1 else []
        features = unit(second, unit(first, features), (features, 2), *long_skip)
    deep = layers["conv8"](unit("7", features, (wide, 2 * blocks)))
    cube = summed(layers["conv9"](Crop(1 + 2 * blocks)(picture)), deep)
    return layers["prelu8"](cube) if "prelu8" in layers else cube


def _quick(plain: keras.Model, picture: Tensor) -> Tensor:
    """The same wiring and weights on small tiles, in the forms that TensorFlow runs soonest on a CPU."""
    import tensorflow as tf

    def filled(weight: Tensor) -> Tensor:  # A multiple of 16 bands fills the processor's registers.
        return ops.pad(weight, [(0, 0)] * (len(weight.shape) - 1) + [(0, -bands % 16)])

    def convolved(
        kernel: Tensor, bias: Tensor, features: Tensor
    ) -> Tensor:  # One operation, with any `add_n` after it.
        return tf.nn.bias_add(ops.conv(features, kernel), bias)

    def prelu(slope: Tensor, x: Tensor) -> Tensor:
        return tf.cond(ops.all(slope <= 1), lambda: tf.maximum(slope * x, x), lambda: tf.where(x > 0, x, slope * x))

    weights = {layer.name: list(map(ops.convert_to_tensor, layer.weights)) for layer in plain.layers if layer.weights}
    bands, blocks = weights["conv9"][1].shape[0], (sum(name.startswith("conv") for name in weights) - 5) // 2
    weights |= {name: list(map(filled, weights[name])) for name in _BAND_LAYERS if name in weights}
    kernel, bias = weights.pop("conv8")
    weights["conv9"][1] += bias
    layers: Layers = {name: partial(convolved if "conv" in name else prelu, *own) for name, own in weights.items()}
    layers |= {"conv8": Winograd(kernel), "add": tf.add_n}
    return in_tiles(lambda tile: _wired(tile, layers, blocks)[..., :bands], picture, 4 + 2 * blocks, _TILE, ROWS)


def _start_linear(plain: keras.Model, regress: Start) -> None:
    """The deep path starts silent, and the shortcut as the regression."""
    deep = plain.get_layer("conv8").kernel
    deep.assign(np.zeros(deep.shape))
    regress(plain.get_layer("conv9"), 0)


@network(
    tuned=Recipe(steps=3000, learning_rate=7e-4, warm_start=True),
    paper=replace(
        PLAIN,
        steps=400_000,
        patch=20,
        learning_rate=5e-4,
        schedule="staircase",
        epsilon=1e-6,
        loss="half_mse",
        sizes=(1.0, 0.9, 0.8, 0.7),
        patience=100,
    ),
    warm_start=_start_linear,
    moved=partial(with_bands, names=_BAND_LAYERS),
    quick=_quick,
)
def efficient_cnn(
    bands: int, channels: int = 3, width: int = 128, blocks: int = 2, final_prelu: bool = False
) -> keras.Model:
    """An unpadded network: each edge loses 4 + 2 × `blocks` pixels.

    `width` is the number of features outside the residual blocks, which have a quarter as many. `final_prelu`
    adds the activation that the authors' released weights have and their paper does not.

    >>> tuple(efficient_cnn(31)(np.zeros((1, 36, 36, 3))).shape)
    (1, 20, 20, 31)
    """
    narrow = max(1, width // 4)
    inner = {number: (narrow, 3) for block in range(blocks) for number in _numbers(block)}
    shapes = {"1": (width, 5), "2": (narrow, 1), **inner, "7": (width, 1), "8": (bands, 5), "9": (bands, 7)}
    layers = [
        (keras.layers.Conv2D if size > 1 else PointwiseConv2D)(filters, size, name=f"conv{number}")
        for number, (filters, size) in shapes.items()
    ]
    layers += [ChannelPReLU(name=f"prelu{number}") for number in ["1", "2", *inner, "7", *["8"] * final_prelu]]
    picture = keras.Input((None, None, channels))
    return keras.Model(picture, _wired(picture, {layer.name: layer for layer in layers}, blocks), name="efficient")
