import numpy as np
import pytest

from tests.support import BANDS, painted
from tfspectral import metrics
from tfspectral.colorimetry import colour_science


def test_each_metric_against_values_worked_out_by_hand():
    truth, prediction = np.array([[0.5, 0.0], [0.2, 0.2], [0.0, 0.0]]), np.array([[0.5, 0.5], [0.1, 0.1], [0.1, 0.0]])
    rmse = ((0.25 + 0.01 + 0.01 + 0.01) / 6) ** 0.5
    expected = {
        "mae": 0.8 / 6,
        "rmse": rmse,
        "mrae": (0 + 0.5 + 0.5) / 3,
        "rrmse": (0.5 / 3) ** 0.5,
        "rmse_over_mean": rmse / 0.15,
        "psnr": -20 * np.log10(rmse),
        "sam": (45 + 0) / 2,
    }
    scores = metrics.score(prediction, truth, np.array([500.0, 600.0]))
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-5)


def test_delta_e_between_two_greys():
    lightness = [116 * level ** (1 / 3) - 16 for level in (0.2, 0.3)]
    expected = colour_science().delta_E([lightness[0], 0, 0], [lightness[1], 0, 0], method="CIE 2000")
    assert metrics.score(np.full((1, 31), 0.2), np.full((1, 31), 0.3), BANDS)["delta_e"] == pytest.approx(expected)


def test_scoring_in_blocks_equals_scoring_at_once():
    truth, prediction = painted(0, 128), painted(1, 128)
    scores = metrics.score(prediction, truth, BANDS)
    assert scores["mrae"] == pytest.approx(np.mean(np.abs(prediction - truth) / truth), rel=1e-5)
    assert scores["rmse"] == pytest.approx(np.sqrt(np.mean((prediction - truth) ** 2)), rel=1e-5)
