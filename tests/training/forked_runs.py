"""A helper process for tests that kill training. It imports TensorFlow once, then forks a fresh copy for each command.

Each line of standard input is a command as JSON. It answers with the copy's process id, and later its exit status.
"""

import json
import os
import resource
import signal
import sys

import tfspectral

tfspectral.runtime.load_tensorflow()

import tensorboard.summary  # noqa: E402, F401

import tfspectral.training.api  # noqa: E402
import tfspectral_datasets  # noqa: E402, F401
from tfspectral.cli.main import main  # noqa: E402

tfspectral.colorimetry.colour_science()

for line in sys.stdin:
    request = json.loads(line)
    if (child := os.fork()) == 0:
        log = os.open(request["log"], os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.dup2(log, 1), os.dup2(log, 2)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if request["largest_file"]:
            resource.setrlimit(resource.RLIMIT_FSIZE, (request["largest_file"],) * 2)
        try:
            main(request["arguments"])
        except SystemExit as stop:
            print(stop.code, flush=True)
            os._exit(bool(stop.code))
    print(child, flush=True)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
