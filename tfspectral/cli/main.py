"""The `tfspectral` command."""

import atexit
import gc
import importlib
import logging
import pkgutil
import signal
import sys
from typing import Any

import typer
from typer.core import TyperCommand

from tfspectral import cli
from tfspectral.errors import InputError

app = typer.Typer(
    help="Recover a spectrum at every pixel of an RGB picture.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class _Command(TyperCommand):
    """Refuses a repeated option, of which the last would silently win."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if given.count(option) > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise InputError(f"{option.opts[0]} is given twice: keep one")
        return super().parse_args(ctx, args)


for name in (module.name for module in pkgutil.iter_modules(cli.__path__)):
    if name != "main" and (command := getattr(importlib.import_module(f"{cli.__name__}.{name}"), "command", None)):
        summary = command.__doc__.partition(". ")[0].rstrip(".") + "."  # Typer would cut it to one line.
        app.command(name.replace("_", "-"), cls=_Command, short_help=summary)(command)


class _ToStandardError(logging.Handler):
    """Looks the stream up each time, since a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    logger = logging.getLogger("tfspectral")
    logger.handlers, logger.propagate = [_ToStandardError()], False
    logger.setLevel(logging.INFO)
    for library in ("absl", "rasterio", "tifffile", "matplotlib", "urllib3"):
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
