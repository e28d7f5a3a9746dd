"""Starts a CNN from a linear regression on whitened colours, which saves it most of its training."""

import keras
import numpy as np

from tfspectral.camera import Camera
from tfspectral.data.patches import Batch
from tfspectral.models.regression import least_squares
from tfspectral.models.spectral_model import SpectralModel
from tfspectral.training.stages import Stage

INPUT_LEVEL = 0.3
_BATCHES = 8
_SMOOTHNESS_NM = 80


def warm_start(model: SpectralModel, stage: Stage, seed: int) -> None:
    """Without spectra, the regression is to the smoothest spectrum of each colour."""
    source = stage.sources.get("labelled") or stage.sources["pictures"]
    batches = [source.batch(seed, 2**31, number) for number in range(_BATCHES)]
    camera = model.camera.scaled(model.scale)
    linear = np.concatenate([_pixels(camera.decode(batch.picture), batch) for batch in batches])
    if "labelled" in stage.sources:
        spectra = np.concatenate([_pixels(batch.spectra, batch) for batch in batches])
    else:
        spectra = linear @ smoothest_inverse(camera)
    variances, directions = np.linalg.eigh(linear.T.astype(np.float64) @ linear / max(len(linear), 1))
    spread = np.sqrt(variances + 1e-3 * variances.max() + 1e-12)
    model.whitening = (INPUT_LEVEL * (directions / spread) @ directions.T).astype(np.float32)

    network = model.network
    if network.name == "efficient":
        last, features = network.get_layer("conv9"), linear @ model.whitening
        network.get_layer("conv8").kernel.assign(np.zeros(network.get_layer("conv8").kernel.shape))
    else:
        last = network.get_layer("last")
        trunk = keras.Model(network.input, last.input)
        features = np.concatenate([_pixels(np.asarray(trunk(model.network_input(b.picture))), b) for b in batches])
    kernel = np.zeros(last.kernel.shape, np.float32)
    kernel[len(kernel) // 2, len(kernel) // 2] = least_squares(
        [(features, spectra)], ridge=1e-2 if network.name != "efficient" else 0
    )
    last.set_weights([kernel, np.zeros(last.bias.shape)])


def smoothest_inverse(camera: Camera) -> np.ndarray:
    """Channels × bands: the likeliest spectrum of a colour, if nearby bands are correlated."""
    prior = 1 + np.exp(-0.5 * ((camera.wavelengths[:, None] - camera.wavelengths) / _SMOOTHNESS_NM) ** 2)
    return np.linalg.pinv(camera.matrix.T @ prior @ camera.matrix) @ camera.matrix.T @ prior


def _pixels(values: np.ndarray, batch: Batch) -> np.ndarray:
    margin = (values.shape[1] - batch.mask.shape[1]) // 2
    return values[:, margin : values.shape[1] - margin, margin : values.shape[2] - margin][batch.mask > 0]
