"""Times the shipped model on photos of your own, beside each file's floor. Run nothing else meanwhile.

A floor decodes the photo with the product's own reader, and then only writes or fills as many bytes as the cube has.
"""

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import tfspectral
from benchmarks.common import best_times, parser, print_header, print_row, run_command, run_measured
from tfspectral.inference.api import Reconstructor
from tfspectral.io.photos import Photo, read_photo
from tfspectral.io.picture_writers import write_picture
from tfspectral.io.spots import SpotTable, write_spots
from tfspectral.references.chart_finding import find_chart
from tfspectral.threads import in_parallel

WAYS = ("command", "python", "served", "cubes")
OPTIONS = ("plain", "uncertainty", "flat", "chart", "spots", "guide")
BANDS, TURNS = 31, 3
FLOOR = """
import sys, pathlib, numpy, typer
from tfspectral.io.photos import read_photo
out, cubes, *photos = sys.argv[1:]
height, width, _ = [read_photo(pathlib.Path(photo), allow_grey=True).pixels.shape for photo in photos][0]
rows = numpy.ones((32, width, 31), "f4")
with open(out, "wb") as file:
    for top in range(0, int(cubes) * height, 32):
        rows.tofile(file)
"""


def report(path: Path, photo: Photo, what: str, ours: float, floor: float, megabytes: float | None = None) -> None:
    size = f"{photo.pixels[..., 0].size / 1e6:.0f} MP, {8 * photo.pixels.itemsize} bits"
    memory = f"{megabytes:,.0f} MB" if megabytes else ""
    print_row(path.name, size, what, f"{ours:.3g} s", f"{floor:.3g} s", f"{ours / floor:.2f}", memory)


def in_turns(scratch: Path, *runs: Callable[[], tuple[float, float]]) -> np.ndarray:
    """Each process's best seconds and memory. Every run starts from an empty folder."""
    results = []
    for run in runs * TURNS:
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        results.append(run())
    return np.reshape(results, (TURNS, len(runs), 2)).min(0)


def flat_field(photo: Photo, folder: Path) -> Path:
    down, across = np.ogrid[-1 : 1 : photo.pixels.shape[0] * 1j, -1 : 1 : photo.pixels.shape[1] * 1j]
    levels = (0.85 - 0.1 * (down**2 + across**2)).astype(np.float32)[..., None].repeat(3, 2)
    write_picture(path := folder / ("flat.png" if photo.is_linear else "flat.jpg"), levels, photo.is_linear)
    return path


def made_up(path: Path, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bands, and spectra that stand in for measurements there: the model's own, with another red end."""
    result = Reconstructor().of(path)
    bands = result.labels.wavelengths
    return bands, result.at(rows, columns).spectra * np.interp(bands, [660, 700], [1, 1.3])


def spot_table(path: Path, folder: Path) -> Path:
    spots = tfspectral.plan([path], 100, table := folder / "spots.csv")
    bands, spectra = made_up(path, *np.array([(spot.y, spot.x) for spot in spots]).T)
    write_spots(table, SpotTable([replace(spot, samples=each) for spot, each in zip(spots, spectra)], bands))
    return table


def guide(path: Path, photo: Photo, folder: Path) -> Path:
    """16 × 16 cells, each the mean of 16 × 16 points."""
    places = np.meshgrid(*(((np.arange(256) + 0.5) * side / 256).astype(int) for side in photo.pixels.shape[:2]))
    bands, spectra = made_up(path, *(axis.T.ravel() for axis in places))
    cube = tfspectral.Cube(spectra.reshape(16, 16, 16, 16, -1).mean((1, 3)), bands)
    tfspectral.write_cube(file := folder / "guide.hdr", cube)
    return file


def command(path: Path, photo: Photo, folder: Path, options: list[str]) -> None:
    out = folder / "out"
    for option in options:
        extra, cubes, read = [], 1, [path]
        if option == "uncertainty":
            extra, cubes = ["--uncertainty"], 2
        elif option == "flat":
            read.append(flat_field(photo, folder))
            extra = ["--flat", read[1]]
        elif option == "spots":
            extra = ["--spots", spot_table(path, folder)]
        elif option == "guide":
            extra = ["--guide", guide(path, photo, folder)]
        elif option == "chart":
            if find_chart(photo) is None:
                continue
            extra = ["--chart", "auto"]
        ours, floor = in_turns(
            out,
            partial(run_command, "predict", path, "--out", out, *extra),
            partial(run_measured, "-c", FLOOR, out / "floor", cubes, *read),
        )
        report(path, photo, f"`{' '.join(['predict', *extra[:1]])}`", ours[0], floor[0], ours[1])


def filled(height: int, width: int) -> None:
    cube = np.empty((height, width, BANDS), np.float32)
    in_parallel(lambda rows: rows.fill(1), np.array_split(cube, 8))


def python(path: Path, photo: Photo) -> None:
    times = best_times([lambda: tfspectral.reconstruct(path), lambda: filled(*read_photo(path).pixels.shape[:2])])
    report(path, photo, "`reconstruct`", *times)


def served(path: Path, photo: Photo, folder: Path) -> None:
    """On decoded pixels, of which a request may hold 2048 × 2048. The floor is the export of one linear layer."""
    tfspectral.runtime.load_tensorflow()
    import keras
    import tensorflow as tf

    crop = Photo(photo.pixels[:2048, :2048])
    floats = photo.plain(np.s_[:2048, :2048], "srgb")
    name, inputs = "floats", {"picture_bytes": tf.constant([floats.tobytes()]), "size": tf.constant([floats.shape[:2]])}
    if crop.pixels.dtype == np.uint8:
        name, inputs = "serving_default", {"picture": tf.constant(crop.pixels[None])}
    camera = tfspectral.load_camera("srgb", range(400, 701, 10))
    models = None, tfspectral.SpectralModel(keras.Sequential([keras.layers.Dense(BANDS)]), camera)
    loaded = [tf.saved_model.load(str(tfspectral.export(model, folder / "served"))) for model in models]
    report(path, crop, "the SavedModel", *best_times([partial(one.signatures[name], **inputs) for one in loaded]))


def cubes(path: Path, photo: Photo, folder: Path) -> None:
    """Beside `spectral`, which maps the same ENVI file."""
    import spectral

    tfspectral.write_cube(header := folder / "cube.hdr", tfspectral.reconstruct(path))
    times = best_times(
        [lambda: tfspectral.read_cube(header).values.sum(), lambda: spectral.open_image(header).open_memmap().sum()]
    )
    report(path, photo, "`read_cube`, beside `spectral`", *times)


def main() -> None:
    options = parser(__doc__, cave=False)
    options.add_argument("photos", type=Path, nargs="+")
    options.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    options.add_argument("--options", nargs="+", choices=OPTIONS, default=OPTIONS, help="of predict")
    given = options.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    print_header("photo", "size", "what", "time", "floor", "time ÷ floor", "peak memory")
    for path in given.photos:
        photo = read_photo(path)
        with tempfile.TemporaryDirectory(dir=given.work) as name:
            ways = {
                "command": partial(command, path, photo, Path(name), given.options),
                "python": partial(python, path, photo),
                "served": partial(served, path, photo, Path(name)),
                "cubes": partial(cubes, path, photo, Path(name)),
            }
            for way in given.ways:
                ways[way]()


if __name__ == "__main__":
    main()
