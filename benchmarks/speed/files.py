"""`write_cube` and `read_cube` beside each format's own library."""

from pathlib import Path

import numpy as np
import scipy.io
import spectral
import tifffile

import tfspectral
from benchmarks.common import best_times
from benchmarks.speed.inputs import BANDS, SIDES, allocated, begin_table, compare, cube

# Each format's library, writer and reader.
PEERS = {
    "hdr": (
        "spectral",
        lambda path, values: spectral.envi.save_image(path, values, force=True),
        lambda path: np.asarray(spectral.open_image(path).load()),
    ),
    "mat": (
        "scipy",
        lambda path, values: scipy.io.savemat(path, {"cube": values}),
        lambda path: scipy.io.loadmat(path)["cube"],
    ),
    "tif": (
        "tifffile",
        lambda path, values: tifffile.imwrite(path, values, photometric="minisblack", planarconfig="contig"),
        tifffile.imread,
    ),
    "npz": ("NumPy", lambda path, values: np.savez(path, cube=values), lambda path: np.load(path)["cube"]),
    "npy": ("NumPy", np.save, np.load),
}


def fresh(path):
    """Both sides write a new file."""
    for file in Path(path).parent.glob(f"{Path(path).stem}.*"):
        file.unlink()
    return path


def time_format(folder, suffix: str, size: str, values: np.ndarray) -> None:
    (library, write, read), ours, theirs = PEERS[suffix], folder / f"ours.{suffix}", str(folder / f"theirs.{suffix}")
    for verb, pair in {
        "write": (
            lambda: tfspectral.write_cube(fresh(ours), tfspectral.Cube(values, BANDS)),
            lambda: write(fresh(theirs), values),
        ),
        "read and sum": (lambda: tfspectral.read_cube(ours, BANDS).values.sum(), lambda: read(theirs).sum()),
    }.items():
        seconds, peer_seconds = best_times(pair, 0.7)
        compare(f"{verb} .{suffix}", size, seconds, library, peer_seconds, allocated(pair[0]))
    for file in folder.iterdir():
        file.unlink()


def run(folder, arguments) -> None:
    begin_table()
    for suffix in PEERS:
        for size, side in SIDES.items():
            time_format(folder, suffix, size, cube(side, side))
