"""The metrics as a script would write them."""

import numpy as np

from tfspectral import colorimetry

BANDS = np.arange(400.0, 701, 10)


def plain_scores(prediction, truth):
    error, to_xyz = prediction - truth, colorimetry.xyz_matrix(BANDS)
    cosines = (prediction * truth).sum(-1) / np.linalg.norm(prediction, axis=-1) / np.linalg.norm(truth, axis=-1)
    labs = (colorimetry.to_lab(values @ to_xyz, to_xyz.sum(0)) for values in (prediction, truth))
    relative = error[truth > 0] / truth[truth > 0]
    terms = (
        abs(error),
        error**2,
        abs(relative),
        relative**2,
        np.arccos(cosines.clip(-1, 1)),
        colorimetry.colour_science().delta_E(*labs),
    )
    return [term.mean() for term in terms]
