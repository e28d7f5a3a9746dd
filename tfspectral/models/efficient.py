"""The efficient CNN of Can and Timofte (2018). Its layers are named by the paper's numbers."""

from functools import partial
from typing import Any

import keras

from tfspectral.models.layers import ChannelPReLU, Crop, PointwiseConv2D

NAME = "efficient"


def efficient_cnn(
    bands: int,
    channels: int = 3,
    width: int = 128,
    blocks: int = 2,
    final_prelu: bool = False,
    stock_layers: bool = False,
) -> keras.Model:
    """An unpadded network: each edge loses 4 + 2 × `blocks` pixels.

    `width` is the number of features outside the residual blocks, which have a quarter as many. `final_prelu`
    adds the activation that the authors' released weights have and their paper does not. `stock_layers` builds the
    same function from Keras's own layers, which are slower.
    """
    narrow = max(1, width // 4)
    stock = partial(keras.layers.PReLU, shared_axes=[1, 2]), keras.layers.Cropping2D, keras.layers.Conv2D
    prelu, crop, pointwise = stock if stock_layers else (ChannelPReLU, Crop, PointwiseConv2D)

    def convolution(name: str, features: Any, filters: int, size: int) -> Any:
        return (keras.layers.Conv2D if size > 1 else pointwise)(filters, size, name=f"conv{name}")(features)

    def added(features: Any, *skips: tuple[Any, int]) -> Any:
        cropped = [crop(margin)(skip) for skip, margin in skips]
        return keras.layers.Add()([features, *cropped])

    picture = keras.Input((None, None, channels))
    wide = prelu(name="prelu1")(convolution("1", picture, width, 5))
    shrunk = features = prelu(name="prelu2")(convolution("2", wide, narrow, 1))
    for block in range(blocks):
        first, second = block_layer_names(block)
        inner = prelu(name=f"prelu{first}")(convolution(first, features, narrow, 3))
        long_skip = [(shrunk, 2 * blocks)] if 0 < block == blocks - 1 else []
        features = prelu(name=f"prelu{second}")(added(convolution(second, inner, narrow, 3), (features, 2), *long_skip))
    features = prelu(name="prelu7")(added(convolution("7", features, width, 1), (wide, 2 * blocks)))
    deep = convolution("8", features, bands, 5)
    cube = keras.layers.Add()([convolution("9", crop(1 + 2 * blocks)(picture), bands, 7), deep])
    return keras.Model(picture, prelu(name="prelu8")(cube) if final_prelu else cube, name=NAME)


def block_layer_names(block: int) -> tuple[str, str]:
    """The paper numbers two blocks' layers 3 to 6."""
    return (str(3 + 2 * block), str(4 + 2 * block)) if block < 2 else (f"_block{block}a", f"_block{block}b")
