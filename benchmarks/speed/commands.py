"""The commands that make and read cubes, as whole processes."""

from functools import partial

import numpy as np

import tfspectral
from benchmarks.speed import processes
from benchmarks.speed.inputs import BANDS, SIDES, begin_table, cube, jpeg
from tests.serving.stand_in import LoadedVersion, StandIn
from tfspectral.models.efficient import efficient_cnn
from tfspectral.models.spectral_model import SpectralModel
from tfspectral.models.storage import save_model

SHAPES = {"128²": (128, 128), "12 MP": (3000, 4000), "48 MP": (6000, 8000)}
WRITE = """
import sys, h5py, numpy, pyvips, typer
pyvips.Image.new_from_file(sys.argv[1]).numpy()
block = numpy.ones(int(sys.argv[3]) // 100, "f4")
with open(sys.argv[2], "wb") as file:
    file.writelines([block] * 100)
"""
READ = "import sys, numpy, typer, {}; numpy.fromfile(sys.argv[1], 'f4', int(sys.argv[2])).sum()"
REQUEST = """
import base64, sys, numpy, requests, typer
picture = {"image_bytes": {"b64": base64.b64encode(open(sys.argv[1], "rb").read()).decode()}}
[answer] = requests.post(sys.argv[2], json={"signature_name": "encoded", "instances": [picture]}).json()["predictions"]
values = numpy.frombuffer(base64.b64decode(answer["cube_bytes"]["b64"]), "<f2")
numpy.save(sys.argv[3], values.astype("f4") * answer["scale"])
"""


def run(folder, arguments) -> None:
    out, picture = folder / "out", folder / "a.jpg"
    row = partial(processes.row, scratch=out)
    save_model(SpectralModel(efficient_cnn(31), tfspectral.load_camera("srgb", BANDS)), folder / "cnn.keras")
    begin_table()
    row("`--help`", "", ["--help"], "`import typer`", "import typer")

    def predict(what, size, suffix="hdr", options=(), cubes=1, against="decoding, and writing the bytes", script=WRITE):
        picture.write_bytes(jpeg(*SHAPES[size]))
        command = ["predict", picture, "--out", out / f"a.{suffix}", *options]
        values = cubes * 31 * np.prod(SHAPES[size])
        row(f"{what} to .{suffix}", size, command, against, script, picture, out / "a.bin", values)

    with_tensorflow = partial(predict, script="import tensorflow" + WRITE)
    cnn, against = ["--model", folder / "cnn.keras"], "`import tensorflow`, and writing the bytes"
    with_tensorflow("`predict`, efficient CNN,", "128²", options=cnn, against=against)
    predict("`predict`", "128²")
    predict("`predict`", "12 MP")
    with_tensorflow("`predict`", "12 MP", against="the same, and `import tensorflow`")
    predict("`predict`", "48 MP")
    for suffix in ("mat", "tif", "npz", "npy"):
        predict("`predict`", "12 MP", suffix)
    predict("`predict --uncertainty`", "12 MP", options=["--uncertainty"], cubes=2)
    predict("`predict --white`", "12 MP", options=["--white", "1500,1500,9,0.5"])

    with StandIn({1: LoadedVersion(tfspectral.export(None, folder / "served"))}) as server:
        for size, side in SIDES.items():
            picture.write_bytes(jpeg(side, side))
            command = ["predict", picture, "--server", server.url, "--out", out / "a.npy"]
            floor = REQUEST, picture, f"{server.url}:predict", out / "a.npy"
            row("`predict --server`", size, command, "one `encoded` request", *floor)

    for size, side in SIDES.items():
        tfspectral.write_cube(header := folder / "cube.hdr", tfspectral.Cube(cube(side, side), BANDS))
        for command, options, libraries, count in [
            ("probe", ["--at", "9,9"], "spectral", 31),
            ("render", ["--out", out / "r.png"], "colour, pyvips", -1),
            ("show", ["--out", out / "s.html"], "colour, pyvips, jinja2", -1),
            ("index", ["--formula", "pri", "--out", out / "m.tif"], "matplotlib.figure, tifffile", -1),
        ]:
            floor = READ.format(libraries), folder / "cube.img", count
            row(f"`{command}`", size, [command, header, *options], "its imports, and reading the bytes", *floor)
