from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tfspectral.cli import options
from tfspectral.errors import InputError, require_choice

_FORMATS = {".txt": "text", ".md": "markdown", ".tex": "latex", ".csv": "csv", ".json": "json"}
_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_SHOWN = ("rmse", "mrae", "sam", "ssim", "ergas")


def command(
    paths: Annotated[
        list[Path],
        Argument(metavar="RUN_OR_PREDICTIONS", help="Run folders, folders of predicted cubes, or folders of those."),
    ],
    dataset: Annotated[str | None, Option(help="By default, the runs' own, with their source and protocol.")] = None,
    source: options.Source = None,
    protocol: options.Protocol = None,
    fold: Annotated[int | None, Option(help="Compare on this fold alone.")] = None,
    degrade: Annotated[
        list[str] | None, Option(help="Also score under this degradation, as in evaluate. Repeat it for more columns.")
    ] = None,
    against: Annotated[
        str | None, Option(help="The row that the others are tested against. By default, the first.")
    ] = None,
    metrics: Annotated[str | None, Option(help=f"The table's metrics, or all. By default, {','.join(_SHOWN)}.")] = None,
    form: Annotated[str | None, Option("--format", help=f"{', '.join(_FORMATS.values())}.")] = None,
    as_json: Annotated[bool, Option("--json", help="The same as --format json.")] = False,
    out: Annotated[Path | None, Option(help=f"Also write the table here: {', '.join(_FORMATS)}.")] = None,
    plot: Annotated[Path | None, Option(help=f"Draw the error by wavelength: {', '.join(_PLOT_SUFFIXES)}.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Set runs and predictions side by side, with their spread and a paired test."""
    from tfspectral.evaluation.comparison import compare
    from tfspectral.evaluation.comparison_tables import WRITERS
    from tfspectral.evaluation.methods import find_entries
    from tfspectral.io.atomic import require_free, staged, write_text

    if as_json and form not in (None, "json"):
        raise InputError(f"give --json or --format {form}, not both")
    require_choice("--format", form := "json" if as_json else (form or "text").lower(), WRITERS)
    for option, file, suffixes in (("--out", out, _FORMATS), ("--plot", plot, _PLOT_SUFFIXES)):
        if file and file.suffix.lower() not in suffixes:
            raise InputError(f"{option} {file}: its name must end in one of {', '.join(suffixes)}")
    if metrics and form == "json" and (not out or out.suffix.lower() == ".json"):
        raise InputError("--metrics does not apply to JSON, which holds them all")
    if overwrite and not (out or plot):
        raise InputError("--overwrite needs --out or --plot")
    shown = _chosen_metrics(metrics)
    inputs = [file for entry in find_entries(paths) for file in entry.files]
    require_free(filter(None, (out, plot)), [*inputs, *(source.rglob("*") if source else ())], overwrite)

    comparison = compare(
        paths, dataset=dataset, source=source, protocol=protocol, fold=fold, degrade=degrade or (), against=against
    )
    print(WRITERS[form](comparison, shown), end="")
    if out:
        write_text(out, WRITERS[_FORMATS[out.suffix.lower()]](comparison, shown))
    if plot:
        from tfspectral.evaluation.plots import error_by_wavelength

        with staged(plot) as temporary:
            error_by_wavelength(comparison).savefig(temporary, dpi=150)


def _chosen_metrics(text: str | None) -> list[str]:
    from tfspectral.metrics import METRICS

    names = [name.strip() for name in text.lower().split(",")] if text else list(_SHOWN)
    for name in names:
        require_choice("--metrics", name, (*METRICS, "all"))
    return list(METRICS if "all" in names else dict.fromkeys(names))
