import csv
import io
import json
import shutil

import keras
import numpy as np
import pytest

from tests.support import camera, write_cube_folder
from tfspectral import InputError, SpectralModel, evaluate, load_model, read_cube
from tfspectral.evaluation.comparison import compare
from tfspectral.models.efficient import efficient_cnn
from tfspectral.models.storage import save_model


def answers(folder, cubes, error, names=range(8)):
    """Scene n is off by `error` × (n + 1) everywhere, which is then its rmse."""
    folder.mkdir(parents=True)
    for n in names:
        np.save(folder / f"scene{n}", read_cube(cubes / f"scene{n}.npz").values + np.float32(error * (n + 1)))
    return folder


@pytest.fixture
def data(cubes):
    return "--dataset", "cube_folder", "--source", cubes, "--protocol", "can2018"


def test_seeds_are_grouped_with_their_spread_and_tested_in_pairs(cli, cubes, data, tmp_path):
    answers(tmp_path / "base", cubes, 4e-4)
    for seed, error in enumerate((1e-4, 3e-4)):
        answers(tmp_path / "mine" / f"seed{seed}", cubes, error)
    found = json.loads(cli("compare", tmp_path, *data, "--json").out)
    assert (list(found["methods"]), found["folds"], len(found["scenes"])) == (["base", "mine"], [0, 1], 8)
    base, mine = (method["conditions"]["clean"] for method in found["methods"].values())
    close = {"rel": 0.01}
    assert mine["mean"]["rmse"] == pytest.approx(2e-4 * 4.5, **close)
    assert mine["rmse_by_band"] == pytest.approx([2e-4 * 4.5] * 31, **close)
    assert mine["seed_spread"]["rmse"] == pytest.approx(1e-4 * 4.5 * 2**0.5, **close)
    assert mine["scene_spread"]["rmse"] == pytest.approx(2e-4 * 6**0.5, **close)
    assert mine["paired"]["rmse"] == pytest.approx({"difference": -9e-4, "lower_in": 8, "p": 2 / 2**8}, **close)
    assert base["paired"] is None and base["seed_spread"]["rmse"] is None


def test_every_format_keeps_names_as_text(cli, cubes, data, tmp_path):
    folders = answers(tmp_path / "a", cubes, 2e-4), answers(tmp_path / "=b|c&d $x^$", cubes, 4e-4)
    command = "compare", *folders, *data, "--metrics", "rmse,ssim"
    text = cli(*command, "--out", tmp_path / "table.tex", "--plot", tmp_path / "error.svg").out
    assert "rmse × 255" in text and "0.2295" in text and "0.008" in text and "mrae" not in text.split("against")[0]
    assert r"=b$|$c\&d \$x\textasciicircum{}\$ & 1 & 0.459" in (tmp_path / "table.tex").read_text()
    assert "wavelength (nm)" in (tmp_path / "error.svg").read_text()
    assert r"| =b\|c\&d \$x^\$ | 1 | 0.459" in cli(*command, "--format", "markdown").out
    _, row = csv.DictReader(io.StringIO(cli(*command, "--format", "csv").out))
    assert row["method"].startswith("'=b") and float(row["rmse"]) == pytest.approx(18e-4, rel=0.01)
    assert "--overwrite" in cli(*command, "--out", tmp_path / "table.tex", fails=True).err


def test_a_run_is_scored_as_evaluate_scores_it_beside_predictions(cli, cubes, run_folder, tmp_path):
    theirs = answers(tmp_path / "theirs", cubes, 1e-4)
    with pytest.raises(InputError, match="in a folder inside it, named noise=50"):
        compare([run_folder, theirs], degrade="noise=50")
    answers(theirs / "noise=50", cubes, 3e-4)
    own, other = compare([run_folder, theirs], degrade="noise=50")["methods"].values()
    for condition, degrade in (("clean", None), ("noise=50", "noise=50")):
        assert own["conditions"][condition]["mean"] == pytest.approx(evaluate(run_folder, degrade=degrade)["mean"])
    clean, noisy = (result["mean"]["rmse"] for result in other["conditions"].values())
    assert noisy == pytest.approx(3 * clean, rel=0.01)
    assert own["parameters"] == load_model(run_folder).network.count_params()
    assert own["prediction_seconds"] > 0 and own["training_seconds"] > 0 and other["prediction_seconds"] is None
    assert (
        "is an input" in cli("compare", run_folder, "--out", run_folder / "metrics.json", "--overwrite", fails=True).err
    )


@pytest.fixture
def variant(run_folder, tmp_path):
    """Saves an untrained model with the run's record, changed. The run's own scores lie beside it."""
    record = load_model(run_folder).record

    def save(name, data=None, **settings):
        changed = {"data": record["data"] | (data or {}), "settings": record["settings"] | settings}
        model = SpectralModel(efficient_cnn(31, width=4, blocks=1), camera(), record=changed)
        save_model(model, tmp_path / name / "model.keras")
        shutil.copy(run_folder / "metrics.json", tmp_path / name)
        return tmp_path / name

    return save


def test_runs_are_grouped_by_their_settings_and_stale_scores_are_not_used(variant):
    runs = variant("net0"), variant("net1", seed=1), variant("longer", steps=99, seed=2)
    methods = compare(runs)["methods"]
    assert {name: method["seeds"] for name, method in methods.items()} == {"net": 2, "longer": 1}
    assert methods["longer"]["conditions"]["clean"]["mean"] == pytest.approx(evaluate(runs[2])["mean"])


def test_other_protocols_scenes_and_seen_scenes_are_refused(variant, run_folder, tmp_path):
    with pytest.raises(InputError, match="different protocols"):
        compare([run_folder, variant("a", {"protocol": "can2018"})])
    with pytest.raises(InputError, match="different scenes"):
        compare([run_folder, variant("b", {"source_fingerprint": "another"})])
    with pytest.raises(InputError, match="was trained on"):
        compare([run_folder], source=write_cube_folder(tmp_path / "copy"), protocol="can2018")


def test_a_missing_fold_or_scene_is_refused(cli, cubes, data, tmp_path):
    whole, half = answers(tmp_path / "whole", cubes, 1e-4), answers(tmp_path / "half-fold0", cubes, 1e-4)
    assert "half has nothing for fold 1" in cli("compare", whole, half, *data, fails=True).err
    assert "4 test scenes" in cli("compare", whole, half, *data, "--fold", 0).out
    assert "missing" in cli("compare", answers(tmp_path / "few", cubes, 1e-4, [0]), *data, fails=True).err
    assert "--against" in cli("compare", whole, *data, "--against", "other", fails=True).err


def test_folds_of_an_unnamed_network_are_one_method(cubes, tmp_path):
    for fold in (0, 1):
        network = keras.Sequential([keras.layers.Dense(31)])
        record = {"data": {"dataset": "cube_folder", "protocol": "can2018", "fold": fold}, "settings": {"seed": 0}}
        save_model(SpectralModel(network, camera(), record=record), tmp_path / f"mine-fold{fold}.keras")
    assert list(compare([tmp_path], source=cubes)["methods"]) == ["mine"]
