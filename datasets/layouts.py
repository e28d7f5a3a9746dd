"""ICVL's way of storing a cube, which the NTIRE 2018 files share."""

import numpy as np

ICVL_FULL_SCALE = 4095
ICVL_HEIGHT = 1392


def icvl_upright(values: np.ndarray) -> np.ndarray:
    """MATLAB's `rad` lies on its side: a quarter turn anticlockwise stands it up."""
    return np.rot90(values)
