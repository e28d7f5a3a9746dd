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


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_scoring_in_blocks_equals_scoring_at_once(dtype):
    truth, prediction = (painted(seed, 200).astype(dtype) for seed in (0, 1))
    scores = metrics.score(prediction, truth, BANDS)
    truth, prediction = truth.astype(float), prediction.astype(float)
    assert scores["mrae"] == pytest.approx(np.mean(np.abs(prediction - truth) / truth), rel=1e-5)
    assert scores["rmse"] == pytest.approx(np.sqrt(np.mean((prediction - truth) ** 2)), rel=1e-5)


@pytest.mark.parametrize("degrees", [0, 0.001, 1, 90, 179])
def test_a_small_angle_keeps_its_digits_in_float32(degrees):
    def at(angle, length):
        return np.float32([[length * np.cos(np.radians(angle)), length * np.sin(np.radians(angle))]])

    scores = metrics.score(at(30 + degrees, 0.9), at(30, 0.01), np.array([500.0, 600.0]))
    assert scores["sam"] == pytest.approx(degrees, abs=2e-5)


def test_ergas_and_the_details_by_hand():
    truth, prediction = np.array([[0.2, 0.001], [0.6, 0.799]]), np.array([[0.3, 0.021], [0.5, 0.779]])
    measures = metrics.measure(prediction, truth, np.array([500.0, 600.0]))
    assert measures.scores["ergas"] == pytest.approx(100 * np.sqrt(((0.1 / 0.4) ** 2 + (0.02 / 0.4) ** 2) / 2))
    assert measures.rmse_by_band == pytest.approx([0.1, 0.02])
    assert measures.mrae_near_zero == pytest.approx(20 / 4)
    assert np.isnan(measures.scores["ssim"])


def test_ssim_equals_tensorflows_and_skips_windows_that_touch_the_mask(rng, monkeypatch):
    import tensorflow as tf

    monkeypatch.setattr(metrics, "_SSIM_ROWS", 7)
    truth = painted(0)
    prediction = np.clip(truth + rng.normal(0, 0.03, truth.shape), 0, 1).astype(np.float32)
    assert metrics.ssim(prediction, truth) == pytest.approx(float(tf.image.ssim(prediction, truth, 1)), abs=1e-4)
    expected = float(tf.image.ssim(prediction[:, 4:], truth[:, 4:], 1))
    prediction[:, :4] = 1
    valid = np.tile(np.arange(40) >= 4, (40, 1))
    assert metrics.score(prediction, truth, BANDS, valid)["ssim"] == pytest.approx(expected, abs=1e-4)
