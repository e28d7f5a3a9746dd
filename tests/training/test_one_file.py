"""A network, a regime and a data set are each one file, which nothing else names."""

import numpy as np

import tfspectral
import tfspectral_datasets
from tests.support import one_file_builder, painted
from tfspectral import models
from tfspectral.training import regimes

NETWORK = """
import keras

from tfspectral.models.declaration import network
from tfspectral.models.recipe import Recipe


@network(tuned=Recipe(steps=6, batch=2), quick=lambda built, picture: built(picture) + 1)
def tiny(bands):
    return keras.Sequential([keras.Input((None, None, 3)), keras.layers.Conv2D(bands, 3)])
"""
REGIME = """
from dataclasses import dataclass

from tfspectral.training.options import Options, option
from tfspectral.training.regimes import RGB, SPECTRAL, Claim, Regime


@dataclass(frozen=True)
class First(Options):
    first: int = option("how many scenes have spectra.", 1, within=(1, 9))


REGIME = Regime((SPECTRAL, RGB), options=First, claim=lambda offer: Claim(offer.train[: offer.options.first]))
"""
DATA_SET = one_file_builder("Paintings")


def test_a_new_network_trains_in_a_new_regime_on_a_new_data_set(tmp_path, monkeypatch):
    files = {models: ("tiny.py", NETWORK), regimes: ("first_scenes.py", REGIME)}
    for package, (name, text) in (files | {tfspectral_datasets: ("paintings/builder.py", DATA_SET)}).items():
        folder = tmp_path / package.__name__
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(text)
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(folder)])
    (source := tmp_path / "source").mkdir()
    for number in range(5):
        np.save(source / str(number), painted(number, 20))

    options = {"dataset": "paintings", "source": source, "regime": "first_scenes", "first": 2}
    model = tfspectral.train("tiny", out=tmp_path / "run", **options)
    assert model.record["spectra_used"] == 2 * 20 * 20 and model.record["recipe"]["steps"] == 6
    assert [step["source"] for step in model.record["recipe"]["cycle"]] == ["labelled", "pictures"]
    picture = np.full((4, 4, 3), 0.5, np.float32)
    expected = np.maximum(np.asarray(model.unclipped(picture[None]))[0] + 1, 0)  # The quick form's mark.
    np.testing.assert_allclose(tfspectral.reconstruct(picture, tmp_path / "run").values, expected, atol=1e-5)
