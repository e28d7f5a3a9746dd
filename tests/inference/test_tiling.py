from dataclasses import replace

import keras
import numpy as np
import pytest

from tests.support import camera, painted, photo, randomised, wrapped
from tfspectral import InputError, reconstruct
from tfspectral.inference.colours import ByColour
from tfspectral.inference.exposure import CorrectedPicture
from tfspectral.inference.local import local_predictor
from tfspectral.inference.tiling import Prediction
from tfspectral.models.compact import compact
from tfspectral.models.efficient import efficient_cnn
from tfspectral.models.hscnn_r import hscnn_r


def variant_of_the_efficient_cnn():
    def changed(layer):
        return type(layer).from_config(layer.get_config() | ({"activation": "tanh"} if layer.name == "conv3" else {}))

    return keras.models.clone_model(efficient_cnn(31, width=8), clone_function=changed)


def efficient_cnn_with_a_bare_operation():
    network = efficient_cnn(31, width=8)
    return keras.Model(network.input, network.output * 2, name="efficient")


NETWORKS = {
    "a variant with a bare operation": efficient_cnn_with_a_bare_operation,
    "a variant that keeps the name": variant_of_the_efficient_cnn,
    "a borrowed name": lambda: keras.Sequential([keras.Input((None, None, 3)), keras.layers.Dense(31)], name="lookup"),
    "efficient": lambda: efficient_cnn(31, final_prelu=True),
    "efficient, three blocks": lambda: efficient_cnn(31, width=8, blocks=3),
    "hscnn_r": lambda: hscnn_r(31, width=8, blocks=2),
    "compact": lambda: compact(camera()),
    "partly padded": lambda: keras.Sequential(
        [keras.Input((None, None, 3)), keras.layers.Conv2D(4, 3), keras.layers.Conv2D(31, 4, padding="same")]
    ),
}


@pytest.fixture(scope="module", params=NETWORKS)
def model(request):
    keras.utils.set_random_seed(0)
    return wrapped(randomised(NETWORKS[request.param](), spread=0.01))


def eight_way_mean(model, picture):
    views = [(turns, flip) for turns in range(4) for flip in (1, -1)]
    return np.mean(
        [np.rot90(model(np.rot90(picture[::flip], turns)[None])[0], -turns)[::flip] for turns, flip in views], axis=0
    )


@pytest.mark.parametrize("size", [(1, 1), (2, 37), (45, 33)])
def test_tiles_equal_the_whole_picture_with_and_without_the_ensemble(model, size):
    picture = camera().capture(painted(0, 48))[: size[0], : size[1]]
    predictor = replace(local_predictor(model), tile=13)
    np.testing.assert_allclose(Prediction(picture, predictor)[:, :], model(picture[None])[0], atol=1e-5, rtol=0)
    np.testing.assert_allclose(
        Prediction(picture, predictor, True)[:, :], eight_way_mean(model, picture), atol=1e-5, rtol=0
    )


def test_several_devices_give_one_result(model):
    spread = replace(local_predictor(model, ["/cpu:0", "/cpu:1"]), tile=16)
    np.testing.assert_allclose(
        Prediction(photo(), spread)[5:30, 3:], model(photo()[None] / 255)[0, 5:30, 3:], atol=1e-5
    )


def test_prediction_follows_a_change_of_weights(model):
    reconstruct(photo(size=30), model)
    randomised(model.network, seed=1, spread=0.005)
    np.testing.assert_allclose(
        reconstruct(photo(size=30), model).values, model(photo(size=30)[None] / 255)[0], atol=1e-5
    )


def test_a_network_that_sees_the_whole_picture_is_never_tiled():
    picture = keras.Input((None, None, 3))
    model = wrapped(
        keras.Model(
            picture, keras.layers.Dense(31)(picture - keras.layers.GlobalAveragePooling2D(keepdims=True)(picture))
        )
    )
    predictor = replace(local_predictor(model), tile=8)
    np.testing.assert_allclose(Prediction(photo(), predictor)[:9, :], model(photo()[None] / 255)[0, :9], atol=1e-5)
    with pytest.raises(InputError, match="cannot be tiled"):
        Prediction(photo(), replace(predictor, max_pixels=100))


@pytest.mark.parametrize(
    ("side", "depth", "calls"),
    [(90, 3, [27, 27]), (1030, 3, [27]), (1030, 2**26, [27, 27])],
    ids=["small", "large", "deep"],
)
@pytest.mark.parametrize("corrected", [False, True])
def test_each_colour_is_computed_once(side, depth, calls, corrected, rng):
    picture, counts = rng.choice(np.array([0, 7, 255], np.uint8), (side, side, 4))[::-1, :, :3], []
    raster = CorrectedPicture(picture, camera(), np.float32([0.5, 1, 2]), None) if corrected else picture
    doubled = ByColour(raster, lambda colours: counts.append(len(colours)) or [colours * 2.0], depth)
    for region in (np.s_[5:, :], np.s_[:, 3:-9]):
        np.testing.assert_array_equal(doubled[region][0], raster[region] * 2.0)
    assert counts == calls
