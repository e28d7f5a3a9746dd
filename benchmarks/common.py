"""What the benchmarks share: options, tables and timing."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np


def parser(description: str | None, cave: bool = True) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    if cave:
        options.add_argument("--cave", type=Path, required=True, help="the full-size CAVE download")
    options.add_argument("--work", type=Path, default=Path("saved_models/benchmarks"), help="where runs and files go")
    return options


def print_header(*cells: str) -> None:
    print("\n| " + " | ".join(cells) + " |\n" + "|---" * len(cells) + "|", flush=True)


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def score_cell(scores: Iterable[dict[str, float]]) -> str:
    """The mean `rmse` × 255 / `mrae`."""
    rmse, mrae = np.mean([(score["rmse"], score["mrae"]) for score in scores], axis=0)
    return f"{255 * rmse:.3f} / {mrae:.4f}"


def best_times(functions: Sequence[Callable[[], object]], seconds: float = 2.0) -> list[float]:
    """Each function's best time, over two turns of about `seconds` in all. What takes over 20 s is timed once."""
    times: list[list[float]] = [[] for _ in functions]
    for _ in range(2):
        for function, taken in zip(functions, times):
            time.sleep(0.1)  # The last library's threads stop spinning.
            turn_began = time.perf_counter()
            for calls in range(1, 1 if taken and taken[0] > 20 else 21):
                began = time.perf_counter()
                function()
                taken.append(time.perf_counter() - began)
                if time.perf_counter() - turn_began > seconds / 2 and (calls >= 3 or min(taken) > 2):
                    break
    return [min(taken) for taken in times]


def run_measured(*command: object) -> tuple[float, float]:
    """Seconds and peak memory in MB of `python COMMAND`. A small parent keeps this process's memory out of it."""
    launcher = (
        "import resource, subprocess, sys, time; began = time.perf_counter();"
        "code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode;"
        "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(code)"
    )
    quiet = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3", "NO_GCE_CHECK": "true"}
    done = subprocess.run(
        [sys.executable, "-c", launcher, sys.executable, *map(str, command)], capture_output=True, text=True, env=quiet
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    seconds, peak = map(float, done.stdout.split())
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def run_command(*arguments: object) -> tuple[float, float]:
    return run_measured("-m", "tfspectral", *arguments)
