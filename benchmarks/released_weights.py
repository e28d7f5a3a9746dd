"""Can and Timofte's released CAVE weights and the linear baseline, under the names of the paper's Table 1."""

from pathlib import Path

import numpy as np

import tfspectral
from benchmarks.common import parser, print_header, print_row
from tfspectral import metrics
from tfspectral.evaluation.scoring import paper_scale


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--quarter", type=Path, required=True, help="CAVE at quarter size: pixels [2::4, 2::4]")
    options.add_argument("--weights", type=Path, required=True, help="the release's CAVE folder, with set0 and set1")
    arguments = options.parse_args()
    tfspectral.runtime.load_tensorflow()
    from tfspectral.training.released_weights import import_weights

    released = [
        import_weights(arguments.weights / f"set{n}", "cie1964", arguments.work / f"released-fold{n}-seed0", True)
        for n in (0, 1)
    ]
    print_header("method", "size", "rRMSE", "rRMSE_G", "RMSE", "RMSE_G", "`sam`")
    for size, source in {"full": arguments.cave, "quarter": arguments.quarter}.items():
        data = {"dataset": "cave", "source": source, "protocol": "can2018"}
        linear = [
            tfspectral.train("linear", **data, fold=n, out=arguments.work / f"linear-{size}-{n}", overwrite=True)
            for n in (0, 1)
        ]
        for name, models, ensemble in (
            ("released weights", released, False),
            ("with the ensemble", released, True),
            ("linear", linear, False),
        ):
            mean = metrics.average(
                tfspectral.evaluate(model, source=source, ensemble=ensemble)["mean"] for model in models
            )
            print_row(
                name, size, *(f"{value:#.4g}" for value in paper_scale(mean).values()), f"{np.round(mean['sam'], 2)}°"
            )


if __name__ == "__main__":
    main()
