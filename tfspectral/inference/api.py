"""`tfspectral.reconstruct`, and the preparation of a photo that every way of predicting shares."""

import logging
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tfspectral import runtime
from tfspectral.cube import Cube
from tfspectral.errors import InputError, naming
from tfspectral.inference.exposure import FlatField, Lighting, Reference, corrected, read_flat_field
from tfspectral.inference.fast_compact import saved_compact
from tfspectral.inference.predictor import Predictor, require_suitable
from tfspectral.inference.tiling import Prediction
from tfspectral.io.photos import Photo, declared, photo_from_array, read_photo
from tfspectral.io.spots import WhiteRegion
from tfspectral.models.archive import SHIPPED_MODEL

logger = logging.getLogger(__name__)


def predictor_for(model: Any = None) -> Predictor:
    """`model` is a model, its path, or None for the one that ships."""
    if model is None:
        return _shipped_predictor()
    if isinstance(model, str | PathLike) and (predictor := saved_compact(Path(model))):
        return predictor
    runtime.load_tensorflow()
    from tfspectral.inference.local import local_predictor
    from tfspectral.models.storage import as_model

    return local_predictor(as_model(model))


@cache
def _shipped_predictor() -> Predictor:
    return predictor_for(SHIPPED_MODEL)


@dataclass
class Reconstruction:
    """One photo and its spectra, which are computed when read."""

    photo: Photo
    spectra: Prediction

    @classmethod
    def of(
        cls,
        photo: Photo,
        predictor: Predictor,
        ensemble: bool = False,
        white: WhiteRegion | None = None,
        flat: FlatField | None = None,
    ) -> "Reconstruction":
        require_suitable(photo, predictor.camera)
        return cls(photo, Prediction(_corrected(photo, predictor, white, flat), predictor, ensemble))


def _corrected(photo: Photo, predictor: Predictor, white: WhiteRegion | None, flat: FlatField | None) -> Any:
    camera = predictor.camera
    reference = Reference(**predictor.record.get("reference", {}))
    if white is None and reference.white and not (reference.exposure and photo.exposure):
        logger.warning(
            "The model was fitted with white regions. Without --white, a photo is taken to be lit like its typical one."
        )
    if reference.flat and not flat:
        logger.warning("The model was fitted with a flat field. Without --flat, vignetting stays in the spectra.")
    if white and not reference.white:
        if "reference" in predictor.record or "reflectance" not in predictor.units:
            raise InputError("--white: the model does not know what white looks like: fit it with --white too")
        reference.white = camera.respond(np.ones(len(camera.wavelengths))).tolist()
    return corrected(photo, camera, reference, Lighting.of(photo, white, flat), flat)


def reconstruct(
    picture: str | Path | np.ndarray,
    model: Any = None,
    *,
    ensemble: bool = False,
    encoding: str | None = None,
    white: tuple[float, ...] | None = None,
    flat: str | Path | None = None,
) -> Cube:
    """The spectrum at every pixel, never negative and in the model's units. Transparent pixels are masked.

    Args:
        picture: a file, or height × width × channels in the model's own encoding (floats, uint8 or uint16).
        model: a model, a run folder or a `.keras` file. By default, the one that ships.
        ensemble: average over the eight flips and turns.
        encoding: "srgb" or "linear", for a file that does not say.
        white: (x, y, radius) of a white region, with its reflectance as a fourth number if it is grey.
        flat: a photo of an evenly lit blank surface.
    """
    is_file = isinstance(picture, str | Path)
    photo = (
        read_photo(Path(str(picture)), encoding)
        if is_file
        else declared(photo_from_array(np.asarray(picture)), encoding)
    )
    predictor = predictor_for(model)
    flat_field = read_flat_field(flat, encoding)
    with naming(picture if is_file else "the picture"):
        spectra = Reconstruction.of(
            photo, predictor, ensemble, WhiteRegion.of(white) if white else None, flat_field
        ).spectra
    values = np.require(spectra[:, :], requirements="W")
    return Cube(values, predictor.camera.wavelengths, photo.opaque, predictor.units, predictor.identity)
