"""The tuned recipes on CAVE under can2018: the mean of both folds, without the ensemble. Finished runs are reused."""

import json
from pathlib import Path

import numpy as np

from benchmarks.common import parser, print_header, print_row, run_command, score_cell

# Each row's options, and its number of seeds.
ROWS = {
    "linear": ("--model linear", 1),
    "root_polynomial": ("--model root_polynomial", 1),
    "compact": ("--model compact", 3),
    "compact-k1000": ("--model compact --regime pixel_loss --k 1000", 3),
    "compact-k100": ("--model compact --regime pixel_loss --k 100", 3),
    "efficient": ("--model efficient", 1),
    "efficient-k1000": ("--regime pixel_loss --k 1000", 2),
    "efficient-degraded": ("--model efficient --degrade noise,jpeg", 1),
    "alternated": ("--regime alternated --labelled 2", 3),
    "two-scenes-alone": ("--regime alternated --labelled 2 --rgb-steps 0", 3),
    "distilled": ("--model compact --prior --steps 4000", 1),
    "hscnn_r": ("--model hscnn_r", 1),
}


TEACHERS = [
    *(f"--width {size} --steps 4000" for size in ("32", "32 --blocks 4", "48 --blocks 2", "64")),
    "--width 96 --steps 2500",
]


def trained(row: str, fold: int, seed: int, cave: Path, work: Path) -> Path:
    folder = work / f"{row}-fold{fold}-seed{seed}"
    if not (folder / "seconds.txt").exists():
        data = "--dataset", "cave", "--source", cave, "--protocol", "can2018", "--fold", fold
        seconds, teachers = 0.0, []
        for number, variation in enumerate(TEACHERS if row == "distilled" else []):
            out = folder.with_name(f"{folder.name}-teacher{number}")
            options = "--model", "compact", "--prior", *variation.split(), "--seed", 100 + number
            seconds += run_command("train", *options, *data, "--out", out, "--overwrite")[0]
            teachers += ["--teacher", out]
        options = *ROWS[row][0].split(), *teachers, "--seed", seed
        seconds += run_command("train", *options, *data, "--out", folder, "--overwrite")[0]
        (folder / "seconds.txt").write_text(f"{seconds:.0f}")
    return folder


def main() -> None:
    options = parser(__doc__)
    options.add_argument("rows", nargs="*", default=list(ROWS), help=", ".join(ROWS))
    arguments = options.parse_args()
    print_header("run", "`rmse` × 255 / `mrae`", "range over seeds", "whole command, a fold")
    for row in arguments.rows:
        folders = [
            [trained(row, fold, seed, arguments.cave, arguments.work) for fold in (0, 1)]
            for seed in range(ROWS[row][1])
        ]
        scores = [[json.loads((folder / "metrics.json").read_text())["mean"] for folder in pair] for pair in folders]
        rmse, mrae = np.array([[[255 * fold["rmse"], fold["mrae"]] for fold in pair] for pair in scores]).mean(1).T
        spread = (
            f"{rmse.min():.2f}–{rmse.max():.2f} / {mrae.min():.4f}–{mrae.max():.4f}" if len(scores) > 1 else "one seed"
        )
        seconds = max(int((folder / "seconds.txt").read_text()) for pair in folders for folder in pair)
        print_row(
            f"`{ROWS[row][0]}`" + " from five teachers" * (row == "distilled"),
            score_cell(sum(scores, [])),
            spread,
            f"{seconds} s",
        )


if __name__ == "__main__":
    main()
