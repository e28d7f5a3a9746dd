"""The `tfspectral` command."""

import atexit
import gc
import logging
import signal
import sys

import typer

from tfspectral.cli import (
    dump,
    evaluate,
    export,
    fit,
    import_weights,
    index,
    plan,
    predict,
    probe,
    render,
    reproduce,
    show,
    train,
)
from tfspectral.errors import InputError

app = typer.Typer(
    help="Recover a spectrum at every pixel of an RGB picture.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (
    predict,
    show,
    probe,
    render,
    index,
    plan,
    fit,
    train,
    evaluate,
    dump,
    reproduce,
    import_weights,
    export,
):
    app.command(module.__name__.rpartition(".")[2].replace("_", "-"))(module.command)


class _ToStandardError(logging.Handler):
    """Looks the stream up each time, since a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    logger = logging.getLogger("tfspectral")
    logger.handlers, logger.propagate = [_ToStandardError()], False
    logger.setLevel(logging.INFO)
    for library in ("absl", "spectral", "tifffile", "matplotlib", "urllib3"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that half-written files are cleared away.
    gc.set_threshold(50_000)  # Imports and tracing make many objects, and little garbage.
    atexit.register(gc.freeze)  # Searching them on the way out takes most of a second.
    try:
        app(arguments, prog_name="tfspectral")
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: the machine ran out of memory")
