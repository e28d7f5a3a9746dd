"""Puts the tiles, the picture and the scripts of `static/` into one page."""

import logging
from base64 import b64encode
from collections.abc import Sequence
from importlib.resources import files
from itertools import count
from pathlib import Path

import jinja2
import numpy as np
from matplotlib import colormaps

from tfspectral.cube import describe_bands
from tfspectral.io.atomic import staged
from tfspectral.progress import progress
from tfspectral.regions.axes import bands_after_gaps, quantity
from tfspectral.regions.listed import Row
from tfspectral.regions.shapes import Polygon, Window, require_in_picture
from tfspectral.regions.subjects import Subject
from tfspectral.regions.thumbnails import Colouring
from tfspectral.viewer.overview import Overview
from tfspectral.viewer.pyramid import LEVEL_FACTOR, Place, Pyramid
from tfspectral.viewer.tiles import PART_ROWS, Tile

logger = logging.getLogger(__name__)

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("tfspectral.viewer", "static"), autoescape=True)


def write_page(
    path: Path, subject: Subject, window: Window = np.s_[:, :], drawn: Sequence[Row] = (), others: Sequence[Row] = ()
) -> None:
    """Write the page for a `window` of the subject.

    `drawn` are its rows of a table of regions. `others` are other pictures' rows, which the page saves with its own.
    """
    require_in_picture([row.region for row in drawn], *subject.spectra.shape[:2])
    rows, columns = (range(size)[span] for span, size in zip(window, subject.spectra.shape))
    pyramid, labels = Pyramid(subject, rows, columns), subject.labels
    overview = Overview(pyramid.grid, labels.wavelengths, 10 * pyramid.precision.floor, pyramid.dark)
    done = count(1)
    with progress("packing", int(np.prod(pyramid.grid.counts()))) as update:

        def visit(place: Place, tile: Tile) -> None:
            overview.add(place, tile)
            update(next(done))

        tiles = pyramid.pack(visit)
    regions = {"regions": list(map(_of_row, drawn)), "othersRegions": list(map(_of_row, others))}
    page = _TEMPLATES.get_template("page.html").stream(
        cube=_of_subject(subject) | _of_pyramid(pyramid) | _of_overview(overview, pyramid) | regions,
        summary=_summary(subject, rows, columns),
        precision=_describe_precision(pyramid),
        model=labels.model,
        notes=({"model": labels.model} if labels.model else {}) | labels.notes,
        check=subject.check,
        verdict=subject.verdict,
        modules=_modules(),
        tiles=((name, _base64(tile)) for name, tile in tiles.items()),
    )
    with staged(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        file.writelines(page)
    if (stride := pyramid.grid.rows.step) > 1:
        logger.warning("Only one pixel in %d along each side fits in a page. --crop shows a part in full.", stride)


def _describe_precision(pyramid: Pyramid) -> str:
    precisions = pyramid.precisions(0)
    tolerance, floor = precisions["values"].tolerance, precisions["values"].floor
    text = f"The page's values are within {100 * tolerance:g}% of the cube's, or within {tolerance * floor:g} near 0."
    if "halfWidths" in precisions:
        text += f" Its intervals are within {100 * precisions['halfWidths'].tolerance:g}%."
    return text


def _summary(subject: Subject, rows: range, columns: range) -> str:
    height, width, _ = subject.spectra.shape
    size = f"{width} × {height} pixels"
    if (len(rows), len(columns)) != (height, width):
        size = f"{len(columns)} × {len(rows)} of {size}"
    colours = "" if Colouring(subject.labels.wavelengths).is_true else "in false colours"
    return ", ".join(filter(None, [size, describe_bands(subject.labels.wavelengths), subject.labels.units, colours]))


def _of_subject(subject: Subject) -> dict[str, object]:
    return {
        "name": subject.path.name,
        "wavelengths": subject.labels.wavelengths.tolist(),
        "afterGaps": bands_after_gaps(subject.labels.wavelengths).tolist(),
        "units": subject.labels.units,
        "quantity": quantity(subject.labels.units),
        "hasIntervals": subject.half_widths is not None,
        "hasFlags": subject.flags is not None,
    }


def _of_pyramid(pyramid: Pyramid) -> dict[str, object]:
    grid, precision = pyramid.grid, pyramid.precision
    levels = [
        {
            "stride": grid.rows.step * LEVEL_FACTOR**level,
            "precisions": {name: {"step": p.step, "floor": p.floor} for name, p in pyramid.precisions(level).items()},
        }
        for level in range(grid.levels)
    ]
    return {
        "left": grid.columns.start,
        "top": grid.rows.start,
        "width": grid.columns.stop - grid.columns.start,
        "height": grid.rows.stop - grid.rows.start,
        "stride": grid.rows.step,
        "tileSide": grid.side,
        "partRows": PART_ROWS,
        "levels": levels,
        "dark": pyramid.dark,
        "digits": 4 if precision.tolerance < 1e-3 else 3,
        "nearZero": precision.tolerance * precision.floor,
    }


def _of_overview(overview: Overview, pyramid: Pyramid) -> dict[str, object]:
    rows, columns, shades = pyramid.grid.rows, pyramid.grid.columns, np.linspace(0, 1, 256)
    return {
        "picture": [{"top": rows[y], "left": columns[x], "file": _base64(file)} for y, x, file in overview.pieces()],
        "ranges": overview.ranges(),
        "doubtRange": overview.doubt_range(),
        "flagShares": overview.flag_shares(),
        "bandColours": colormaps["viridis"](shades, bytes=True).tolist(),
        "doubtColours": colormaps["plasma"](shades, bytes=True).tolist(),
    }


def _of_row(row: Row) -> dict[str, object]:
    shape = row.region.shape
    fields = {"corners": [{"x": x, "y": y} for x, y in shape.corners.tolist()]} if isinstance(shape, Polygon) else None
    return {"image": row.image, "name": row.region.name, "shape": fields or vars(shape)}


def _modules() -> dict[str, str]:
    """An import map, through which the scripts import each other from inside the page."""
    return {
        f"viewer/{script.name}": f"data:text/javascript;base64,{_base64(script.read_bytes())}"
        for script in sorted(files("tfspectral.viewer").joinpath("static").iterdir(), key=str)
        if script.name.endswith(".js")
    }


def _base64(data: bytes) -> str:
    return b64encode(data).decode()
