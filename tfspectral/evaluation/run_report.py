"""The scores and the report that end a training run."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from tfspectral.data.protocols import Split
from tfspectral.data.scenes import WHOLE
from tfspectral.evaluation import plots
from tfspectral.evaluation.pages import Section, report_page
from tfspectral.evaluation.scoring import json_ready, score_model
from tfspectral.evaluation.verdict import verdict
from tfspectral.inference.api import predictor_for
from tfspectral.inference.predictor import Predictor
from tfspectral.inference.tiling import Prediction
from tfspectral.metrics import METRICS

if TYPE_CHECKING:
    from tfspectral.models.spectral_model import SpectralModel

_FIGURE_SIDE = 256
_OWN_ROW = "this model"
_BASELINES = {
    "linear": "A linear regression from colour to spectrum, fitted to the spectra that this run had.",
    "linear, given spectra": "A linear regression, fitted to the training spectra that this run never saw.",
    "lookup": "Each pixel takes the measured spectrum that is nearest to it in colour.",
}
_CURVES = (
    "The loss is what training lowers. The validation loss is that on data which the run held back. "
    "In a refit, that data joins the training."
)


def run_report(
    model: "SpectralModel",
    split: Split,
    baselines: dict[str, Callable[[np.ndarray], np.ndarray]],
    history: list[dict[str, Any]],
) -> tuple[dict[str, Any], str]:
    """The contents of `metrics.json` and `report.html`. Baselines map a picture to spectra, the regression first."""
    predictor, record = predictor_for(model), model.record
    results = score_model(predictor, split) if split.test else split.describe() | {"scenes": {}, "mean": None}
    others = {name: score_model(Predictor(run, model.camera), split) for name, run in baselines.items() if split.test}
    results |= {
        "baselines": {name: other["mean"] for name, other in others.items()},
        "verdict": verdict(results, others, history),
        "settings": record["settings"],
        "spectra_used": record["spectra_used"],
        "history": history,
    }
    sections = [_scores(results, split)] if split.test else []
    if history:
        sections.append(Section("Learning curves", _CURVES, figures=[plots.learning_curves(history)]))
    sections += _scenes(results, split, predictor) if split.test else []
    given = [[name, str(value)] for name, value in record["settings"].items() if value is not None]
    sections.append(Section("Settings", table=[["setting", "value"], *given]))

    title = f"{model.network.name}, {record['settings']['regime']}, on {split.dataset.title}"
    subtitle = (
        f"{model.network.count_params():,} parameters, {record['spectra_used']:,} spectra, "
        f"the {model.camera.name} camera"
    )
    return json_ready(results), report_page(title, subtitle, sections, results["verdict"])


def _table(first: str, rows: dict[str, dict[str, float]]) -> list[list[Any]]:
    return [[first, *METRICS], *([name, *(scores[metric] for metric in METRICS)] for name, scores in rows.items())]


def _scores(results: dict[str, Any], split: Split) -> Section:
    protocol, baselines = split.protocol, results["baselines"]
    method = (
        f"The mean over {len(split.test)} test scenes of {split.dataset.title}. "
        f"Protocol {protocol.name}, fold {split.fold}: {protocol.border} pixels dropped at each edge, "
        f"{'clipped to 0–1' if protocol.clip else 'not clipped'}, no ensemble."
    )
    table = _table("method", {_OWN_ROW: results["mean"], **baselines})
    return Section(
        "Scores", method, table, own_row=_OWN_ROW, terms={n: _BASELINES[n] for n in baselines if n in _BASELINES}
    )


def _scenes(results: dict[str, Any], split: Split, predictor: Predictor) -> Iterator[Section]:
    scores = results["scenes"]
    ranked = sorted(split.rendered(predictor.camera).test, key=lambda scene: scores[scene.name]["mrae"])
    shown = {ranked[(len(ranked) - 1) // 2]: "median", ranked[-1]: "worst"}
    for scene, rank in shown.items():
        thinned = np.s_[:: -(-max(scene.size) // _FIGURE_SIDE)]
        spectra = Prediction(scene.picture[WHOLE], predictor)[:, :]
        truth, spectra, valid = (array[thinned, thinned] for array in (scene.values[WHOLE], spectra, scene.valid()))
        yield Section(
            f"The {rank} test scene by mrae: {scene.name}",
            f"Its values are off by {scores[scene.name]['mrae']:.1%} of the true ones on average. "
            "The dots mark where the spectra come from.",
            figures=plots.scene_comparison(truth, spectra, valid, predictor.camera.wavelengths),
        )
    table = _table("scene", {scene.name: scores[scene.name] for scene in reversed(ranked)})
    yield Section("Each test scene", "The highest mrae comes first.", table)
