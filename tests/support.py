"""Files, scenes and models for the tests."""

import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

import tfspectral
from tfspectral.colorimetry import measured_reflectances
from tfspectral.data.scenes import Scene
from tfspectral.data.store import Dataset

ROOT = Path(__file__).parent.parent
BANDS = np.arange(400.0, 701, 10)


@cache
def camera(name="srgb"):
    return tfspectral.load_camera(name, BANDS)


@cache
def _materials():
    return measured_reflectances(BANDS)


def painted(seed, size=40):
    from tfspectral_datasets.synthetic_scenes.painting import paint_scene

    return paint_scene(_materials(), size, np.random.default_rng(seed), objects=12)


def small_dataset(count=8, size=40):
    return Dataset(
        "small", BANDS, [Scene(f"scene{n}", values=painted(n, size), identity=f"small/{n}") for n in range(count)]
    )


def write_cube_folder(folder, count=8, size=40):
    for number in range(count):
        tfspectral.write_cube(folder / f"scene{number}.npz", tfspectral.Cube(painted(number, size), BANDS))
    return folder


def photo(seed=0, size=40):
    return np.round(camera().capture(painted(seed, size)) * 255).astype(np.uint8)


def save_photo(path, pixels=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(photo() if pixels is None else pixels).save(path, **options)
    return path


def gaussian_curves(wavelengths=BANDS):
    return np.exp(-0.5 * ((wavelengths[:, None] - [600, 535, 460]) / [28, 36, 26]) ** 2) * [0.8, 1, 0.9]


def write_curves(path, wavelengths=None):
    wavelengths = np.arange(380.0, 781, 5) if wavelengths is None else wavelengths
    np.savetxt(
        path, np.column_stack([wavelengths, gaussian_curves(wavelengths)]), "%.6f", ",", header="nm,R,G,B", comments=""
    )
    return path


def write_matlab_7_3(path, **as_h5py_sees_them):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in as_h5py_sees_them.items():
            file.create_dataset(name, data=value, compression="gzip")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def write_cave_scene(folder, name, values):
    """`values` are uint16, or uint8 for the RGBA form of `watercolors`."""
    inner = folder / f"{name}_ms" / f"{name}_ms"
    for band in range(31):
        plane = values[..., band]
        save_photo(
            inner / f"{name}_ms_{band + 1:02}.png",
            plane if plane.dtype == np.uint16 else np.dstack([plane] * 3 + [plane * 0 + 255]),
        )
    (inner / "Thumbs.db").write_bytes(b"stray")
    save_photo(inner / f"{name}_RGB.bmp", np.zeros((2, 2, 3), np.uint8))
    return inner


def wrapped(network, camera_name="srgb", **options):
    from tfspectral.models.spectral_model import SpectralModel

    return SpectralModel(network, camera(camera_name), **options)


def randomised(network, seed=0, spread=0.03):
    """Every weight moves, so that none that starts at zero hides a fault."""
    rng = np.random.default_rng(seed)
    network.set_weights([weight + rng.normal(0, spread, weight.shape) for weight in network.get_weights()])
    return network


def python(code, *arguments, **options):
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def small_run(network="efficient", dataset=None, strategy=None, objects=None, **options):
    from tfspectral.data.protocols import split_dataset
    from tfspectral.training.distribution import default_strategy
    from tfspectral.training.networks import find_network
    from tfspectral.training.objects import KerasObjects
    from tfspectral.training.run import Run
    from tfspectral.training.settings import Settings
    from tfspectral.training.supervision import supervise

    small = {"width": 8, "blocks": 1, "steps": 10, "batch": 4, "patch": 6}
    settings = Settings.from_options(model=network, **small | options)
    split = split_dataset(dataset or small_dataset())
    supervision = supervise(split, settings, split.camera(settings.camera))
    strategy, objects = strategy or default_strategy(), objects or KerasObjects()
    return Run(settings, find_network(network), supervision, "relative", {}, strategy, objects=objects)


def train_quietly(folder, *arguments, **options):
    """The model and the loop of a small run, without its export and report."""
    from tfspectral.training.run_folder import RunFolder, RunIdentity

    run = small_run(*arguments, **options)
    model, loop = run.prepare(RunFolder(folder, RunIdentity(), False))
    run.train(loop)
    return model, loop


def assert_same_weights(first, second, tolerance=0.0):
    for one, other in zip(first.get_weights(), second.get_weights(), strict=True):
        np.testing.assert_allclose(one, other, rtol=0, atol=tolerance, equal_nan=False)


def write_released_checkpoint(prefix, network):
    """The efficient CNN's weights in the layout of Can and Timofte's release."""
    import tensorflow as tf

    tensors = {}
    for layer in network.layers:
        names = {"conv": ["w", "b"], "prel": ["alpha"]}.get(layer.name[:4], [])
        tensors |= {name + layer.name[-1]: weight for name, weight in zip(names, layer.get_weights())}
    prefix.parent.mkdir(parents=True, exist_ok=True)
    names, values = list(tensors), list(tensors.values())
    tf.raw_ops.SaveV2(prefix=str(prefix), tensor_names=names, shape_and_slices=[""] * len(names), tensors=values)


def shorten_training(monkeypatch):
    """Cuts every tuned recipe to a few steps."""
    from tfspectral.training import recipes

    tuned = recipes._tuned
    monkeypatch.setattr(recipes, "_tuned", lambda *arguments: replace(tuned(*arguments), steps=10))


@cache
def mirrored():
    """One for all tests: the collective operations of two such strategies would clash."""
    import tensorflow as tf

    return tf.distribute.MirroredStrategy(two_devices())


def two_devices():
    """The names of two logical devices: halves of a GPU where there is one. Call it before TensorFlow starts."""
    import tensorflow as tf

    gpus = tf.config.list_physical_devices("GPU")
    device, memory = (gpus[0], 2048) if gpus else (tf.config.list_physical_devices("CPU")[0], None)
    if not tf.config.get_logical_device_configuration(device):
        tf.config.set_visible_devices(gpus[:1], "GPU")
        tf.config.experimental.enable_tensor_float_32_execution(False)  # Tests compare to five digits.
        tf.config.set_logical_device_configuration(device, [tf.config.LogicalDeviceConfiguration(memory)] * 2)
    return [f"/{device.device_type}:{number}" for number in (0, 1)]


def one_file_builder(name):
    """The text of a builder whose scenes are .npy cubes."""
    return f"""
import numpy as np

from tfspectral.cube import Cube
from tfspectral_datasets.base import VISIBLE, Entry, Example, SpectralBuilder


class {name}(SpectralBuilder):
    def find_scenes(self, files):
        for file in files:
            yield Entry(file.stem, "train", file, lambda file=file: Example(Cube(np.load(file), VISIBLE)))
"""
