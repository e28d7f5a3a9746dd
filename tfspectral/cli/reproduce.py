from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tfspectral import runtime
from tfspectral.cli import options


def command(
    paper: Annotated[str, Argument(help="can2018 or simonetto2019.")],
    out: Annotated[Path, Option(help="A folder for the runs and their table.")],
    dataset: options.Dataset = "synthetic_scenes",
    source: options.Source = None,
    steps: Annotated[int | None, Option(help="The step budget of each row. By default, the recipe's.")] = None,
    recipe: Annotated[
        str, Option(help="paper, or tuned: the paper's comparisons with the quicker optimiser.")
    ] = "paper",
    model: Annotated[str | None, Option(help="By default, the paper's network.")] = None,
    protocol: Annotated[str | None, Option(help="By default, the paper's.")] = None,
    fold: Annotated[list[int] | None, Option(help="Only these folds.")] = None,
    camera: options.Camera = None,
    labelled: Annotated[int | None, Option(help="simonetto2019: the labelled scenes of alternated training.")] = None,
    init: Annotated[
        Path | None, Option(help="simonetto2019: the model to fine-tune. By default, one trained on synthetic scenes.")
    ] = None,
    only: Annotated[list[str] | None, Option(help="Only the rows whose names start with this.")] = None,
) -> None:
    """Rerun a paper's tables and ablations. Rows that are done are skipped."""
    chosen = dict(locals())
    runtime.load_tensorflow()
    from tfspectral.training.reproduction import reproduce

    print(reproduce(**chosen))
