"""Preparing each data set, choosing and spreading 10,000 spectra, and scoring."""

import shutil
from functools import partial

import h5py
import numpy as np
import scipy.io
from PIL import Image
from sklearn.cluster import KMeans
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.neighbors import KNeighborsRegressor

import tfspectral
from benchmarks.common import best_times
from benchmarks.speed.inputs import BANDS, SIDES, allocated, begin_table, compare, cube, jpeg
from benchmarks.speed.plain import plain_scores
from tfspectral import colorimetry
from tfspectral.data.protocols import PROTOCOLS
from tfspectral.data.scenes import Scene
from tfspectral.data.store import open_dataset
from tfspectral.evaluation.scoring import score_scenes
from tfspectral.models.features import colour_position
from tfspectral.models.gaussian_process import GaussianProcess
from tfspectral.models.regression import LookupTable
from tfspectral.training.pixel_choice import k_means
from tfspectral_datasets.synthetic_scenes.painting import paint_scene

K = 10_000
SHAPES = {
    "cave": (512, 512),
    "icvl": (1392, 1300),
    "nus": (1312, 1000),
    "harvard": (1040, 1392),
    "arad_1k": (482, 512),
    "cube_folder": (512, 512),
}


def write_scene(dataset: str, folder, number: int):
    """In the real layout. Returns a plain loader of it."""
    values, path = cube(*SHAPES[dataset]), folder / "training" / "mat_norm" / f"ARAD_1K_{number:04}.mat"
    path.parent.mkdir(parents=True, exist_ok=True)
    if dataset == "cave":
        bands = [folder / f"s{number}_ms_{band + 1:02}.png" for band in range(31)]
        for band, file in enumerate(bands):
            Image.fromarray((values[..., band] * 65535).astype(np.uint16)).save(file, compress_level=1)
        return lambda: np.dstack([Image.open(file) for file in bands])
    if dataset == "cube_folder":
        np.savez(path.with_suffix(".npz"), cube=values, wavelengths=BANDS)
        return lambda: np.load(path.with_suffix(".npz"))["cube"]
    name = {"icvl": "rad", "nus": "tensor", "harvard": "ref", "arad_1k": "cube"}[dataset]
    if dataset in ("nus", "harvard"):
        np.savetxt(path.parent / "calib.txt", np.ones(31))
        scipy.io.savemat(path, {name: values.astype(float), "lbl": np.ones(values.shape[:2])})
        return lambda: scipy.io.loadmat(path)[name]
    path.with_suffix(".jpg").write_bytes(jpeg(*values.shape[:2]))
    with h5py.File(path, "w") as file:
        file[name] = values.T.astype(float)
    return lambda: h5py.File(path)[name][()].T


def time_preparation(dataset: str, count: int, folder) -> None:
    loaders = [write_scene(dataset, folder / dataset, number + 1) for number in range(count)]

    def prepare() -> None:
        open_dataset(dataset, folder / dataset)
        shutil.rmtree(folder / "prepared")

    def plainly() -> None:
        for number, load in enumerate(loaders):
            np.save(folder / f"plain{number}.npy", np.ascontiguousarray(load(), np.float32))
        for file in folder.glob("plain*"):
            file.unlink()

    ours, theirs = best_times([prepare, plainly], 0.2)
    compare(
        f"prepare `{dataset}`",
        f"{count} scene{'s' * (count > 1)}",
        ours,
        "a plain loader and `numpy.save`",
        theirs,
        allocated(prepare),
    )
    shutil.rmtree(folder / dataset)


def time_synthetic_scenes(folder) -> None:
    def prepare() -> None:
        open_dataset("synthetic_scenes")
        shutil.rmtree(folder / "prepared")

    def paint() -> None:
        materials = colorimetry.measured_reflectances(BANDS)
        for seed in range(36):
            np.save(folder / "plain.npy", paint_scene(materials, 128, np.random.default_rng(seed)))

    ours, theirs = best_times([prepare, paint], 0.2)
    compare("prepare `synthetic_scenes`", "36 scenes", ours, "painting and `numpy.save`", theirs, allocated(prepare))


def run(folder, arguments) -> None:
    begin_table()
    time_synthetic_scenes(folder)
    for dataset in SHAPES:
        for count in (1, 10):
            time_preparation(dataset, count, folder)

    rng, camera = np.random.default_rng(0), tfspectral.load_camera("cie1964", BANDS)
    spectra = rng.permutation(np.concatenate([cube(384, 384, seed).reshape(-1, 31) for seed in range(4)]))
    colours = camera(spectra)
    points, known, few = colours[:100_000].astype(float), (colours[-K:], spectra[-K:]), colours[:25_000]
    kernel = kernels.Matern(0.3, "fixed")
    rows = {
        ("k-means, k = 10,000", "100,000 pixels"): (
            lambda: k_means(points, np.ones(len(points)), K, rng),
            lambda: KMeans(K, max_iter=20).fit(points),
        ),
        ("nearest labels, k = 10,000", "590,000 pixels"): (
            lambda: LookupTable(*known)(colours),
            lambda: KNeighborsRegressor(1, n_jobs=-1).fit(*known).predict(colours),
        ),
        ("smooth labels, k = 10,000", "25,000 pixels"): (
            lambda: GaussianProcess(*known)(few),
            lambda: (
                GaussianProcessRegressor(kernel, alpha=0.1)
                .fit(colour_position(known[0]), known[1])
                .predict(colour_position(few))
            ),
        ),
    }
    for (what, size), pair in rows.items():
        ours, theirs = best_times(pair)
        compare(what, size, ours, "scikit-learn", theirs, allocated(pair[0]))
    for size, side in SIDES.items():
        truth, prediction = cube(side, side), cube(side, side, 1)
        score = partial(
            score_scenes, [Scene("a", values=truth)], lambda _, cube=prediction: cube, PROTOCOLS["default"], BANDS
        )
        ours, theirs = best_times([score, partial(plain_scores, prediction, truth)])
        compare("score a scene", size, ours, "NumPy and colour-science", theirs, allocated(score))
