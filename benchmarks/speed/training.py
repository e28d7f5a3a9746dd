"""Training steps in each regime, on batches that are ready."""

import importlib.util

import tfspectral
from benchmarks.common import best_times, run_measured
from benchmarks.speed.inputs import BANDS, begin_table, compare, cube
from tfspectral.data.patches import PatchSource
from tfspectral.data.scenes import Scene
from tfspectral.models.spectral_model import SpectralModel
from tfspectral.training.distribution import default_strategy
from tfspectral.training.networks import build_network
from tfspectral.training.recipes import TUNED
from tfspectral.training.regimes import REGIMES
from tfspectral.training.settings import Settings
from tfspectral.training.step import Trainer

CASES = [*(("efficient", regime) for regime in REGIMES), ("hscnn_r", "supervised"), ("compact", "supervised")]


def stepper(network: str, regime: str, count: int):
    """A function that takes one cycle of steps, the model, and the batch of `count` patches."""
    camera, values = tfspectral.load_camera("cie1964", BANDS), cube(384, 384)
    model, recipe = SpectralModel(build_network(Settings(network), camera), camera), TUNED[network]
    trainer = Trainer(model, recipe, default_strategy())
    shape = (recipe.patch**2, 1) if network == "compact" else (recipe.patch,) * 2
    batch = PatchSource([Scene("a", camera(values), values)], camera, 1, count, shape, model.geometry.margin).batch(0)
    return lambda: [trainer.advance(batch, step, 1e-4) for step in REGIMES[regime]], model, batch


def time_case(network: str, regime: str, count: int) -> None:
    from benchmarks.speed import torch_networks

    (ours, model, batch), cycle = stepper(network, regime, count), REGIMES[regime]
    torch_step = torch_networks.training_step(torch_networks.same_as(model), model.camera)
    times = best_times([ours, lambda: [torch_step(batch, step.losses) for step in cycle]], 3)
    megabytes = run_measured("-c", f"from {__name__} import stepper; stepper{network, regime, count}[0]()")[1]
    size = f"{count} × {batch.picture[0, ..., 0].size:,} pixels"
    compare(f"`{network}`, {regime}", size, times[0] / len(cycle), "PyTorch", times[1] / len(cycle), megabytes)


def run(folder, arguments) -> None:
    if not importlib.util.find_spec("torch"):
        print("\nThe training steps are timed beside PyTorch, which is not installed.")
        return
    begin_table()
    for network, regime in CASES:
        for factor in (1, 10):
            time_case(network, regime, factor * TUNED[network].batch)
