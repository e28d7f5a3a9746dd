"""Two worker processes. They listen on every interface, so they run in a network namespace that has only loopback."""

import json
import shlex
import subprocess
import sys

import numpy as np
import pytest

from tests.support import ROOT, train_quietly
from tests.training.test_regimes import REGIMES

ISOLATED = ["unshare", "-rn", "sh", "-c"]
WORKER = """
import sys, numpy as np, pathlib, tfspectral
tfspectral.runtime.load_tensorflow()
from tfspectral.training.distribution import default_strategy
default_strategy()
from tests.support import small_dataset, train_quietly
folder = pathlib.Path(sys.argv[1])
for regime, options in {regimes}.items():
    model, _ = train_quietly(folder / "runs" / regime, regime=regime, **options)
    np.savez(folder / regime, *model.get_weights())
tfspectral.train("compact", dataset=small_dataset(), steps=4, out=folder / "runs" / "whole")
"""


def test_two_workers_give_the_weights_of_one_process_and_only_the_chief_writes(tmp_path):
    if subprocess.run(shlex.join([*ISOLATED, "ip link set lo up"]), shell=True, capture_output=True).returncode:
        pytest.skip("needs network namespaces and iproute2")
    script = "ip link set lo up"
    for index in (0, 1):
        (tmp_path / str(index)).mkdir()
        cluster = {
            "cluster": {"worker": ["127.0.0.1:20000", "127.0.0.1:20001"]},
            "task": {"type": "worker", "index": index},
        }
        worker = [
            "env",
            f"TF_CONFIG={json.dumps(cluster)}",
            "timeout",
            "240",
            sys.executable,
            "-c",
            WORKER.format(regimes=REGIMES),
        ]
        script += f"\n{shlex.join([*worker, str(tmp_path / str(index))])} & worker{index}=$!"
    done = subprocess.run(
        [*ISOLATED, script + "\nwait $worker0 && wait $worker1"], capture_output=True, text=True, cwd=ROOT
    )
    assert done.returncode == 0, done.stderr[-4000:]
    for regime, options in REGIMES.items():
        alone = train_quietly(tmp_path / regime, regime=regime, **options)[0].get_weights()
        for index in "01":
            for weight, expected in zip(np.load(tmp_path / index / f"{regime}.npz").values(), alone, strict=True):
                np.testing.assert_allclose(weight, expected, atol=1e-5, rtol=0)
    assert (tmp_path / "0/runs/whole/report.html").exists()
    assert not (tmp_path / "1/runs").exists()
