"""`tfspectral.reconstruct` and the SavedModel. Peers are tiled by the same code: 12 megapixels do not fit whole."""

import importlib.util
from functools import partial

import numpy as np
import tensorflow as tf

import tfspectral
from benchmarks.common import best_times
from benchmarks.speed.inputs import BANDS, begin_table, compare, photo
from tfspectral.inference.predictor import Predictor
from tfspectral.inference.tiling import Prediction
from tfspectral.models.efficient import efficient_cnn
from tfspectral.models.hscnn_r import hscnn_r
from tfspectral.models.spectral_model import SpectralModel

SIZES = {"128²": (128, 128), "512²": (512, 512), "12 MP": (3000, 4000)}


def traced(network):
    """Plain Keras layers in a TensorFlow graph, which is quicker than `predict` or an eager call."""
    function = tf.function(
        lambda batch: tf.nn.relu(network(batch)), input_signature=[tf.TensorSpec((None, None, None, 3))]
    )
    return lambda batch: np.asarray(memoryview(function(batch)))


def run(folder, arguments) -> None:
    camera, rng = tfspectral.load_camera("srgb", BANDS), np.random.default_rng(0)
    efficient, hscnn, shipped = (
        SpectralModel(efficient_cnn(31), camera),
        SpectralModel(hscnn_r(31), camera),
        tfspectral.load_model(),
    )
    efficient.set_weights([weight + rng.normal(0, 0.01, weight.shape) for weight in efficient.get_weights()])
    plain = efficient_cnn(31, stock_layers=True)
    plain.set_weights(
        [weight.reshape(own.shape) for weight, own in zip(efficient.network.get_weights(), plain.weights)]
    )
    peers = {"plain Keras": Predictor(traced(plain), camera, 8, crops=True)}
    other = None
    if importlib.util.find_spec("torch"):
        from benchmarks.speed import torch_networks

        peers["PyTorch"] = Predictor(
            torch_networks.predictor(torch_networks.Efficient(efficient.network)), camera, 8, crops=True
        )
        other = arguments.peer and torch_networks.predictor(torch_networks.peer(arguments.peer))
    plain_hscnn = Predictor(traced(hscnn.network), camera, 35, tile=1024)
    served = {
        name: tf.saved_model.load(str(tfspectral.export(model, folder))).signatures["serving_default"]
        for name, model in {"efficient CNN": efficient, "shipped model": shipped}.items()
    }

    begin_table()
    for size, shape in SIZES.items():
        picture, is_large = photo(*shape), size == "12 MP"
        if is_large and arguments.quick:
            continue
        noise = rng.integers(256, size=picture.shape, dtype=np.uint8)

        def ours(model, picture=picture):
            return lambda: tfspectral.reconstruct(picture, model).values

        def theirs(predictor, picture=picture):
            return lambda: Prediction(picture, predictor)[:, :]

        for peer in () if is_large else peers.values():
            assert np.abs(ours(efficient)() - theirs(peer)()).max() < 1e-4
        fast, small, worst, *slow = best_times(
            [ours(efficient), ours(shipped), ours(shipped, noise), *map(theirs, peers.values())], 1.0
        )
        for name, seconds in zip(peers, slow):
            compare("efficient CNN", size, fast, name, seconds)
        compare("shipped model", size, small, "efficient CNN, plain Keras", slow[0])
        compare("shipped model, on random colours", size, worst, "efficient CNN, plain Keras", slow[0])
        deep, plain_deep = best_times([ours(hscnn), theirs(plain_hscnn)])
        compare("HSCNN-R", size, deep, "plain Keras", plain_deep)
        if is_large:
            continue
        if other:
            [seconds] = best_times([partial(other, picture[None] / np.float32(255))])
            compare("shipped model", size, small, arguments.peer.rpartition(":")[2], seconds)
        for name, signature in served.items():
            compare(
                f"SavedModel, {name}",
                size,
                *best_times([partial(signature, picture=tf.constant(picture[None]))]),
                "efficient CNN, plain Keras",
                slow[0],
            )
