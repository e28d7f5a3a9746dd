import json
from pathlib import Path
from typing import Annotated

from typer import Option

import tfspectral
from tfspectral.cli import options
from tfspectral.training.settings import Settings


def command(
    regime: Annotated[str, Option(help="supervised, unsupervised, alternated or pixel_loss.")] = "supervised",
    model: Annotated[
        str | None,
        Option(help="efficient (the default), hscnn_r, compact, linear, root_polynomial, lookup or FILE.py:FUNCTION."),
    ] = None,
    dataset: options.Dataset = "synthetic_scenes",
    source: options.Source = None,
    protocol: options.Protocol = None,
    fold: options.Fold = None,
    camera: options.Camera = None,
    transfer: options.Transfer = None,
    k: Annotated[int | None, Option(help="pixel_loss: how many spectra are measured. By default, 1000.")] = None,
    labels: Annotated[str | None, Option(help="pixel_loss: spread them by smooth (the default) or nearest.")] = None,
    cluster_space: Annotated[
        str | None, Option(help="pixel_loss: run k-means on chroma (the default), rgb or lab.")
    ] = None,
    cluster_scenes: Annotated[int | None, Option(help="pixel_loss: run k-means on only this many scenes.")] = None,
    labelled: Annotated[int | None, Option(help="alternated: how many scenes have spectra.")] = None,
    recipe: Annotated[str, Option(help="tuned, or paper for the paper's own settings.")] = "tuned",
    init: Annotated[Path | None, Option(help="Fine-tune this model.")] = None,
    teacher: Annotated[
        list[Path] | None, Option(help="Distil the mean of these per-pixel models. Repeat it for each.")
    ] = None,
    prior: Annotated[
        bool | None, Option(help="Mix colour-science's measured reflectances into a per-pixel network's batches.")
    ] = None,
    steps: Annotated[int | None, Option(help="Training steps. By default, the recipe's.")] = None,
    pretrain_steps: Annotated[int | None, Option(help="Unsupervised steps before those.")] = None,
    rgb_steps: Annotated[int | None, Option(help="RGB steps after each spectral step.")] = None,
    width: Annotated[int | None, Option(help="The network's number of features.")] = None,
    blocks: Annotated[int | None, Option(help="Its residual blocks, or compact's hidden layers.")] = None,
    patch: Annotated[int | None, Option(help="The side of a patch's output.")] = None,
    batch: Annotated[int | None, Option(help="Patches in a step, over all replicas.")] = None,
    learning_rate: Annotated[float | None, Option(help="The highest learning rate.")] = None,
    tv_weight: Annotated[float | None, Option(help="The weight of spectral total variation.")] = None,
    augment: Annotated[bool | None, Option(help="Change the training spectra at random.")] = None,
    refit: Annotated[bool | None, Option(help="Let the validation data join the last steps.")] = None,
    precision: Annotated[str, Option(help="float32, mixed_bfloat16 or mixed_float16.")] = "float32",
    seed: options.Seed = 0,
    out: Annotated[Path | None, Option(help="The run folder. By default, saved_models/ plus the settings.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a model. The same command resumes a run that was stopped."""
    chosen = {name: value for name, value in locals().items() if name not in ("out", "overwrite")}
    settings = Settings(**chosen)  # Refuses bad options before TensorFlow loads.
    out = out or settings.default_folder()
    tfspectral.train(chosen.pop("model"), out=out, overwrite=overwrite, **chosen)

    from tfspectral.cli.tables import describe_scoring, print_scores
    from tfspectral.training.distribution import default_strategy, is_chief

    if is_chief(default_strategy()):
        results = json.loads((out / "metrics.json").read_bytes())
        print_scores(describe_scoring(results), {"this model": results["mean"], **results["baselines"]})
        print(f"Model:  {out}\nReport: {out / 'report.html'}")
