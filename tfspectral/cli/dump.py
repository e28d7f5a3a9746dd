from pathlib import Path
from typing import Annotated

from typer import Option

from tfspectral.cli import options


def command(
    out: Annotated[Path, Option(help="A new folder.")],
    dataset: options.Dataset = "synthetic_scenes",
    source: options.Source = None,
    protocol: options.Protocol = None,
    fold: options.Fold = None,
    camera: options.Camera = None,
    transfer: options.Transfer = None,
) -> None:
    """Write a protocol's exact inputs and targets, for other frameworks."""
    from tfspectral.data.dump import dump_split
    from tfspectral.data.protocols import split_dataset
    from tfspectral.data.store import open_dataset

    split = split_dataset(open_dataset(dataset, source), protocol, fold)
    dump_split(split, split.camera(camera, transfer), out)
    print(out / "manifest.json")
