"""Writes a model as the next version under a TensorFlow Serving base path."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from tfspectral.errors import InputError, summary
from tfspectral.io.atomic import staging_folder
from tfspectral.models.spectral_model import SpectralModel
from tfspectral.models.storage import as_model, portable
from tfspectral.serving.signatures import Signatures

MAX_PIXELS = 2**22
_MESSAGE_BYTES = 2**31 - 2**20  # What one protocol buffer can hold.
_WARM_UP_SIDE = 32


def export(
    model: SpectralModel | str | Path | None, out: str | Path, ensemble: bool = False, max_pixels: int | None = None
) -> Path:
    """Returns the new version's folder, which appears whole. `max_pixels` is the largest picture that it will take."""
    model, base = portable(as_model(model)), Path(out)
    most = _MESSAGE_BYTES // (4 * len(model.wavelengths))
    max_pixels = min(MAX_PIXELS, most) if max_pixels is None else max_pixels
    if not 1 <= max_pixels <= most:
        raise InputError(
            f"--max-pixels {max_pixels}: it must be from 1 to {most}, or the cube would not fit in a message"
        )
    signatures = Signatures(model, ensemble, max_pixels).all()
    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    with staging_folder(base) as staging:
        version = staging / "version"
        try:
            tf.saved_model.save(module, str(version), signatures)
            _write_warm_up(version, signatures, model.camera.channels, min(_WARM_UP_SIDE, int(max_pixels**0.5)))
        except (tf.errors.ResourceExhaustedError, tf.errors.PermissionDeniedError, tf.errors.UnknownError) as error:
            raise InputError(f"cannot write in {base}: {summary(Exception(error.message))}") from error
        number = 1 + max((int(entry.name) for entry in base.iterdir() if entry.name.isdecimal()), default=0)
        return version.rename(base / str(number))


def _write_warm_up(version: Path, signatures: dict[str, Any], channels: int, side: int) -> None:
    """One request for each signature, which the server runs before it takes traffic."""
    picture = np.random.default_rng(0).random((side, side, channels), np.float32)
    pixels = signatures["serving_default"].inputs[0].dtype
    inputs = {
        "picture": tf.image.convert_image_dtype(picture[None], pixels).numpy(),
        "picture_bytes": [picture.tobytes()],
        "size": np.array([[side, side]], np.int32),
        "request": np.zeros(1, np.int32),
        "image_bytes": [tf.io.encode_png(tf.image.convert_image_dtype(picture[..., :3], tf.uint16)).numpy()],
        "points": np.zeros((1, 1, 2), np.int32),
    }
    (version / "assets.extra").mkdir()
    with tf.io.TFRecordWriter(str(version / "assets.extra" / "tf_serving_warmup_requests")) as writer:
        for name, signature in signatures.items():
            log = prediction_log_pb2.PredictionLog()
            log.predict_log.request.model_spec.signature_name = name
            for spec in tf.nest.flatten(signature.structured_input_signature):
                log.predict_log.request.inputs[spec.name].CopyFrom(tf.make_tensor_proto(inputs[spec.name]))
            writer.write(log.SerializeToString())
