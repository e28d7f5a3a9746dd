"""`tfspectral.reconstruct` and the SavedModel. Peers are tiled by the same code: 12 megapixels do not fit whole."""

import importlib.util
from functools import partial

import numpy as np
import tensorflow as tf

import tfspectral
from benchmarks.common import best_times, run_measured
from benchmarks.speed.inputs import BANDS, begin_table, compare, photo
from tfspectral.inference.predictor import Predictor
from tfspectral.inference.tiling import Prediction
from tfspectral.models.efficient import efficient_cnn
from tfspectral.models.hscnn_r import hscnn_r
from tfspectral.models.spectral_model import SpectralModel
from tfspectral.models.storage import save_model

SIZES = {"128²": (128, 128), "512²": (512, 512), "1620²": (1620, 1620), "12 MP": (3000, 4000)}
TILING = {
    "efficient CNN": {"radius": 8, "crops": True},
    "HSCNN-R": {"radius": 35, "tile": 1024},
    "shipped model": {"tile": 181},
}
RECONSTRUCT = "import sys, numpy, tfspectral; tfspectral.reconstruct(numpy.load(sys.argv[1]), sys.argv[2])"
SERVE = """
import sys, numpy, tensorflow as tf
loaded = tf.saved_model.load(sys.argv[2])
loaded.signatures["serving_default"](picture=tf.constant(numpy.load(sys.argv[1])[None]))
"""


def traced(network):
    """Plain Keras layers in a TensorFlow graph, which is quicker than `predict` or an eager call."""
    function = tf.function(
        lambda batch: tf.nn.relu(network(batch)), input_signature=[tf.TensorSpec((None, None, None, 3))]
    )
    return lambda batch: np.asarray(memoryview(function(batch)))


def models_and_peers(arguments):
    camera, rng = tfspectral.load_camera("srgb", BANDS), np.random.default_rng(0)
    efficient, plain = efficient_cnn(31), efficient_cnn(31, stock_layers=True)
    efficient.set_weights([weight + rng.normal(0, 0.01, weight.shape) for weight in efficient.get_weights()])
    plain.set_weights([weight.reshape(own.shape) for weight, own in zip(efficient.get_weights(), plain.weights)])
    models = {
        "efficient CNN": SpectralModel(efficient, camera),
        "HSCNN-R": SpectralModel(hscnn_r(31), camera),
        "shipped model": tfspectral.load_model(),
    }
    peers = {name: {} for name in models}
    for name, network in {"efficient CNN": plain, "HSCNN-R": models["HSCNN-R"].network}.items():
        peers[name]["plain Keras"] = Predictor(traced(network), camera, **TILING[name])
    peers["shipped model"]["efficient CNN, plain Keras"] = peers["efficient CNN"]["plain Keras"]
    if importlib.util.find_spec("torch"):
        from benchmarks.speed import torch_networks

        for name, model in models.items():
            peers[name]["PyTorch"] = Predictor(
                torch_networks.predictor(torch_networks.same_as(model)), camera, **TILING[name]
            )
        if arguments.peer:
            other = torch_networks.predictor(torch_networks.peer(arguments.peer))
            peers["shipped model"][arguments.peer.rpartition(":")[2]] = Predictor(
                other, camera, None, max_pixels=512**2
            )
    return models, peers


def time_model(folder, name, model, peers, size, picture) -> None:
    np.save(file := folder / "picture.npy", picture)
    pixels = picture[..., 0].size

    def theirs(predictor):
        return Prediction(picture / np.float32(255), predictor)[:, :]  # As floats, a colour that repeats is run again.

    peers = {label: peer for label, peer in peers.items() if peer.radius is not None or pixels <= peer.max_pixels}
    ours = {name: (lambda: tfspectral.reconstruct(picture, model).values, RECONSTRUCT, folder / name / "model.keras")}
    if pixels <= 2048**2:
        served = tf.saved_model.load(str(folder / name / "1"))
        call = partial(served.signatures["serving_default"], picture=tf.constant(picture[None]))
        ours[f"{name}, SavedModel"] = (call, SERVE, folder / name / "1")
    for label in peers.keys() & {"plain Keras", "PyTorch"} if size in ("128²", "512²") else ():
        gaps = np.abs(ours[name][0]() - theirs(peers[label]))
        # PyTorch's copy of the shipped model differs on clipped and repaired pixels.
        assert (np.quantile(gaps, 0.9) if name == "shipped model" else gaps.max()) < 1e-4
    times = best_times(
        [*(call for call, *_ in ours.values()), *(partial(theirs, peer) for peer in peers.values())], 1.0
    )
    peer_times = dict(zip(peers, times[len(ours) :]))
    for (what, (_, script, path)), seconds in zip(ours.items(), times):
        megabytes = run_measured("-c", script, file, path)[1]
        for label in peer_times if what == name else [min(peer_times, key=peer_times.get)]:
            compare(what, size, seconds, label, peer_times[label], megabytes)


def run(folder, arguments) -> None:
    models, peers = models_and_peers(arguments)
    begin_table()
    for name, model in models.items():
        save_model(model, folder / name / "model.keras")
        tfspectral.export(model, folder / name)
        for size, shape in SIZES.items():
            is_slow = name != "shipped model" and shape[0] > 512
            if (is_slow and arguments.quick) or (name, size) == ("HSCNN-R", "12 MP"):
                continue
            time_model(folder, name, model, peers[name], size, photo(*shape))
    noise = np.random.default_rng(0).integers(256, size=(512, 512, 3), dtype=np.uint8)
    time_model(folder, "shipped model", models["shipped model"], peers["shipped model"], "512² random colours", noise)
