"""The efficient CNN against the same weights in Keras's own layers, side by side, from Python and as a SavedModel."""

import tempfile
from functools import partial

import keras
import numpy as np
import tensorflow as tf

import tfspectral
from benchmarks.common import best_times, parser, print_header, print_row
from tfspectral.models.efficient import efficient_cnn
from tfspectral.models.layers import ChannelPReLU


def stock_layer(layer: keras.Layer) -> keras.Layer:
    """The same function in one of Keras's own layers."""
    if isinstance(layer, ChannelPReLU):
        return keras.layers.PReLU(shared_axes=[1, 2])
    kind = next(base for base in type(layer).__mro__ if base.__module__.startswith("keras."))
    return kind.from_config(layer.get_config())


def main() -> None:
    options = parser(__doc__, cave=False)
    options.add_argument("sides", type=int, nargs="*", default=[512, 1024, 2048])
    sides, rng = options.parse_args().sides, np.random.default_rng(0)
    network = efficient_cnn(31)
    stock = keras.models.clone_model(network, clone_function=stock_layer)
    for ours, theirs in zip(network.weights, stock.weights, strict=True):
        ours.assign(ours + rng.normal(0, 0.02, ours.shape))
        theirs.assign(ours.numpy().reshape(theirs.shape))
    model = tfspectral.SpectralModel(network, tfspectral.load_camera("cie1964", range(400, 701, 10)))
    with tempfile.TemporaryDirectory() as folder:
        served = tf.saved_model.load(str(tfspectral.export(model, folder))).signatures["serving_default"]

    plain = tf.function(stock)  # Traced for each size, and given a padded picture. XLA is slower on a CPU.
    print_header("picture", "plain Keras", "`reconstruct`", "SavedModel", "largest difference")
    for side in sides:
        picture = rng.random((side, side, 3), np.float32)
        padded = tf.constant(np.pad(picture, [(8, 8), (8, 8), (0, 0)], "edge")[None])
        calls = [
            partial(plain, padded),
            partial(tfspectral.reconstruct, picture, model, encoding="linear"),
            partial(served, picture=tf.constant(picture[None])),
        ]
        expected = np.maximum(calls[0]()[0], 0)
        gap = max(np.abs(cube - expected).max() for cube in (calls[1]().values, calls[2]()["cube"][0]))
        keras_time, *times = best_times(calls, 3.0)
        cells = (f"{1000 * seconds:.0f} ms ({keras_time / seconds:.2f} ×)" for seconds in times)
        print_row(f"{side}²", f"{1000 * keras_time:.0f} ms", *cells, f"{gap / expected.max():.0e} of the peak")


if __name__ == "__main__":
    main()
