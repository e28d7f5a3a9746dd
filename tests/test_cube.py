import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfspectral import Cube, InputError
from tfspectral.cube import resampling_matrix, wavelength_grid


def test_resampling_averages_over_each_band():
    fine = np.arange(390.5, 430)
    values = np.where(np.abs(fine - 402.5) < 0.1, 10.0, 0.0)
    np.testing.assert_allclose(Cube(values[None, None], fine).resampled([400, 410, 420]).values[0, 0], [1, 0, 0])


def test_resampling_keeps_its_own_grid_and_interpolates_a_coarser_one():
    cube = Cube(np.array([[[1, 5, 2]]]), [400, 420, 440])
    np.testing.assert_allclose(cube.resampled([400, 420, 440]).values[0, 0], [1, 5, 2])
    np.testing.assert_allclose(cube.resampled([410, 420, 430]).values[0, 0], [3, 5, 3.5])


@given(st.floats(0.3, 40), st.floats(1, 50))
def test_resampling_keeps_a_flat_spectrum_flat(source_step, target_step):
    matrix = resampling_matrix(np.arange(350, 800, source_step), np.arange(400, 700, target_step))
    assert matrix.min() >= 0
    np.testing.assert_allclose(matrix.sum(0), 1)


def test_a_disc_holds_the_pixels_within_its_radius():
    values = np.zeros((9, 12, 1))
    values[4, 8] = 29
    assert Cube(values, [500]).spectrum_at(5, 4, 3) == pytest.approx(1)
    with pytest.raises(InputError, match="outside"):
        Cube(values, [500]).spectrum_at(4, 9)


@pytest.mark.parametrize("text", ["400:700", "700:400:10", "400:700:0", "a:b:c", "400:700:0.0001"])
def test_a_bad_grid_is_refused(text):
    with pytest.raises(InputError, match="wavelengths"):
        wavelength_grid(text)


def test_values_must_match_their_wavelengths():
    with pytest.raises(InputError, match="not height × width × 2"):
        Cube(np.zeros((2, 2, 3)), [400, 500])
