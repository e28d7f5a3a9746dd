"""The reports' figures, as PNG bytes."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from tfspectral.evaluation.pages import display_colours


def _png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=90, pil_kwargs={"compress_level": 3})
    return file.getvalue()


def line_chart(
    lines: Mapping[str, tuple[Sequence[float], Sequence[float]]],
    x_label: str,
    y_label: str,
    log: str = "",
    shaded: Sequence[tuple[float, float, str]] = (),
    colours: Sequence[str] = (),
) -> bytes:
    """`log` holds the letters of the logarithmic axes. `shaded` spans of x are each (from, to, label)."""
    figure = Figure((8, 3.4), layout="constrained")
    axes = figure.subplots()
    for number, (label, (x, y)) in enumerate(lines.items()):
        axes.plot(x, y, marker=".", markersize=4, label=label, color=colours[number] if colours else None)
    for first, last, label in shaded:
        axes.axvspan(first, last, color="0.92", label=label, zorder=0)
    axes.set(xlabel=x_label, xscale="log" if "x" in log else "linear", yscale="log" if "y" in log else "linear")
    for axis in (axis for letter, axis in zip("xy", (axes.xaxis, axes.yaxis)) if letter in log):
        axis.set(
            major_locator=LogLocator(subs=(1, 2, 3, 5, 7)), major_formatter="{x:g}", minor_formatter=NullFormatter()
        )
    axes.set_ylabel(y_label, parse_math=False)
    axes.legend(frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    return _png(figure)


def learning_curves(history: list[dict[str, Any]]) -> bytes:
    names = sorted({key for entry in history for key in entry if key.endswith("loss")})
    lines = {
        name: ([e["step"] for e in history if name in e], [max(e[name], 1e-9) for e in history if name in e])
        for name in names
    }
    others = {entry["stage"] for entry in history} - {"training"}
    steps = {stage: [entry["step"] for entry in history if entry["stage"] == stage] for stage in sorted(others)}
    return line_chart(lines, "step", "loss", log="y", shaded=[(min(at), max(at), stage) for stage, at in steps.items()])


def scene_comparison(truth: np.ndarray, prediction: np.ndarray, valid: np.ndarray, wavelengths: np.ndarray) -> bytes:
    """True and recovered bands, the error map, and the spectra at four pixels of different colours."""
    figure = Figure((12, 5.4))
    grid = figure.add_gridspec(
        2, 6, left=0.01, right=0.99, top=0.94, bottom=0.1, wspace=0.08, hspace=0.16, width_ratios=[1, 1, 1, 1, 0.3, 2]
    )
    picture = display_colours(truth, wavelengths)

    def panel(place: Any, image: np.ndarray, title: str, **options: Any) -> Any:
        axes = figure.add_subplot(place)
        axes.set_axis_off()
        axes.set_title(title, fontsize=10)
        return axes.imshow(image, **options)

    overview = panel(grid[0, 0], picture, "scene").axes
    error = np.where(valid, np.sqrt(np.square(prediction - truth).mean(-1)), np.nan)
    shown = panel(grid[1, 0], error, "RMSE at each pixel", cmap="magma", vmin=0)
    figure.colorbar(shown, cax=shown.axes.inset_axes((0.05, -0.08, 0.9, 0.04)), orientation="horizontal")
    for column, band in enumerate((np.array([0.15, 0.5, 0.85]) * len(wavelengths)).astype(int), 1):
        for row, (name, cube) in enumerate({"true": truth, "recovered": prediction}.items()):
            panel(
                grid[row, column],
                cube[..., band],
                f"{name}, {wavelengths[band]:g} nm",
                cmap="gray",
                vmin=0,
                vmax=truth[..., band].max(),
            )

    axes = figure.add_subplot(grid[:, 5])
    for number, (row, column) in enumerate(_varied_pixels(picture, valid)):
        overview.plot(column, row, "o", color=f"C{number}", markeredgecolor="white")
        axes.plot(wavelengths, truth[row, column], color=f"C{number}", label="" if number else "true")
        axes.plot(wavelengths, prediction[row, column], "--", color=f"C{number}", label="" if number else "recovered")
    axes.set(xlabel="wavelength (nm)", ylim=(0, None))
    axes.legend(frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    return _png(figure)


def _varied_pixels(picture: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Chosen by colour alone, so they are not the prediction's best cases."""
    places = np.random.default_rng(0).permutation(np.argwhere(valid))[:300]
    colours = picture[tuple(places.T)].astype(float)
    chosen: list[int] = []
    for _ in range(min(4, len(places))):
        chosen.append(int(np.linalg.norm(colours[:, None] - [np.zeros(3), *colours[chosen]], axis=-1).min(1).argmax()))
    return places[chosen]
