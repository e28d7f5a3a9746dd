"""Training steps of the efficient CNN in each regime, on batches that are ready."""

import importlib.util
from functools import partial

import tfspectral
from benchmarks.common import best_times
from benchmarks.speed.inputs import BANDS, begin_table, compare, cube
from tfspectral.data.patches import PatchSource
from tfspectral.data.scenes import Scene
from tfspectral.models.efficient import efficient_cnn
from tfspectral.models.spectral_model import SpectralModel
from tfspectral.training.distribution import default_strategy
from tfspectral.training.recipes import Recipe
from tfspectral.training.regimes import REGIMES
from tfspectral.training.step import Trainer


def through(cycle, take_step) -> None:
    for step in cycle:
        take_step(step)


def run(folder, arguments) -> None:
    if not importlib.util.find_spec("torch"):
        print("\nThe training steps are timed beside PyTorch, which is not installed.")
        return
    from benchmarks.speed import torch_networks

    camera, values = tfspectral.load_camera("cie1964", BANDS), cube(384, 384)
    model = SpectralModel(efficient_cnn(31), camera)
    trainer = Trainer(model, Recipe(), default_strategy())
    torch_step = torch_networks.training_step(torch_networks.Efficient(model.network), camera)
    begin_table()
    for regime, cycle in REGIMES.items():
        for count in (32, 320) if len(cycle) == 1 else (32,):
            batch = PatchSource([Scene("a", camera(values), values)], camera, 1, count, (16, 16), 8).batch(0)
            steps = partial(trainer.advance, batch, rate=1e-4), lambda step, batch=batch: torch_step(batch, step.losses)
            ours, theirs = best_times([partial(through, cycle, step) for step in steps], 3)
            compare(f"a step, {regime}", f"{count} patches of 32²", ours / len(cycle), "PyTorch", theirs / len(cycle))
