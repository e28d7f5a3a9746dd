import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from tests.support import camera, painted, randomised, wrapped
from tfspectral import InputError
from tfspectral.models.compact import compact
from tfspectral.models.efficient import efficient_cnn
from tfspectral.models.geometry import Geometry, measure_geometry
from tfspectral.models.hscnn_r import hscnn_r
from tfspectral.models.projection import Projection

keras.utils.set_random_seed(0)  # The networks start from random weights.
COMPACT = {name: wrapped(randomised(compact(camera(name)), spread=0.1), name) for name in ("srgb", "cie1964")}


def test_sizes_are_the_papers():
    assert efficient_cnn(31).count_params() == 159_307
    assert efficient_cnn(31, final_prelu=True).count_params() == 159_338
    assert hscnn_r(31).count_params() == 1_238_303
    assert efficient_cnn(31)(np.zeros((1, 36, 36, 3))).shape == (1, 20, 20, 31)
    assert measure_geometry(efficient_cnn(31), 3, 31).receptive_field == 17
    assert measure_geometry(hscnn_r(31, width=4), 3, 31).receptive_field == 71


def test_the_efficient_cnn_is_wired_as_published(rng):
    network, picture = randomised(efficient_cnn(5, 4, width=8), spread=0.2), rng.random((20, 21, 4))

    def conv(number, x):
        kernel, bias = network.get_layer(f"conv{number}").get_weights()
        return (
            np.einsum("hwcij,ijcf->hwf", np.lib.stride_tricks.sliding_window_view(x, kernel.shape[:2], (0, 1)), kernel)
            + bias
        )

    def act(number, x):
        return np.where(x > 0, x, x * network.get_layer(f"prelu{number}").get_weights()[0])

    def crop(x, margin):
        return x[margin:-margin, margin:-margin]

    one = act(1, conv(1, picture))
    two = act(2, conv(2, one))
    four = act(4, conv(4, act(3, conv(3, two))) + crop(two, 2))
    six = act(6, conv(6, act(5, conv(5, four))) + crop(four, 2) + crop(two, 4))
    expected = conv(8, act(7, conv(7, six) + crop(one, 4))) + crop(conv(9, picture), 5)
    np.testing.assert_allclose(network(picture[None])[0], expected, rtol=1e-3, atol=1e-3)


def test_hscnn_r_starts_within_the_unit_range():
    cube = np.asarray(hscnn_r(31)(camera().capture(painted(0))[None]))
    assert cube.min() > 0 and cube.max() < 1


@pytest.mark.parametrize("build", [efficient_cnn, hscnn_r])
def test_a_network_is_an_ordinary_keras_model_of_any_shape(build, tmp_path, rng):
    network, picture = randomised(build(7, 5, width=8, blocks=3)), rng.random((2, 24, 25, 5))
    network.save(tmp_path / "n.keras")
    assert network(picture).shape[-1] == 7
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "n.keras")(picture), network(picture))


def test_compact_maps_back_to_every_unclipped_srgb_colour():
    levels = np.array([1, 2, 5, 17, 60, 128, 200, 254])
    picture = (np.stack(np.meshgrid(levels, levels, levels), -1).reshape(1, 8, 64, 3) / 255).astype(np.float32)
    spectra = np.asarray(COMPACT["srgb"](picture))
    assert spectra.min() >= 0
    np.testing.assert_allclose(camera()(spectra), picture, atol=0.05 / 255)


def test_compact_treats_a_clipped_channel_as_a_bound():
    picture = np.array([[[[1, 1, 1], [1, 0.5, 0], [0, 0, 0], [0, 0, 1], [0, 1, 0]]]], np.float32)
    spectra = np.asarray(COMPACT["srgb"](picture))
    assert spectra.min() >= 0
    np.testing.assert_allclose(camera().capture(spectra), picture, atol=0.5 / 255 + 1e-6)


@given(st.integers(0, 10**6), st.integers(2, 31), st.floats(-3, 1))
def test_compact_maps_back_to_the_colour_of_any_non_negative_spectrum(seed, lines, log_level):
    rng = np.random.default_rng(seed)
    spectra = rng.random((1, 1, 64, 31)) * (rng.random((1, 1, 64, 31)).argsort(-1) < lines) * 10**log_level
    picture = camera("cie1964").capture(spectra)
    recovered = np.asarray(COMPACT["cie1964"](picture))
    assert recovered.min() >= 0
    np.testing.assert_allclose(camera("cie1964")(recovered), picture, atol=2e-3 * picture.max())


def test_compact_stays_bounded_on_colours_that_no_spectrum_gives(rng):
    spectra = np.asarray(COMPACT["cie1964"](rng.uniform(-0.1, 1, (1, 30, 30, 3)).astype(np.float32)))
    assert spectra.min() >= 0 and spectra.max() < 50


@pytest.mark.parametrize("back_end", [(), (keras.ops, "tensorflow")], ids=["numpy", "keras"])
def test_the_repair_is_the_nearest_non_negative_spectrum(back_end, rng):
    matrix, start = camera().matrix, rng.normal(0.2, 0.3, 31)
    colour = np.array([0.3, 0.2, 0.25])
    constraint = {"type": "eq", "fun": lambda s: s @ matrix - colour}
    expected = minimize(
        lambda s: np.sum((s - start) ** 2), np.abs(start), bounds=[(0, None)] * 31, constraints=constraint, tol=1e-12
    ).x
    np.testing.assert_allclose(
        Projection(camera(), *back_end)(np.float32(start[None]), np.float32(colour[None]))[0], expected, atol=1e-4
    )


def test_geometry_of_other_networks():
    layers, picture = keras.layers, keras.Input((None, None, 3))
    dilated = keras.Sequential(
        [layers.Conv2D(4, 3, dilation_rate=2), layers.BatchNormalization(), layers.Conv2D(31, 3, padding="same")]
    )
    attention = keras.Model(
        picture, layers.Conv2D(31, 1)(picture * layers.GlobalAveragePooling2D(keepdims=True)(picture))
    )
    u_net = keras.Model(
        picture, layers.Conv2D(31, 1)(picture + layers.UpSampling2D(4)(layers.AveragePooling2D(4)(picture)))
    )
    assert measure_geometry(dilated, 3, 31) == Geometry(margin=2, multiple=1, radius=3)
    assert measure_geometry(keras.Sequential([layers.Cropping2D(8), layers.Dense(31)]), 3, 31) == Geometry(8, 1, 8)
    assert measure_geometry(attention, 3, 31) == Geometry(0, 1, None)
    assert measure_geometry(u_net, 3, 31) == Geometry(0, 4, None)
    assert wrapped(u_net)(np.zeros((1, 5, 7, 3))).shape == (1, 5, 7, 31)
    with pytest.raises(InputError, match="to 16 bands"):
        measure_geometry(attention, 3, 16)
