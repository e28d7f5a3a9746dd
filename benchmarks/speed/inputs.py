"""Generated inputs, and the row that every section prints."""

from functools import cache

import numpy as np

import tfspectral
from benchmarks.common import print_header, print_row
from benchmarks.speed.plain import BANDS
from tfspectral.colorimetry import measured_reflectances
from tfspectral.io.photos import vips
from tfspectral_datasets.synthetic_scenes.painting import paint_scene

SIDES = {"512²": 512, "1620²": 1620}


@cache
def painted(seed: int = 0) -> np.ndarray:
    return paint_scene(measured_reflectances(BANDS), 384, np.random.default_rng(seed), objects=60)


def cube(height: int, width: int, seed: int = 0) -> np.ndarray:
    return painted(seed).take(np.arange(height) * 384 // height, 0).take(np.arange(width) * 384 // width, 1)


def jpeg(height: int, width: int, seed: int = 0) -> bytes:
    """A painted scene with sensor noise of 3 levels, at quality 90."""
    small = vips().Image.new_from_array(255 * tfspectral.load_camera("srgb", BANDS)(painted(seed)))
    noise = [vips().Image.gaussnoise(width, height, mean=0.5, sigma=3, seed=channel) for channel in range(3)]
    image = small.resize(width / 384, vscale=height / 384) + noise[0].bandjoin(noise[1:])
    return image.cast("uchar").copy(interpretation="srgb").jpegsave_buffer(Q=90)


def photo(height: int, width: int) -> np.ndarray:
    return vips().Image.new_from_buffer(jpeg(height, width), "").numpy()


def write_export(path, spectrum: np.ndarray, samples: int):
    """A spectrometer's text file."""
    wavelengths = np.linspace(340, 1030, samples)
    table = np.column_stack([wavelengths, 100 * np.interp(wavelengths, BANDS, spectrum)])
    np.savetxt(path, table, "%.3f", "\t", header="Integration time: 100 ms\n>>>>>Begin Spectral Data<<<<<", comments="")
    return path


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def begin_table() -> None:
    print_header("what", "size", "time", "peak memory", "against", "its time", "its time ÷ ours")


def compare(what: str, size: str, ours: float, against: str, theirs: float, megabytes: float | None = None) -> None:
    print_row(
        what,
        size,
        duration(ours),
        "" if megabytes is None else f"{megabytes:,.0f} MB",
        against,
        duration(theirs),
        f"{theirs / ours:.2f}",
    )


def allocated(function) -> float:
    """The peak of what a call allocates through Python and NumPy, in MB."""
    import tracemalloc

    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20
