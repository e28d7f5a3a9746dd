"""Saves and loads models. Loading runs no code from the file."""

import json
import zipfile
from pathlib import Path

import keras

from tfspectral.errors import InputError, reading
from tfspectral.io.atomic import staged
from tfspectral.models import baselines, compact  # noqa: F401  Registers their layers with Keras.
from tfspectral.models.graph_network import as_graph_network, needs_own_code
from tfspectral.models.spectral_model import FORMAT_VERSION, SpectralModel

MODEL_FILE = "model.keras"
SHIPPED_MODEL = Path(__file__).parent.parent / "shipped" / MODEL_FILE


def portable(model: SpectralModel) -> SpectralModel:
    """The model in a form that reloads without the user's code."""
    if not needs_own_code(model.network):
        return model
    return model.with_network(as_graph_network(model.network, model.camera.channels, len(model.wavelengths)))


def save_model(model: SpectralModel, path: Path) -> None:
    with staged(path, durable=True) as temporary:
        portable(model).save(temporary)


def load_model(path: str | Path | None = None) -> SpectralModel:
    """The Keras model in a run folder or a `.keras` file. With no path, the one that ships."""
    file = SHIPPED_MODEL if path is None else Path(path)
    if file.is_dir():
        if not (file / MODEL_FILE).exists():
            unfinished = ": its training has not finished" if (file / "run.json").exists() else ""
            raise InputError(f"{file} holds no {MODEL_FILE}{unfinished}")
        file /= MODEL_FILE
    with reading(file, "a model: it is damaged, or is not a .keras file"):
        with zipfile.ZipFile(file) as archive:
            if damaged := archive.testzip():
                raise InputError(f"the model is damaged: {damaged} fails its checksum")
            description = json.loads(archive.read("config.json"))
        if description.get("registered_name") != "tfspectral>SpectralModel":
            raise InputError("this Keras model was not saved by tfspectral, so it has no camera or wavelengths")
        if (version := description["config"]["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"its format version is {version}, and this release reads up to {FORMAT_VERSION}: upgrade tfspectral"
            )
        return keras.saving.load_model(file.absolute(), compile=False, safe_mode=True)


def as_model(model: SpectralModel | str | Path | None) -> SpectralModel:
    if isinstance(model, keras.Model) and not isinstance(model, SpectralModel):
        raise InputError("a bare Keras network has no camera or wavelengths: pass what tfspectral.train returns")
    return model if isinstance(model, SpectralModel) else load_model(model)
