"""Spectra from outside the data set, which a supervised run may ask for: teachers' predictions, and a prior."""

from collections.abc import Callable

import numpy as np

from tfspectral.camera import Camera
from tfspectral.colorimetry import measured_reflectances
from tfspectral.data.scenes import Scene
from tfspectral.errors import InputError
from tfspectral.inference.local import local_predictor
from tfspectral.models.spectral_model import SpectralModel

_POOL_PIXELS = 2**16


def mean_of(teachers: list[SpectralModel], camera: Camera) -> Callable[[np.ndarray], np.ndarray]:
    for teacher in teachers:
        if teacher.geometry.radius != 0 or teacher.camera.to_config() != camera.to_config():
            raise InputError(
                f"--teacher: {teacher.identity} must be a per-pixel model with this run's camera and bands"
            )
    runs = [local_predictor(teacher).run for teacher in teachers]
    return lambda pictures: np.mean([run(pictures) for run in runs], axis=0)


def reflectance_pool(camera: Camera, seed: int) -> Scene:
    """One column of measured reflectances, each shaded at random."""
    rng = np.random.default_rng(seed)
    shaded = rng.choice(measured_reflectances(camera.wavelengths), (_POOL_PIXELS, 1)) * rng.uniform(
        0.1, 0.8, (_POOL_PIXELS, 1, 1)
    )
    return Scene("prior", camera.capture(shaded), shaded.astype(np.float32))
