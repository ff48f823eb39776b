"""The synthetic world: what is in each scene, its picture and its caption."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from skimage.draw import polygon

from capsule.draws import normal, uniform

SIDE = 128
BACKGROUND = 0.1
PIXEL_NOISE = 0.02
# An outline is its number of corners, and how far the points between them reach (None: a straight edge).
SHAPES = {
    "disc": (32, None),
    "square": (4, None),
    "triangle": (3, None),
    "star": (5, 0.5),
    "sparkle": (4, 0.45),
    "cog": (7, 0.62),
}
COLOURS = {
    "red": (0.9, 0.15, 0.15),
    "green": (0.15, 0.8, 0.2),
    "blue": (0.2, 0.3, 0.95),
    "yellow": (0.95, 0.9, 0.15),
    "white": (0.95, 0.95, 0.95),
    "magenta": (0.9, 0.2, 0.85),
    "cyan": (0.15, 0.85, 0.9),
    "brown": (0.55, 0.35, 0.15),
}
AREAS = {"small": 130, "medium": 260, "large": 520}  # Pixels.
COUNTS = (1, 2, 3, 4)
LEVELS = len(SHAPES), len(COLOURS), len(AREAS), len(COUNTS)


class Scene(NamedTuple):
    """Some copies of one object. Each factor is an index into its table above."""

    shape: int
    colour: int
    size: int
    copies: int


def draw_scenes(count: int, seed: int) -> list[Scene]:
    """Distinct scenes. As with words, a factor's k-th level is about 1/k as likely as its first."""
    every = np.array(list(product(*map(range, LEVELS))))
    waits = -np.log1p(-uniform(seed, "world/scenes", 0, len(every))) * (every + 1).prod(axis=1)
    return [Scene(*row) for row in every[np.sort(np.argsort(waits)[:count])].tolist()]


def caption(scene: Scene) -> NDArray[np.float32]:
    """One block of columns for each factor, with a one at the word that it states."""
    return np.concatenate([np.eye(n, dtype=np.float32)[k] for n, k in zip(LEVELS, scene, strict=True)])


def picture(scene: Scene, seed: int, index: int) -> NDArray[np.uint8]:
    """Each copy has a quarter of the picture to itself, and its own place, turn, scale and tint."""
    pixels = np.full((SIDE, SIDE, 3), BACKGROUND)
    outline = _outline(*[*SHAPES.values()][scene.shape]) * math.sqrt([*AREAS.values()][scene.size])
    chances = uniform(seed, "world/objects", index, 4 * 8).reshape(4, 8) - 0.5
    for quarter in np.argsort(chances[:, 0])[: COUNTS[scene.copies]]:
        _, down, across, turn, scale, *tint = chances[quarter]
        centre = (0.5 + complex(*divmod(quarter, 2)) + 0.5j) * SIDE / 2 + 16 * complex(down, across)
        points = centre + outline * (1 + 0.1 * scale) * np.exp(2j * np.pi * turn)
        colour = [*COLOURS.values()][scene.colour] + 0.08 * np.array(tint)
        pixels[polygon(points.real, points.imag, (SIDE, SIDE))] = colour
    pixels += PIXEL_NOISE * normal(seed, "world/pixels", index, pixels.size).reshape(pixels.shape)
    return np.round(255 * np.clip(pixels, 0, 1)).astype(np.uint8)


def _outline(corners: int, between: float | None) -> NDArray[np.complex128]:
    """Points around 0 that enclose an area of one."""
    between = between or math.cos(math.pi / corners)
    points = np.tile([1, between], corners) * np.exp(1j * np.pi * np.arange(2 * corners) / corners)
    return points / math.sqrt(corners * between * math.sin(math.pi / corners))
