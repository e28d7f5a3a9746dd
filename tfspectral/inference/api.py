"""`tfspectral.reconstruct`, and the preparation of a photo that every way of predicting shares."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tfspectral import runtime
from tfspectral.cube import Cube
from tfspectral.errors import InputError, naming
from tfspectral.inference import corrections
from tfspectral.inference.conditions import Conditions
from tfspectral.inference.flat_field import FlatField
from tfspectral.inference.intervals import doubt_without_reference
from tfspectral.inference.picture import Picture
from tfspectral.inference.predictor import Predictor
from tfspectral.inference.reconstruction import Reconstruction
from tfspectral.inference.without_keras import numpy_predictor
from tfspectral.io.cube_writers import cube_files
from tfspectral.io.measured_spots import MeasuredSpots
from tfspectral.io.photos import declared, photo_from_array, read_photo
from tfspectral.io.white_regions import WhiteRegions
from tfspectral.models.archive import SHIPPED_MODEL
from tfspectral.progress import progress
from tfspectral.references.chart import chart_spectra
from tfspectral.references.check import Check

logger = logging.getLogger(__name__)

File = str | Path


def predictor_for(model: Any = None) -> Predictor:
    """`model` is a model, its path, a predictor, or None for the one that ships."""
    if model is None:
        return _shipped_predictor()
    if isinstance(model, Predictor):
        return model
    if isinstance(model, str | PathLike) and (predictor := numpy_predictor(Path(model))):
        return predictor
    runtime.load_tensorflow()
    from tfspectral.inference.local import local_predictor
    from tfspectral.models.storage import as_model

    return local_predictor(as_model(model))


@cache
def _shipped_predictor() -> Predictor:
    return predictor_for(SHIPPED_MODEL)


@dataclass
class Reconstructor:
    """Prepares photos for one model, with the options of `predict`. `reconstruct` describes them."""

    model: Any = None
    ensemble: bool = False
    encoding: str | None = None
    white: File | Sequence[float] | None = None
    flat: File | None = None
    chart: File | Sequence[float] | None = None
    chart_spectra: File | None = None
    spots: File | None = None
    column: str | None = None
    guide: File | Cube | None = None
    corrected: bool = False

    def __post_init__(self) -> None:
        for option in ("flat", "chart_spectra", "spots", "guide"):
            kinds = (str, PathLike, Cube) if option == "guide" else (str, PathLike)
            if (given := getattr(self, option)) is not None and not isinstance(given, kinds):
                or_cube = ", or a Cube(values, wavelengths)" * (Cube in kinds)
                raise InputError(f"{option}= is a {type(given).__name__}: give a file's path{or_cube}")
        if self.spots is not None and self.guide is not None:
            raise InputError("give --spots or --guide, not both")
        for option, needed in (("chart_spectra", "chart"), ("column", "spots")):
            if getattr(self, option) is not None and getattr(self, needed) is None:
                raise InputError(f"--{option.replace('_', '-')} has no use without --{needed}")
        self._corners, self._chart_photo = _chart_option(self.chart)
        self._whites = WhiteRegions(self.white)
        self._spots = MeasuredSpots(Path(self.spots), self.column) if self.spots else None

    @property
    def inputs(self) -> list[Path]:
        """The files that the options name."""
        named = self.model, self.flat, self._chart_photo, self.chart_spectra, self._whites.file
        files = [Path(file) for file in named if isinstance(file, str | PathLike)]
        if isinstance(self.guide, str | PathLike):
            files += cube_files(Path(self.guide))
        return files + (self._spots.files if self._spots else [])

    @cached_property
    def predictor(self) -> Predictor:
        return predictor_for(self.model)

    def each(self, paths: Sequence[Path], work: Callable[[Path, Reconstruction], object]) -> int:
        """Report each bad photo, finish the others, and return how many failed."""
        self.prepare()
        failures = 0
        with progress("predicting", len(paths)) as update:
            for done, path in enumerate(paths, 1):
                try:
                    reconstruction = self.of(path)
                    with naming(path):
                        work(path, reconstruction)
                except InputError as error:
                    logger.error("Error: %s", error)
                    failures += 1
                update(done)
        if failures and len(paths) > 1:
            logger.error("%d of %d pictures failed.", failures, len(paths))
        return failures

    def prepare(self) -> None:
        """Read what all photos share, so that a fault there is not blamed on each of them."""
        _ = self.predictor, self._flat_field, self._reflectances, self._shared_chart, self._guide

    def of(self, source: File | np.ndarray) -> Reconstruction:
        """A file, or an array in the model's own encoding."""
        self.prepare()
        start = self._uncorrected(source)
        with naming(start.source or "the picture"):
            result = self._corrected(start)
            _ = result.spectra  # A picture that is too large for the network is refused here.
        if result.check and not (self._shared_chart and result.check is self._shared_chart.check):
            _report(start.source, result.check)
        return result

    def _uncorrected(self, source: File | np.ndarray) -> Reconstruction:
        camera, path = self.predictor.camera, Path(source) if isinstance(source, str | PathLike) else None
        if path:
            photo = read_photo(path, self.encoding, channels=camera.channels, native_raw=not camera.has_srgb_primaries)
        else:
            photo = declared(photo_from_array(np.asarray(source)), self.encoding)
        picture = Picture(photo, camera, self._flat_field)
        with naming(path or "the picture"):
            picture.require_suitable(will_calibrate=self.chart is not None)
        has_unknown_camera = camera.has_srgb_primaries and photo.encoding != "native" and not self.corrected
        doubt = doubt_without_reference(picture) if has_unknown_camera else 0
        steps = (f"flat field {picture.flat.path.name}",) if picture.flat else ()
        return Reconstruction(picture, self.predictor, path, self.ensemble, doubt, steps)

    def _corrected(self, result: Reconstruction) -> Reconstruction:
        photo, conditions = result.photo, Conditions.of(self.predictor.record)
        if result.source is None and (self._spots or self._whites.file):
            raise InputError("a table of spots or white regions names its photos, so pass the photo's file")
        white = self._whites.region(
            result.source or Path(), bool(conditions and conditions.exposure and photo.exposure)
        )
        if conditions and not self.corrected:
            conditions.require_flat(self.flat is not None)
            if all(option is None for option in (self.chart, self.spots, self.guide)):
                conditions.require_camera(photo)
                gain = 1 if white else conditions.gain_by_exif(photo, self._whites.file is not None)
                result = corrections.by_gain(result, gain, f"exposure × {gain:.3g} from EXIF")
        if self._shared_chart and self._chart_photo:
            result = self._shared_chart.carried_to(result, self._chart_photo.name)
        elif self.chart is not None:
            result = self._chart_in(result).applied(result, "chart")
        if white:
            result = corrections.by_white(result, white, conditions)
        if self._spots and result.source:
            result = corrections.by_spots(
                result, self._spots.in_photo(result.source, result.picture.camera.wavelengths)
            )
        if self._guide:
            result = corrections.by_guide(
                result, self._guide, "cube" if self.guide is self._guide else Path(str(self.guide)).name
            )
        return result

    def _chart_in(self, start: Reconstruction) -> corrections.Chart:
        from tfspectral.references.chart_finding import centres_from_corners, find_chart

        centres = find_chart(start.photo) if self._corners is None else centres_from_corners(self._corners)
        if centres is None:
            raise InputError(
                "no ColorChecker was found in it. Give --chart the centres of its corner patches, or another photo"
            )
        return corrections.Chart.read(start, centres, self._reflectances)

    @cached_property
    def _reflectances(self) -> np.ndarray:
        if self.chart is None:
            return np.empty(0)
        return chart_spectra(self.predictor.camera, Path(self.chart_spectra) if self.chart_spectra else None)

    @cached_property
    def _shared_chart(self) -> corrections.Chart | None:
        if not self._chart_photo:
            return None
        with naming("--chart"):
            start = self._uncorrected(self._chart_photo)
        with naming(f"--chart {self._chart_photo}"):
            chart = self._chart_in(start)
        _report(self._chart_photo, chart.check)
        return chart

    @cached_property
    def _flat_field(self) -> FlatField | None:
        if not self.flat:
            return None
        camera = self.predictor.camera
        return FlatField(Path(self.flat), self.encoding, camera.channels, not camera.has_srgb_primaries)

    @cached_property
    def _guide(self) -> Cube | None:
        if self.guide is None or isinstance(self.guide, Cube):
            return self.guide
        from tfspectral.io.cube_readers import read_cube

        with naming("--guide"):
            return read_cube(self.guide)


def _chart_option(chart: File | Sequence[float] | None) -> tuple[np.ndarray | None, Path | None]:
    """The corners that it gives, or the photo that it names."""
    if chart is None or (isinstance(chart, str) and chart.lower() == "auto"):
        return None, None
    if isinstance(chart, PathLike) or (isinstance(chart, str) and not re.fullmatch(r"[\d\s.,+-]+", chart)):
        return None, Path(chart)
    try:
        return np.array(chart.split(",") if isinstance(chart, str) else chart, float).reshape(4, 2), None
    except ValueError:
        raise InputError(f"--chart {chart}: give auto, a photo, or X,Y of patches 1, 6, 24 and 19") from None


def _report(path: Path | None, check: Check) -> None:
    level = logging.WARNING if check.verdict == "poor" or check.suspects else logging.INFO
    logger.log(level, "%s is %s", path or "The picture", check)


def reconstruct(
    picture: File | np.ndarray,
    model: Any = None,
    *,
    ensemble: bool = False,
    encoding: str | None = None,
    white: File | Sequence[float] | None = None,
    flat: File | None = None,
    chart: File | Sequence[float] | None = None,
    chart_spectra: File | None = None,
    spots: File | None = None,
    column: str | None = None,
    guide: File | Cube | None = None,
    corrected: bool = False,
) -> Cube:
    """The spectrum at every pixel: height × width × bands, never negative. Transparent pixels are masked.

    The units are the model's, or those of the chart, spots or guide. With any of these, `cube.check` has the errors
    with each reference left out.

    Args:
        picture: a file, or height × width × channels in the model's own encoding (floats, uint8 or uint16).
        model: a model, a run folder or a `.keras` file. By default, the one that ships.
        ensemble: average over the eight flips and turns.
        encoding: "srgb" or "linear", for a file that does not say.
        white: (x, y, radius) of a white region, with its reflectance as a fourth number if it is grey.
        flat: a photo of an evenly lit blank surface.
        chart: "auto" to find a ColorChecker Classic; x and y of its patches 1, 6, 24 and 19; or another photo of it.
        chart_spectra: a file with your own measurements of the 24 patches.
        spots: a table of spots measured in this photo. `column` chooses the column of their spectrometer files.
        guide: a low-resolution cube of the same view. The result has its bands.
        corrected: the picture is already what the model's camera would give, so it needs no correction.

    >>> cube = reconstruct(np.full((2, 3, 3), 188, np.uint8))
    >>> cube.values.shape, round(float(cube.spectrum_at(0, 0)[15]), 1)
    ((2, 3, 31), 0.5)
    """
    options = {name: value for name, value in locals().items() if name != "picture"}
    result = Reconstructor(**options).of(picture)
    labels, values = result.labels, np.require(result.spectra[:, :], requirements="W")
    return Cube(
        values,
        labels.wavelengths,
        result.photo.opaque,
        labels.units,
        labels.model,
        notes=labels.notes,
        georeference=labels.georeference,
        check=result.check,
    )
