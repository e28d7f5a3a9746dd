"""Paints textured, shaded scenes from reflectance spectra."""

import numpy as np
from scipy.ndimage import gaussian_filter


def paint_scene(materials: np.ndarray, size: int, rng: np.random.Generator, objects: int = 24) -> np.ndarray:
    """A size × size × bands cube of overlapping objects, each a blend of two of `materials` (samples × bands)."""

    def noise(grain: float) -> np.ndarray:
        field = gaussian_filter(rng.standard_normal((size, size)), grain, mode="wrap")
        return (field - field.mean()) / field.std()

    rows, columns = np.mgrid[:size, :size] / size
    cube = np.zeros((size, size, materials.shape[1])) + 0.6 * materials[rng.integers(len(materials))]
    for _ in range(objects):
        (row, column), radii, angle = rng.random(2), rng.uniform(0.06, 0.24, 2), rng.uniform(0, np.pi)
        along = ((rows - row) * np.cos(angle) + (columns - column) * np.sin(angle)) / radii[0]
        across = ((columns - column) * np.cos(angle) - (rows - row) * np.sin(angle)) / radii[1]
        squareness = rng.choice([2, 2, 6])
        distance = np.abs(along) ** squareness + np.abs(across) ** squareness
        cover = gaussian_filter((distance < 1).astype(float), rng.uniform(0.4, 1.0))
        shadow = gaussian_filter(np.roll(cover, (size // 40, size // 40), (0, 1)), size / 60)
        cube *= 1 - 0.5 * shadow[..., None]

        inside = cover > 1e-3
        first, second = materials[rng.integers(len(materials), size=2)]
        blend = np.clip(rng.uniform(-0.6, 0.3) + 0.3 * noise(size * rng.uniform(0.01, 0.06)), 0, 1)[inside, None]
        dome = np.sqrt(np.clip(1 - distance, 0, 1))
        shading = (0.45 + 0.5 * dome) * (1 + rng.uniform(0, 0.08) * noise(0.8))
        gloss = rng.choice([0, 0.25]) * np.exp(-30 * ((along + 0.3) ** 2 + (across + 0.3) ** 2))
        surface = (first * (1 - blend) + second * blend) * shading[inside, None] + gloss[inside, None]
        cube[inside] += cover[inside, None] * (surface - cube[inside])
    lighting = np.clip(0.9 + 0.1 * noise(size / 5), 0.6, 1.1)
    return np.clip(cube * lighting[..., None], 1e-3, 1).astype(np.float32)
