"""The small public functions, and the readers of text."""

import keras
import numpy as np
from scipy.interpolate import make_interp_spline

import tfspectral
from benchmarks.common import best_times
from benchmarks.speed.inputs import BANDS, SIDES, allocated, begin_table, compare, cube, write_export
from tfspectral.colorimetry import colour_science
from tfspectral.io.spectra import read_spectrum
from tfspectral.io.spots import Spot, SpotTable, read_spots, write_spots
from tfspectral.models.archive import SHIPPED_MODEL


def row(what, size, function, against, peer) -> None:
    ours, theirs = best_times([function, peer], 0.7)
    compare(what, size, ours, against, theirs, allocated(function))


def time_cube(size: str, spectra: tfspectral.Cube) -> None:
    colour, values, between = colour_science(), spectra.values, BANDS[1:] - 5
    shape = colour.SpectralShape(400, 700, 10)
    observer = colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"].copy().align(shape)
    light = colour.SDS_ILLUMINANTS["D65"].copy().align(shape)
    row(
        "`load_camera`, and calling it",
        size,
        lambda: tfspectral.load_camera("srgb", BANDS)(values),
        "colour-science",
        lambda: colour.XYZ_to_sRGB(
            colour.msds_to_XYZ(values, observer, light, method="Integration", shape=shape) / 100
        ),
    )
    row(
        "`resampled`",
        size,
        lambda: spectra.resampled(between),
        "scipy",
        lambda: make_interp_spline(BANDS, values, 1, axis=2)(between),
    )
    middle, radius = len(values) // 2, len(values) // 16
    row(
        "`spectrum_at`",
        f"radius {radius}",
        lambda: spectra.spectrum_at(middle, middle, radius),
        "a NumPy mask",
        lambda: values[np.hypot(*(np.indices(values.shape[:2]) - middle)) <= radius].mean(0),
    )


def time_text(folder, samples: int, spots: int) -> None:
    spectra = cube(100, 100).reshape(-1, 31)
    export, table = write_export(folder / "spectrum.txt", spectra[0], samples), folder / "spots.csv"
    write_spots(table, SpotTable([Spot(0, export, 1, 2, 3, samples=values) for values in spectra[:spots]], BANDS))
    for what, size, function, peer in [
        (
            "read a spectrometer's file",
            f"{samples:,} rows",
            lambda: read_spectrum(export, BANDS),
            lambda: np.genfromtxt(export, skip_header=2),
        ),
        (
            "read a table of spots",
            f"{spots:,} rows",
            lambda: read_spots(table),
            lambda: np.genfromtxt(table, None, delimiter=",", names=True),
        ),
    ]:
        row(what, size, function, "`numpy.genfromtxt`, told the layout", peer)


def run(folder, arguments) -> None:
    begin_table()
    row(
        "`load_model`",
        "shipped model",
        tfspectral.load_model,
        "Keras, unchecked",
        lambda: keras.saving.load_model(SHIPPED_MODEL),
    )
    for size, side in SIDES.items():
        time_cube(size, tfspectral.Cube(cube(side, side), BANDS))
    time_text(folder, 2048, 1000)
    time_text(folder, 20_480, 10_000)
