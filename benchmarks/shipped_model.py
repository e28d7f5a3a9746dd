"""Retrains the model that ships, and scores its recipe on CAVE folds and NUS scenes that it did not see."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import tfspectral
from benchmarks.common import parser, print_header, print_row, score_cell
from tfspectral import colorimetry, metrics
from tfspectral.data.patches import pixel_pools
from tfspectral.data.protocols import scene_list
from tfspectral.data.scenes import Scene
from tfspectral.data.store import Dataset, open_dataset
from tfspectral.io.matlab import read_matlab
from tfspectral.models.regression import Regression
from tfspectral.training.supervision import scene_pairs

WAVELENGTHS = np.arange(400.0, 701, 10)
LIGHTS = (
    "D65",
    "D65",
    "D65",
    "D65",
    "D50",
    "D55",
    "D75",
    "A",
    "FL2",
    "FL7",
    "FL11",
    "LED-B2",
    "LED-B3",
    "LED-B5",
    "LED-V2",
)
NUS_GROUPS, PIXELS = 20, 16384
CREDIT = "CAVE (Yasuma et al.), NUS (Nguyen, Prasad and Brown) and colour-science's reflectances; for research use"


def shaded(name: str, spectra: np.ndarray, rng: np.random.Generator) -> Scene:
    """Samples as a scene's pixels: each is shaded, and some are mixed."""
    first, second = spectra[rng.integers(len(spectra), size=(2, PIXELS))]
    mixed = first + (second - first) * np.maximum(rng.uniform(-1.5, 0.5, (PIXELS, 1)), 0)
    return Scene(name, values=(mixed * np.exp(rng.uniform(np.log(0.15), 0, (PIXELS, 1))))[:, None].astype(np.float32))


def nus_reflectances(file: Path) -> np.ndarray:
    """The light is divided out, as white balance does, and the scene is exposed for its bright parts."""
    variables = read_matlab(file)
    reflectances = variables["tensor"].reshape(-1, len(WAVELENGTHS)) / variables["illumination"].ravel()
    return np.clip(0.9 * reflectances / np.quantile(reflectances, 0.995), 0, 1)


def other_scenes(nus: Path) -> list[Scene]:
    rng = np.random.default_rng(0)
    files = sorted((nus / "training" / "kmean_400").glob("*.mat"))
    groups = [
        np.concatenate([nus_reflectances(file) for file in files[start::NUS_GROUPS]]) for start in range(NUS_GROUPS)
    ]
    scenes = [shaded(f"nus-{number}", spectra, rng) for number, spectra in enumerate(groups)]
    measured, daylight = colorimetry.measured_reflectances(WAVELENGTHS), colorimetry.illuminant("D65", WAVELENGTHS)
    for number, name in enumerate(LIGHTS):
        light = colorimetry.illuminant(name, WAVELENGTHS) / daylight
        light /= (light @ colorimetry.xyz_matrix(WAVELENGTHS))[1]
        scenes.append(shaded(f"measured-{number}-{name}", np.minimum(measured * light, 1), rng))
    return scenes


def trained(name: str, scenes: list[Scene], test: list[Scene], work: Path):
    data = Dataset(
        "shipped_mixture",
        WAVELENGTHS,
        scenes + [replace(scene, split="test") for scene in test],
        "relative reflectance",
    )
    return tfspectral.train("compact", width=32, dataset=data, out=work / f"shipped-{name}", overwrite=True)


def scores(predict, camera, scenes: list[Scene]):
    for scene in scenes:
        truth = scene.values[10:-10, 10:-10] if scene.size[1] > 1 else scene.values
        prediction = predict(camera.capture(truth))
        yield {"rmse": metrics.rmse(prediction, truth), "mrae": metrics.mrae(prediction, truth)}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--nus", type=Path, required=True, help="the data folder of rangnguyen/spectralreconstruction")
    arguments = options.parse_args()
    cave = open_dataset("cave", arguments.cave).scenes
    others = other_scenes(arguments.nus)
    nus_files = sorted((arguments.nus / "testing" / "sample_20000").glob("*.mat"))
    nus_test = [Scene(file.stem, values=nus_reflectances(file)[:, None].astype(np.float32)) for file in nus_files]

    results: dict[tuple[str, str], list] = {}
    for fold in (0, 1):
        own = [scene for scene in cave if scene.name in scene_list(f"can2018-cave-fold{fold}")]
        model = trained(f"fold{fold}", own + others, nus_test, arguments.work)
        camera = model.camera
        pools = [
            replace(scene, picture=camera.capture(scene.values))
            for scene in pixel_pools(own + others, 0, PIXELS * len(own + others))
        ]
        methods = {
            "this recipe": lambda picture, model=model: tfspectral.reconstruct(picture, model).values,
            "root-polynomial on the same data": Regression.fit(scene_pairs(pools), camera, 2),
        }
        for method, predict in methods.items():
            results.setdefault((method, "cave"), []).extend(
                scores(predict, camera, [scene for scene in cave if scene not in own])
            )
            results.setdefault((method, "nus"), []).extend(scores(predict, camera, nus_test))
    print_header("method", "CAVE, the other fold", f"{len(nus_test)} NUS test scenes")
    for method in methods:
        print_row(method, score_cell(results[method, "cave"]), score_cell(results[method, "nus"]))

    from tfspectral.models.archive import SHIPPED_MODEL
    from tfspectral.models.storage import save_model

    model = trained("all", cave + others, nus_test, arguments.work)
    model.record = {key: value for key, value in model.record.items() if key != "data"} | {"training_data": CREDIT}
    save_model(model, SHIPPED_MODEL)
    print(f"\nWrote {SHIPPED_MODEL}: {SHIPPED_MODEL.stat().st_size / 1e3:.0f} kB")


if __name__ == "__main__":
    main()
