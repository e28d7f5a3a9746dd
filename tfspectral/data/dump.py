"""Writes a protocol's exact inputs and targets, for other frameworks."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from tfspectral.camera import Camera
from tfspectral.data.protocols import Split
from tfspectral.data.scenes import WHOLE
from tfspectral.errors import InputError
from tfspectral.io.atomic import require_room, staging_folder


def dump_split(split: Split, camera: Camera | None, out: Path) -> None:
    """Write `PART/{inputs,targets,masks}/SCENE.npy` and `manifest.json`. The folder appears whole or not at all."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"--out {out}: it exists and is not an empty folder")
    split = split.rendered(camera) if camera else split
    parts = {"train": split.train, "validation": split.validation, "test": split.test, "unlabelled": split.unlabelled}
    pixels = sum(int(np.prod(scene.size)) for scenes in parts.values() for scene in scenes)
    require_room(out, 4 * pixels * (len(split.dataset.wavelengths) + 4))
    manifest: dict[str, Any] = split.describe() | {
        "wavelengths": split.dataset.wavelengths.tolist(),
        "units": split.dataset.units,
        "pictures": "given" if split.pictures_are_given else "rendered",
        "camera": camera.to_config() if camera else None,
        "files": {part: [] for part in parts},
    }
    with staging_folder(out.absolute().parent) as staging:
        for part, scenes in parts.items():
            for scene in scenes:
                files = {"name": scene.name}
                for kind, array in {"input": scene.picture, "target": scene.values, "mask": scene.mask}.items():
                    if array is not None:
                        files[kind] = f"{part}/{kind}s/{scene.name}.npy"
                        (staging / "dump" / files[kind]).parent.mkdir(parents=True, exist_ok=True)
                        np.save(staging / "dump" / files[kind], array[WHOLE])
                manifest["files"][part].append(files)
        (staging / "dump" / "manifest.json").write_text(json.dumps(manifest, indent=1))
        (staging / "dump").replace(out)
