"""Times the product beside its peers and floors. PyTorch's rows need `torch`. Run nothing else meanwhile."""

import importlib
import os
import tempfile
from pathlib import Path

import tfspectral
from benchmarks.common import parser

SECTIONS = ("prediction", "commands", "runs", "lab", "files", "functions", "data", "training")

options = parser(__doc__, cave=False)
options.add_argument("sections", nargs="*", default=SECTIONS, help=", ".join(SECTIONS))
options.add_argument("--peer", help="FILE.py:CLASS of another PyTorch network to time, such as MST++")
options.add_argument("--quick", action="store_true", help="time the CNNs on small pictures only")
arguments = options.parse_args()
arguments.work.mkdir(parents=True, exist_ok=True)
tfspectral.runtime.load_tensorflow()
for section in arguments.sections:
    with tempfile.TemporaryDirectory(dir=arguments.work) as folder:
        os.environ["TFDS_DATA_DIR"] = f"{folder}/prepared"
        importlib.import_module(f"benchmarks.speed.{section}").run(Path(folder), arguments)
