from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from tests.support import camera, painted
from tfspectral import losses

ONE_PIXEL = np.array([[[1, 0]]], np.float32)


def test_spectral_losses_by_hand_ignore_masked_pixels_and_survive_zeros():
    truth = np.array([[[[0.5, 0.0], [9, 9]]]], np.float32)
    prediction = np.array([[[[0.25, 0.001], [0, 5]]]], np.float32)
    assert float(losses.mrae(prediction, truth, ONE_PIXEL)[0]) == pytest.approx((0.5 + 0.001 / losses.MRAE_FLOOR) / 2)
    assert float(losses.half_mse(prediction, truth, ONE_PIXEL)[0]) == pytest.approx((0.0625 + 1e-6) / 4)
    assert float(losses.spectral_total_variation(prediction, ONE_PIXEL)[0]) == pytest.approx(0.249)


def test_rgb_loss_is_the_mean_error_after_the_camera():
    cube, other, mask = painted(0)[None], painted(1)[None] * 0.5 + 0.1, np.ones((1, 40, 40), np.float32)
    picture = camera()(cube * 0.5 + 0.1)
    assert float(losses.rgb_reprojection(other, picture, mask, camera())[0]) == pytest.approx(
        np.abs(camera()(other) - picture).mean(), rel=1e-4
    )


def test_a_clipped_channel_is_a_bound_and_a_far_response_still_has_a_gradient():
    bright, mask = tf.fill((1, 1, 1, 31), 3.0), np.ones((1, 1, 1), np.float32)
    assert float(losses.rgb_reprojection(bright, np.ones((1, 1, 1, 3), np.float32), mask, camera())[0]) == 0
    with tf.GradientTape() as tape:
        tape.watch(bright)
        loss = losses.rgb_reprojection(bright, np.full((1, 1, 1, 3), 0.5, np.float32), mask, camera())
    assert tape.gradient(loss, bright).numpy().sum() > 0


def test_a_gain_for_each_picture_is_free():
    cube, mask = painted(0)[None] * 0.5 + 0.05, np.ones((1, 40, 40), np.float32)
    exposed = replace(camera(), exposed_per_picture=True)
    assert float(losses.rgb_reprojection(0.4 * cube, camera()(cube), mask, exposed)[0]) < 1e-5
    assert float(losses.rgb_reprojection(0.4 * cube, camera()(cube), mask, camera())[0]) > 0.1
