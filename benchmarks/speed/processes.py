"""Times a command beside another process. A floor imports what the job cannot do without, and moves the same bytes."""

import shutil
from pathlib import Path

import numpy as np

from benchmarks.common import run_command, run_measured
from benchmarks.speed.inputs import compare

# The steps of the compact network's training, on one batch that is ready.
BARE_STEPS = """
import tensorflow
from benchmarks.speed.training import stepper
step = stepper("compact", "supervised", 32)[0]
for _ in range({}):
    step()
"""


def row(what: str, size: str, command: list, against: str, script: str, *arguments, scratch: Path) -> None:
    """The best of five turns each, or of two past 5 s. `scratch`, where both write, is emptied before each."""
    ours, theirs = [], []
    while len(ours) < (2 if ours and min(ours)[0] > 5 else 5):
        for times, run in (
            (theirs, lambda: run_measured("-c", script, *arguments)),
            (ours, lambda: run_command(*command)),
        ):
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            times.append(run())
    compare(what, size, np.min(ours, axis=0)[0], against, min(theirs)[0], np.max(ours, axis=0)[1])
