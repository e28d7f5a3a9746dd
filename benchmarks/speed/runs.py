"""The commands that train, score and convert models, as whole processes."""

from functools import partial

import numpy as np

from benchmarks.speed import processes
from benchmarks.speed.inputs import begin_table, cube
from tests.support import write_released_checkpoint
from tfspectral.data.store import open_dataset
from tfspectral.models.efficient import efficient_cnn

EACH_SCENE = """
import glob, sys, numpy, typer, colour, tensorflow_datasets
from benchmarks.speed.plain import plain_scores
for number, path in enumerate(glob.glob(sys.argv[1])):
    cube = numpy.load(path)
"""
SCORE = EACH_SCENE + "    plain_scores(numpy.load(path) * 1.01, cube)"
DUMP = (
    EACH_SCENE
    + "    numpy.save(f'{sys.argv[2]}/{number}', cube), numpy.save(f'{sys.argv[2]}/{number}p', cube @ cube[0, :3].T)"
)


def run(folder, arguments) -> None:
    out = folder / "out"
    row = partial(processes.row, scratch=out)
    open_dataset("synthetic_scenes")
    write_released_checkpoint(folder / "model-1", efficient_cnn(31, final_prelu=True))
    begin_table()
    row("`export`", "shipped model", ["export", "--out", out], "`import tensorflow`", "import tensorflow")
    command = ["import-weights", folder, "--camera", "cie1964", "--out", out]
    row("`import-weights`", "efficient CNN", command, "`import tensorflow`", "import tensorflow")
    for steps in (600, 6000):
        floor = "`import tensorflow` and the bare steps", processes.BARE_STEPS.format(steps)
        options = "--model", "compact", "--steps", steps, "--out", out
        row("`train --model compact`", f"{steps:,} steps", ["train", *options], *floor)
        command = ["reproduce", "simonetto2019", "--recipe", "tuned", "--only", "supervised", *options]
        row("`reproduce`, one such row", f"{steps:,} steps", command, *floor)

    for count in (5, 50):
        source, size = folder / f"cubes{count}", f"{count} scenes of 512²"
        (source / "test").mkdir(parents=True)
        (source / "dataset.json").write_text('{"wavelengths": "400:700:10"}')
        for number in range(count):
            np.save(source / "test" / f"{number}.npy", cube(512, 512, number % 4))
        open_dataset("cube_folder", source)
        data, files = ("--dataset", "cube_folder", "--source", source), source / "test" / "*.npy"
        peer = "scoring alone, in NumPy and colour-science", SCORE, files
        row("`evaluate`, shipped model", size, ["evaluate", *data], *peer)
        row("`evaluate --predictions`", size, ["evaluate", "--predictions", source / "test", *data], *peer)
        row("`dump`", size, ["dump", *data, "--out", out], "its imports, and copying the bytes", DUMP, files, out)
