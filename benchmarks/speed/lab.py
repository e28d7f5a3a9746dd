"""`plan` and `fit`, as whole processes."""

from functools import partial

import numpy as np

import tfspectral
from benchmarks.speed import processes
from benchmarks.speed.inputs import BANDS, begin_table, cube, jpeg, write_export
from tfspectral.io.spots import SpotTable, write_spots
from tfspectral.lab.fitting import STEPS

DECODE = """
import sys, typer, pyvips, scipy.spatial
for path in sys.argv[1:]:
    pyvips.Image.new_from_file(path).numpy()
"""


def run(folder, arguments) -> None:
    out, cubes = folder / "out", [cube(384, 384, seed) for seed in range(4)]
    row = partial(processes.row, scratch=out)
    photos = [folder / f"photo{number}.jpg" for number in range(20)]
    for number, path in enumerate(photos):
        path.write_bytes(jpeg(3000, 4000, number % 4))
    begin_table()
    for count, k in ((2, 100), (20, 100), (20, 10_000)):
        command = ["plan", *photos[:count], "--k", k, "--out", out / "spots.csv"]
        size = f"{k:,} spots in {count} photos of 12 MP"
        row("`plan`", size, command, "its imports, and decoding", DECODE, *photos[:count])

    for k, has_files in ((100, True), (1000, True), (10_000, False)):
        spots = tfspectral.plan(photos, k, table := folder / f"spots{k}.csv")
        for number, spot in enumerate(spots):
            spot.samples = cubes[photos.index(spot.image) % 4][spot.y * 384 // 3000, spot.x * 384 // 4000]
            if has_files:
                spot.file, spot.samples = write_export(folder / f"spot{number}.txt", spot.samples, 2048), None
        write_spots(table, SpotTable(spots, np.empty(0) if has_files else BANDS))
        size = f"{k:,} {'spectrometer files' if has_files else 'spots in the table'}, 20 photos"
        against, floor = "`import tensorflow`, decoding and the bare steps", processes.BARE_STEPS.format(STEPS) + DECODE
        row("`fit`", size, ["fit", table, "--out", out / "run"], against, floor, *photos)
