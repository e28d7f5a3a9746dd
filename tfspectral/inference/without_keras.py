"""Runs a saved per-pixel model without Keras, where its network NAME has a file models/NAME_numpy.py."""

import importlib.util
import json
from pathlib import Path

from tfspectral.camera import Camera
from tfspectral.inference.predictor import Predictor
from tfspectral.models import archive


def numpy_predictor(path: Path) -> Predictor | None:
    """A saved model's predictor, or None if it needs Keras."""
    with archive.opened(path) as (file, config):
        module = f"tfspectral.models.{archive.declared_in(config)}_numpy"
        if config["whitening"] is not None or not importlib.util.find_spec(module):
            return None
        run, weights = importlib.import_module(module).load(file, config)
        return Predictor(
            run,
            Camera.from_config(config["camera"]),
            units=config["units"],
            identity=archive.identity(config["network"]["config"]["name"], weights),
            record=json.loads(config["record"]),
        )
