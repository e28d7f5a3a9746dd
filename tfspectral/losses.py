"""Losses over batch × height × width × bands, in `keras.ops`. Each gives one value for each patch.

`mask` is batch × height × width, and 1 where a pixel counts. Spectra are on the 0–1 scale.
"""

from typing import Any

from keras import ops

from tfspectral.camera import Camera

MRAE_FLOOR = 1e-3  # Real cubes hold exact zeros.


def _masked_mean(values: Any, mask: Any) -> Any:
    return ops.sum(ops.mean(values, axis=-1) * mask, axis=(1, 2)) / ops.maximum(ops.sum(mask, axis=(1, 2)), 1.0)


def mrae(prediction: Any, truth: Any, mask: Any) -> Any:
    """Mean of |error| / truth, with the denominator floored."""
    return _masked_mean(ops.abs(prediction - truth) / ops.maximum(truth, MRAE_FLOOR), mask)


def half_mse(prediction: Any, truth: Any, mask: Any) -> Any:
    """Can and Timofte's loss."""
    return 0.5 * _masked_mean(ops.square(prediction - truth), mask)


def rmse(prediction: Any, truth: Any, mask: Any) -> Any:
    return ops.sqrt(2 * half_mse(prediction, truth, mask) + 1e-10)


def rgb_reprojection(prediction: Any, picture: Any, mask: Any, camera: Camera) -> Any:
    """Mean absolute error between the picture and the prediction as the camera would see it.

    A clipped channel is a bound: any response beyond it is right. Elsewhere the response is left unclipped, so
    that one which is far out of range still has a gradient.
    """
    response = camera.respond(prediction, ops)
    if camera.exposed_per_picture:
        weight = mask[..., None] * ops.cast(picture < 1, "float32")
        sums = [
            ops.sum(ops.abs(x) * weight, axis=(1, 2, 3), keepdims=True) for x in (camera.decode(picture, ops), response)
        ]
        response = response * (sums[0] + 1e-6) / (sums[1] + 1e-6)
    error = camera.encode(response, ops) - picture
    if not camera.is_linear:
        error = ops.where(picture >= 1, ops.minimum(error, 0.0), ops.where(picture <= 0, ops.relu(error), error))
    return _masked_mean(ops.abs(error), mask)


def spectral_total_variation(prediction: Any, mask: Any) -> Any:
    """Mean absolute step between neighbouring bands."""
    size = (*ops.shape(prediction)[:-1], prediction.shape[-1] - 1)
    lower, upper = (ops.slice(prediction, (0, 0, 0, first), size) for first in (0, 1))  # Indexing has a slow gradient.
    return _masked_mean(ops.abs(upper - lower), mask)
