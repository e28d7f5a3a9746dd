"""A map of one value for each pixel: its float TIFF, and a picture of it with a colour bar."""

from pathlib import Path

import numpy as np
import tifffile
from matplotlib.figure import Figure

from tfspectral.io.atomic import staged

_PREVIEW_SIDE = 1000


def preview_path(path: Path) -> Path:
    return path.with_name(f"{path.stem}.preview.png")


def write_map(path: Path, values: np.ndarray, title: str) -> None:
    thinned = np.s_[:: -(-max(values.shape) // _PREVIEW_SIDE)]
    shown = values[thinned, thinned]
    low, high = np.nanquantile(shown, (0.02, 0.98)) if np.isfinite(shown).any() else (0, 1)
    figure = Figure((8, float(np.clip(0.6 + 6.6 * values.shape[0] / values.shape[1], 2, 10))), layout="constrained")
    axes = figure.subplots()
    axes.set_title(title[:90], parse_math=False)
    figure.colorbar(
        axes.imshow(shown, vmin=low, vmax=high, extent=(0, values.shape[1], values.shape[0], 0)), extend="both"
    )
    with staged(path) as temporary:
        tifffile.imwrite(temporary, values, metadata={"formula": title})
        figure.savefig(preview_path(temporary), dpi=110, pil_kwargs={"compress_level": 2})
