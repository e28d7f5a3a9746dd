import numpy as np
import pytest

from tests.support import BANDS, camera, painted
from tfspectral import metrics
from tfspectral.data.scenes import Scene
from tfspectral.models.regression import LookupTable
from tfspectral.training.labels import guessed_labels, smooth_labels


@pytest.mark.parametrize("name", ["srgb", "cie1964"])
def test_smooth_labels_keep_their_colour_and_beat_the_nearest_spectrum(name):
    spectra = 0.8 * painted(0).reshape(-1, 31)
    pixels, known = camera(name).capture(spectra), np.s_[::23]
    labels = smooth_labels(camera(name), pixels[known], spectra[known], pixels)
    assert labels.min() >= 0 and np.abs(camera(name)(labels) - pixels).mean() < 1 / 255
    assert metrics.mrae(labels, spectra) < 0.8 * metrics.mrae(
        LookupTable(pixels[known], spectra[known])(pixels), spectra
    )


def test_black_gets_no_light():
    spectra = np.vstack([painted(0)[0], np.zeros((1, 31), np.float32)])
    labels = smooth_labels(camera(), camera().capture(spectra), spectra, np.zeros((1, 3), np.float32))
    assert labels.max() < 1e-3


@pytest.mark.parametrize("scale", [1, 100])
def test_guessed_labels_reach_colours_that_the_labelled_scene_lacks(scale):
    def edge(middle):
        return (0.1 + 0.6 / (1 + np.exp((middle - BANDS) / 12))).astype(np.float32)

    seeing, shades = camera().scaled(1 / scale), scale * np.linspace(0.5, 1, 64, dtype=np.float32)[:, None, None]
    known, truth = shades * edge(560), np.vstack(shades * [edge(middle) for middle in range(530, 591, 5)])
    pixels = seeing.capture(truth)
    labels = guessed_labels(seeing, scale, [Scene("one", seeing.capture(known), known)], 0, pixels)
    unchanged = smooth_labels(seeing, seeing.capture(known[:, 0]), known[:, 0], pixels)
    assert np.abs(seeing(labels) - pixels).mean() < 1 / 255
    assert metrics.mrae(labels, truth) < 0.7 * metrics.mrae(unchanged, truth)
