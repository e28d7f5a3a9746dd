import base64
import json
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.support import ROOT, camera, painted, photo, randomised, wrapped
from tfspectral import InputError, load_model, metrics, reconstruct
from tfspectral.inference.without_keras import numpy_predictor
from tfspectral.models.archive import SHIPPED_MODEL
from tfspectral.models.compact import compact
from tfspectral.models.spectral_model import SpectralModel
from tfspectral.models.storage import save_model

FIXTURES = ROOT / "tests" / "fixtures"


def edited(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name == "config.json":
                change((description := json.loads(content))["config"])
                content = json.dumps(description)
            new.writestr(name, content)
    return target


@pytest.mark.parametrize("name", ["efficient", "compact"])
def test_format_version_1_still_opens(name):
    model, expected = load_model(FIXTURES / f"format-1-{name}.keras"), np.load(FIXTURES / "format-1-expected.npz")
    np.testing.assert_allclose(reconstruct(expected["picture"], model).values, expected[name], atol=1e-5)
    assert (model.camera.name, model.units, model.record["settings"]["model"]) == ("srgb", "relative", name)


@pytest.mark.parametrize(("name", "scale"), [("srgb", 1), ("cie1964", 100)])
def test_a_saved_compact_model_gives_in_numpy_what_it_gives_in_keras(name, scale, tmp_path, rng):
    keras.utils.set_random_seed(0)
    network = randomised(compact(camera(name), width=8, blocks=12), spread=0.1)
    model = SpectralModel(network, camera(name).scaled(1 / scale), "%", scale, record={"note": 1})
    save_model(model, tmp_path / "m.keras")
    picture = rng.uniform(-0.05, 1.05, (70, 80, 3)).clip(0, 1).astype(np.float32)
    predictor = numpy_predictor(tmp_path / "m.keras")
    assert (predictor.identity, predictor.units, predictor.record) == (model.identity, "%", {"note": 1})
    np.testing.assert_allclose(predictor.run(picture[None]), model(picture[None]), atol=1e-4 * scale, rtol=1e-3)


def test_format_version_1_opens_without_keras():
    expected = np.load(FIXTURES / "format-1-expected.npz")
    cube = reconstruct(expected["picture"], FIXTURES / "format-1-compact.keras")
    np.testing.assert_allclose(cube.values, expected["compact"], atol=1e-5)


def test_weights_of_another_size_are_refused(tmp_path):
    def widen(config):
        config["network"]["config"]["layers"][1]["config"]["width"] = 33

    with pytest.raises(InputError, match="wide.keras.*damaged"):
        reconstruct(photo(), edited(SHIPPED_MODEL, tmp_path / "wide.keras", widen))


def test_a_newer_or_damaged_model_gets_a_clear_message(tmp_path):
    with pytest.raises(InputError, match="format version is 2.*upgrade"):
        load_model(edited(SHIPPED_MODEL, tmp_path / "new.keras", lambda config: config.update(format_version=2)))
    content = SHIPPED_MODEL.read_bytes()
    for damaged in (content[:-500], content[:-9000] + bytes(64) + content[-8936:]):
        (tmp_path / "bad.keras").write_bytes(damaged)
        with pytest.raises(InputError, match="bad.keras.*damaged"):
            load_model(tmp_path / "bad.keras")


def test_a_lambda_is_saved_as_arithmetic_and_a_graph_that_writes_files_is_refused(tmp_path):
    network = keras.Sequential(
        [keras.Input((None, None, 3)), keras.layers.Conv2D(31, 1), keras.layers.Lambda(lambda x: x * x)]
    )
    save_model(wrapped(network), tmp_path / "m.keras")
    picture = camera().capture(painted(0))[None]
    np.testing.assert_allclose(load_model(tmp_path / "m.keras")(picture), network(picture), atol=1e-6)

    graph = (
        tf.function(lambda: tf.io.write_file(str(tmp_path / "written"), "x") and 0)
        .get_concrete_function()
        .graph.as_graph_def()
    )
    encoded = base64.b64encode(graph.SerializeToString()).decode()
    with pytest.raises(InputError, match="WriteFile"):
        load_model(
            edited(
                tmp_path / "m.keras",
                tmp_path / "bad.keras",
                lambda config: config["network"]["config"].update(graph=encoded),
            )
        )
    assert not (tmp_path / "written").exists()


def test_the_shipped_model_is_small_and_recovers_spectra():
    assert SHIPPED_MODEL.stat().st_size < 2e6
    assert "/" not in json.dumps({key: value for key, value in load_model().record.items() if key != "trained_on"})
    cube = reconstruct(photo(3))
    np.testing.assert_allclose(camera()(cube.values), photo(3) / 255, atol=0.51 / 255)
    assert metrics.mrae(cube.values, painted(3)) < 0.2
