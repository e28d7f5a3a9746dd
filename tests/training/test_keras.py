"""The library as a Keras user meets it."""

import logging
from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfspectral
from tests import support
from tests.support import BANDS, camera, painted, photo, small_dataset, small_run, train_quietly
from tfspectral import InputError, SpectralModel
from tfspectral.data.protocols import split_dataset
from tfspectral.losses import MRAE
from tfspectral.models.efficient import efficient_cnn
from tfspectral.training import api, distribution
from tfspectral.training.feeding import shares
from tfspectral.training.objects import KerasObjects
from tfspectral.training.run_folder import RunFolder, RunIdentity
from tfspectral.training.settings import Settings

SCENES = [{"cube": painted(seed), "wavelengths": BANDS} for seed in range(3)]
layers = keras.layers


def small(*middle):
    keras.utils.set_random_seed(0)
    return keras.Sequential([layers.Conv2D(4, 3, activation="relu"), *middle, layers.Conv2D(31, 1)])


def fitted(options, strategy=None):
    with (strategy or tf.distribute.get_strategy()).scope():
        model = SpectralModel(small(), camera())
        model.compile(keras.optimizers.SGD(0.002), MRAE(), metrics=["sam", "mse"])
    data = tfspectral.patches(SCENES, model, batch=4, patch=4, **options)
    history = model.fit(data, steps_per_epoch=10, validation_data=data, validation_steps=1, shuffle=False, verbose=0)
    return model, history.history


def test_fit_takes_the_same_steps_on_two_devices_and_its_model_saves(tmp_path):
    options = {"regime": "pixel_loss", "k": 20}
    (alone, logs), (mirrored, shared) = fitted(options), fitted(options, support.mirrored())
    for one, other in zip(alone.get_weights(), mirrored.get_weights()):
        np.testing.assert_allclose(one, other, atol=1e-5)
    for name in ("loss", "spectral_loss", "rgb_loss", "sam", "val_loss", "val_sam"):
        assert 0 < logs[name][0] == pytest.approx(shared[name][0], rel=1e-3)

    alone.save(tmp_path / "mine.keras")
    again = keras.models.load_model(tmp_path / "mine.keras")
    assert isinstance(again.loss, MRAE) and int(again.optimizer.iterations) == 10
    cube = tfspectral.reconstruct(photo(), tmp_path / "mine.keras").values
    np.testing.assert_allclose(cube, again(photo()[None] / 255)[0], atol=1e-5)


def test_fit_on_plain_arrays_trains_batch_normalisation_and_dropout():
    model = SpectralModel(small(layers.BatchNormalization(), layers.Dropout(0.5)), camera())
    model.compile("adam", "mae")
    cubes = painted(0, 12)[None]
    pictures = camera().capture(cubes)
    expected = np.abs(np.asarray(model.unclipped(pictures)) - cubes).mean()
    assert model.test_on_batch(pictures, cubes, return_dict=True)["loss"] == pytest.approx(expected, rel=1e-5)
    model.train_on_batch(pictures, cubes)
    assert np.any(model.network.layers[1].moving_mean.numpy())
    assert not np.array_equal(model(pictures, training=True), model(pictures, training=True))


def test_each_device_gets_its_own_patches(tmp_path):
    class Counter(keras.Layer):
        receptive_field = 1

        def call(self, picture, training=False):
            if training:
                seen.append(tf.distribute.get_replica_context().replica_id_in_sync_group)
                patches.assign_add(tf.shape(picture)[0])
            return picture

    strategy, seen = support.mirrored(), []
    with strategy.scope():
        patches = tf.Variable(
            0, synchronization=tf.VariableSynchronization.ON_READ, aggregation=tf.VariableAggregation.SUM
        )
        model = SpectralModel(keras.Sequential([Counter(), layers.Dense(31)]), camera())
        model.compile()
    model.fit(tfspectral.patches(SCENES, model, batch=8, augment=False), steps_per_epoch=2, shuffle=False, verbose=0)
    parts = strategy.experimental_local_results(patches)
    assert [int(part.numpy()) for part in parts] == [8, 8] and len({part.device for part in parts}) == 2


def test_a_program_can_end_while_batches_are_being_cut():
    program = """
import keras, numpy as np, tfspectral
camera = tfspectral.load_camera("srgb", range(400, 701, 10))
model = tfspectral.SpectralModel(keras.Sequential([keras.layers.Conv2D(31, 3)]), camera)
batches = iter(tfspectral.patches([{"cube": np.ones((40, 40, 31))}], model, batch=1024))
for _ in range(10):
    next(batches)
print("done")
"""
    assert support.python(program) == "done\n"


@pytest.mark.parametrize(("count", "replicas"), [(32, 1), (5, 2), (7, 4), (64, 3)])
def test_shares_are_whole_pairs_and_leave_no_replica_idle(count, replicas):
    parts = [range(count)[share] for share in shares(count, replicas)]
    assert [n for part in parts for n in part] == list(range(count))
    assert all(part and part.start % 2 == 0 for part in parts)


def test_train_uses_what_was_compiled_and_drives_callbacks(tmp_path):
    network, epochs = small(), []
    network.compile(keras.optimizers.SGD(0.0), lambda truth, guess: 0 * guess + 7, metrics=["mae"])
    network.build((None, None, None, 3))
    before = network.get_weights()
    note = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: epochs.append((epoch, logs)))
    model = tfspectral.train(network, dataset=small_dataset(), steps=3, batch=2, callbacks=[note], out=tmp_path)
    assert [epoch for epoch, _ in epochs] == [0, 1, 2] and "val_mae" in epochs[0][1]
    assert epochs[0][1]["loss"] == pytest.approx(7) == epochs[0][1]["val_loss"]
    np.testing.assert_array_equal(model.get_weights()[0], before[0])


def test_a_callback_can_set_the_rate_and_stop_the_run(tmp_path):
    stop = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda epoch, _: setattr(stop.model, "stop_training", epoch == 1)
    )
    objects = KerasObjects(callbacks=[keras.callbacks.LearningRateScheduler(lambda epoch: 0.125), stop])
    model, loop = train_quietly(tmp_path, "compact", objects=objects)
    assert float(model.optimizer.learning_rate) == 0.125 and loop.history[-1]["step"] == 2


def test_a_callback_sees_every_step_and_changes_no_weight(tmp_path, monkeypatch):
    monkeypatch.setattr("tfspectral.training.bursts.MOST_STEPS", 3)
    seen, options = [], {"steps": 200, "schedule": "polynomial"}
    note = keras.callbacks.LambdaCallback(on_train_batch_end=lambda step, logs: seen.append(float(logs["loss"])))
    watched, _ = train_quietly(tmp_path / "watched", "compact", objects=KerasObjects(callbacks=[note]), **options)
    in_bursts, loop = train_quietly(tmp_path / "alone", "compact", **options)
    support.assert_same_weights(watched, in_bursts)
    assert len(seen) == 200 and min(seen) > 0
    assert all(0 < row["input wait"] < 1 for row in loop.history if "spectral loss" in row)


def test_a_built_network_gets_the_recipe_of_its_name_and_ends_trained_on_any_devices(tmp_path):
    def trained(folder, strategy=None):
        run = small_run(strategy=strategy, width=None, blocks=None, steps=2, refit=False)
        keras.utils.set_random_seed(0)
        run.network = efficient_cnn(31, width=8, blocks=1)
        run.train(run.prepare(RunFolder(tmp_path / folder, RunIdentity(), False))[1])
        return run.network

    named = train_quietly(tmp_path / "named", steps=2, refit=False)[0].network
    for network in (trained("one"), trained("two", support.mirrored())):
        for one, other in zip(network.get_weights(), named.get_weights(), strict=True):
            np.testing.assert_allclose(one, other, atol=1e-5)


def compiled(**options):
    network = small()
    network.compile(**options)
    return network


@pytest.mark.parametrize(
    ("network", "options", "message"),
    [
        (None, {"stepz": 3}, "no option stepz: did you mean steps"),
        (None, {"steps": "3"}, "whole number"),
        (None, {"tv_weight": 0.5}, "--tv-weight"),
        (None, {"regime": "unsupervised", "loss": "mae"}, "--loss"),
        (None, {"regime": "unsupervised", "rgb_steps": 2}, "--rgb-steps"),
        (None, {"regime": "unsupervised", "loss": MRAE()}, "needs spectra"),
        (None, {"optimizer": "sgd", "learning_rate": 0.1}, "--learning-rate"),
        (None, {"schedule": "cosine", "callbacks": [keras.callbacks.ReduceLROnPlateau()]}, "only one of"),
        ("compact", {"degrade": "metamers"}, "--degrade metamers"),
        ("linear", {"steps": 5}, "--steps does not apply"),
        ("linear", {"optimizer": "sgd"}, "does not apply"),
        (small, {"width": 5}, "--width"),
        (lambda: compiled(loss="mae"), {"loss": "mse"}, "compiled already"),
        (lambda: compiled(loss="mae", loss_weights=[2]), {}, "loss_weights"),
    ],
)
def test_what_would_be_ignored_is_refused(network, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        tfspectral.train(
            network() if callable(network) else network, dataset=small_dataset(), out=tmp_path / "run", **options
        )
    assert not (tmp_path / "run").exists()


OWN_LAYERS = """
import keras
class Block(keras.Layer):
    receptive_field = 1
    def __init__(self, **options):
        super().__init__(**options)
        self.norm = keras.layers.BatchNormalization()
    def call(self, x, training=False):
        return self.norm(x, training=training)
def build(bands):
    return keras.Sequential([keras.Input((None, None, 3)), Block(), keras.layers.Dense(bands)])
"""


def test_fine_tuning_own_batch_normalisation_asks_for_the_file_and_keeps_the_transfer(tmp_path):
    (tmp_path / "own.py").write_text(OWN_LAYERS)
    exec(OWN_LAYERS, names := {"__name__": "own"})
    first = SpectralModel(names["build"](31), tfspectral.load_camera("srgb", BANDS, "2.2"))
    first.save(tmp_path / "first.keras")
    options = {"init": tmp_path / "first.keras", "dataset": small_dataset(), "steps": 2, "out": tmp_path / "run"}
    with pytest.raises(InputError, match="--model FILE.py:FUNCTION"):
        tfspectral.train(**options)
    tuned = tfspectral.train(f"{tmp_path / 'own.py'}:build", **options)
    _, _, moving_mean, _, kernel, _ = tuned.network.arguments
    assert np.any(moving_mean.numpy()) and tuned.camera.transfer == "2.2"
    np.testing.assert_allclose(kernel, first.network.layers[-1].kernel, atol=0.01)


@pytest.mark.parametrize(
    ("protocol", "options", "expected"),
    [
        (None, {}, ("mine.csv", "1.8")),
        (None, {"transfer": "linear"}, ("mine.csv", "linear")),
        (None, {"camera": "srgb"}, ("srgb", "srgb")),
        ("can2018", {}, ("cie1964", "1.8")),
    ],
)
def test_fine_tuning_keeps_what_it_can_of_the_camera(protocol, options, expected, tmp_path):
    init = SpectralModel(small(), tfspectral.load_camera(support.write_curves(tmp_path / "mine.csv"), BANDS, "1.8"))
    split = split_dataset(replace(small_dataset(), name="cube_folder"), protocol)
    chosen = api._camera(Settings(**options), init, split)
    assert (chosen.name, chosen.transfer) == expected


def test_an_unusable_nvidia_card_is_named(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(distribution, "_NVIDIA_FILES", [tmp_path])
    monkeypatch.setattr(distribution, "logger", logging.getLogger("devices"))
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: [])
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [])
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with caplog.at_level(logging.INFO):
        distribution.announce_devices(tf.distribute.get_strategy())
    assert "runs on the CPU" in caplog.text and '".[gpu]"' in caplog.text
