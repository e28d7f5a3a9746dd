"""Observers, illuminants and measured reflectances from colour-science, sampled at any wavelengths."""

import warnings
from functools import cache
from typing import Any

import numpy as np

from tfspectral.errors import InputError

CIE_1931 = "CIE 1931 2 Degree Standard Observer"
CIE_1964 = "CIE 1964 10 Degree Standard Observer"


@cache
def colour_science() -> Any:
    """Imported on first use, because it takes most of a second and changes NumPy's print options."""
    with np.printoptions(), warnings.catch_warnings(action="ignore"):
        import colour
    return colour


def _sampled(distribution: Any, wavelengths: np.ndarray, outside: float | None = None) -> np.ndarray:
    columns = distribution.values.reshape(len(distribution.wavelengths), -1).T
    return np.stack([np.interp(wavelengths, distribution.wavelengths, c, outside, outside) for c in columns], -1)


def observer(name: str, wavelengths: np.ndarray) -> np.ndarray:
    """Bands × 3 colour-matching functions, zero outside the visible range."""
    return _sampled(colour_science().MSDS_CMFS[name], wavelengths, outside=0)


def illuminants() -> dict[str, Any]:
    return {**colour_science().SDS_ILLUMINANTS, **colour_science().SDS_LIGHT_SOURCES}


def illuminant(name: str, wavelengths: np.ndarray) -> np.ndarray:
    matches = [light for known, light in illuminants().items() if known.casefold() == name.casefold()]
    if not matches:
        raise InputError(f"--illuminant {name}: choose one of {', '.join(illuminants())}")
    return _sampled(matches[0], wavelengths)[:, 0]


def band_widths(wavelengths: np.ndarray) -> np.ndarray:
    return np.gradient(wavelengths) if len(wavelengths) > 1 else np.ones(1)


def xyz_matrix(wavelengths: np.ndarray, observer_name: str = CIE_1931, light: str = "D65") -> np.ndarray:
    """Bands × 3 weights that give XYZ, with Y = 1 for a flat spectrum of 1. All zero if no band is visible."""
    weights = (
        observer(observer_name, wavelengths) * (illuminant(light, wavelengths) * band_widths(wavelengths))[:, None]
    )
    return weights / max(weights[:, 1].sum(), 1e-12)


def xyz_to_srgb_matrix() -> np.ndarray:
    return colour_science().RGB_COLOURSPACES["sRGB"].matrix_XYZ_to_RGB.T


def to_lab(xyz: np.ndarray, white: np.ndarray) -> np.ndarray:
    return colour_science().XYZ_to_Lab(xyz, white[:2] / white.sum())


def measured_reflectances(wavelengths: np.ndarray) -> np.ndarray:
    """Samples × bands: the 99 CIE 2017 samples, the 190 rawtoaces patches and the ColorChecker."""
    colour = colour_science()
    sets = [
        colour.quality.cfi2017.load_TCS_CIE2017(colour.SpectralShape(380, 780, 5)),
        colour.characterisation.read_training_data_rawtoaces_v1(),
        *colour.SDS_COLOURCHECKERS["BabelColor Average"].values(),
    ]
    return np.clip(np.concatenate([_sampled(samples, wavelengths).T for samples in sets]), 0.002, 1)
