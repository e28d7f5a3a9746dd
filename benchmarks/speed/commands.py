"""Whole processes. A floor is a process that imports what the job cannot do without, and moves the same bytes."""

import numpy as np

import tfspectral
from benchmarks.common import run_command, run_measured
from benchmarks.speed.inputs import BANDS, begin_table, compare, cube, jpeg
from tfspectral.io.spots import read_spots, write_spots

WRITE = """
import sys, numpy, tensorflow
block = numpy.ones(int(sys.argv[2]) // 100, "f4")
with open(sys.argv[1], "wb") as file:
    file.writelines([block] * 100)
"""
READ = "import sys, numpy, typer, {}; numpy.fromfile(sys.argv[1], 'f4', int(sys.argv[2])).sum()"
DECODE = """
import sys, typer, pyvips, scipy.spatial, matplotlib.figure
for path in sys.argv[1:]:
    pyvips.Image.new_from_file(path).numpy()
"""


def row(what, size, command, against, *floor) -> None:
    seconds, megabytes = run_command(*command)
    compare(what, size, seconds, against, run_measured("-c", *floor)[0], megabytes)


def run(folder, arguments) -> None:
    begin_table()
    row("`--help`", "", ["--help"], "`import typer`", "import typer")
    for size, shape in {"128²": (128, 128), "12 MP": (3000, 4000), "48 MP": (6000, 8000)}.items():
        (folder / "a.jpg").write_bytes(jpeg(*shape))
        for suffix in ("hdr", "mat") if size != "128²" else ("hdr",):
            out = folder / f"out.{suffix}"
            data = out.with_suffix(".img") if suffix == "hdr" else out
            times = []
            for _ in range(2 if (size, suffix) == ("12 MP", "hdr") else 1):
                ours = run_command("predict", folder / "a.jpg", "--out", out)
                data.unlink()
                times.append((*ours, run_measured("-c", WRITE, data, np.prod(shape) * 31)[0]))
                data.unlink()
            seconds, megabytes, floor = np.min(times, axis=0)
            compare(
                f"`predict` to .{suffix}", size, seconds, "`import tensorflow`, and writing the bytes", floor, megabytes
            )
    row("`export`", "shipped model", ["export", "--out", folder / "served"], "`import tensorflow`", "import tensorflow")

    for size, side in {"512²": 512, "1620²": 1620}.items():
        tfspectral.write_cube(header := folder / "cube.hdr", tfspectral.Cube(cube(side, side), BANDS))
        for command, options, libraries, count in [
            ("probe", ["--at", "9,9"], "spectral", 31),
            ("render", ["--out", folder / "r.png"], "colour, pyvips", -1),
            ("show", [], "colour, pyvips, jinja2", -1),
            ("index", ["--formula", "pri", "--out", folder / "m.tif"], "matplotlib.figure, tifffile", -1),
        ]:
            row(
                f"`{command}`",
                size,
                [command, header, *options],
                "its imports, and reading the bytes",
                READ.format(libraries),
                folder / "cube.img",
                count,
            )

    photos = [folder / f"photo{number}.jpg" for number in range(20)]
    for number, path in enumerate(photos):
        path.write_bytes(jpeg(3000, 4000, number % 4))
    for count, k in ((2, 100), (20, 100), (20, 10_000)):
        spots = folder / f"spots-{count}-{k}.csv"
        size = f"{k:,} spots in {count} photos of 12 MP"
        row(
            "`plan`",
            size,
            ["plan", *photos[:count], "--k", k, "--out", spots],
            "its imports, and decoding",
            DECODE,
            *photos[:count],
        )
        if count == 20:
            table, cubes = read_spots(spots), [cube(384, 384, seed) for seed in range(4)]
            table.wavelengths = BANDS
            for spot in table.spots:
                spot.samples = cubes[photos.index(spot.image) % 4][spot.y * 384 // 3000, spot.x * 384 // 4000]
            write_spots(spots, table)
            row(
                "`fit`",
                size,
                ["fit", spots, "--out", folder / f"fit{k}"],
                "`import tensorflow`, and decoding",
                "import tensorflow" + DECODE,
                *photos,
            )
