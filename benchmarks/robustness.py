"""How the models of `benchmarks.accuracy` fare when CAVE's test scenes are sharper, darker, brighter, noisy or JPEG."""

import numpy as np

import tfspectral
from benchmarks.common import parser, print_header, print_row, score_cell
from tfspectral import metrics
from tfspectral.camera import SRGB_ENCODING
from tfspectral.data.protocols import split_dataset
from tfspectral.data.store import open_dataset
from tfspectral.io.photos import to_eight_bits, vips

ROWS = [
    "root_polynomial",
    "released",
    "compact",
    "distilled",
    "compact-k1000",
    "compact-k100",
    "efficient",
    "efficient-k1000",
    "hscnn_r",
]
FULL_WELL, READ_NOISE = 10_000, 3  # Electrons.
JPEG_HEADROOM = 1.25  # cie1964's channels pass 1.


def with_noise(picture):
    electrons = np.random.default_rng(0).normal(
        picture * FULL_WELL, np.sqrt(np.abs(picture) * FULL_WELL + READ_NOISE**2)
    )
    return np.maximum(electrons / FULL_WELL, 0).astype(np.float32)


def through_jpeg(picture):
    """Through the sRGB curve, 8 bits and quality 90, and back to linear."""
    image = vips().Image.new_from_array(
        to_eight_bits(SRGB_ENCODING.encode(picture / JPEG_HEADROOM)), interpretation="srgb"
    )
    decoded = vips().Image.new_from_buffer(image.jpegsave_buffer(Q=90), "").numpy()
    return (SRGB_ENCODING.decode(decoded / 255) * JPEG_HEADROOM).astype(np.float32)


# The stride, the exposure, and what happens to the picture.
CONDITIONS = {
    "quarter size": (4, 1.0, np.asarray),
    "half exposure": (1, 0.5, np.asarray),
    "double exposure": (1, 2.0, np.asarray),
    "sensor noise": (1, 1.0, with_noise),
    "JPEG 90": (1, 1.0, through_jpeg),
}


def scores(model, scene, stride, exposure, degrade):
    """The prediction is divided by the exposure, so that every column is on one scale."""
    truth = scene.values[stride // 2 :: stride, stride // 2 :: stride]
    picture = degrade(model.camera.capture(truth) * np.float32(exposure))
    prediction = np.clip(tfspectral.reconstruct(picture, model).values / exposure, 0, 1)[10:-10, 10:-10]
    return {
        "rmse": metrics.rmse(prediction, truth[10:-10, 10:-10]),
        "mrae": metrics.mrae(prediction, truth[10:-10, 10:-10]),
    }


def main() -> None:
    options = parser(__doc__)
    options.add_argument("rows", nargs="*", default=ROWS)
    arguments = options.parse_args()
    cave = open_dataset("cave", arguments.cave)
    print_header("model", *CONDITIONS)
    for row in arguments.rows:
        models = [tfspectral.load_model(arguments.work / f"{row}-fold{fold}-seed0") for fold in (0, 1)]
        pairs = [
            (model, scene) for fold, model in enumerate(models) for scene in split_dataset(cave, "can2018", fold).test
        ]
        print_row(row, *(score_cell(scores(*pair, *condition) for pair in pairs) for condition in CONDITIONS.values()))


if __name__ == "__main__":
    main()
