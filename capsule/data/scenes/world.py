"""The synthetic world as each modality sees it. Vision is given pixels, and nothing about what was drawn."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.distance import cdist
from skimage.segmentation import watershed

from capsule.data.scenes import render
from capsule.solvers.arrays import Matrix

FOREGROUND = 0.2  # How far a colour is from the background's.
SMALLEST_SEGMENT = 20
HARMONICS = np.arange(3, 9)


class Descriptor(NamedTuple):
    colour: Matrix
    outline: Matrix  # The magnitudes of angular harmonics, which neither turning nor scaling changes.
    log_area: Matrix
    company: Matrix  # How many segments share the picture.


# The distance at which two segments stop looking alike, for each part of a descriptor.
BANDWIDTHS = (0.2, 0.08, 0.3, 0.5)


def observe(count: int, seed: int) -> dict[str, NDArray[np.float32]]:
    """The features of both views, with a row for each scene."""
    scenes = render.draw_scenes(count, seed)
    sets = [describe(render.picture(scene, seed, index)) for index, scene in enumerate(scenes)]
    values, vectors = np.linalg.eigh(set_kernel(sets))
    # The kernel's symmetric root has rows whose inner products are the kernel, and it is unique.
    root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    return {"pixels": root.astype(np.float32), "captions": np.array([*map(render.caption, scenes)])}


def segment(pixels: NDArray[np.uint8]) -> NDArray[np.int32]:
    """Watershed on the depth within the foreground, from each blob's core. The background is 0."""
    colours = pixels / 255
    foreground = np.linalg.norm(colours - np.median(colours, axis=(0, 1)), axis=2) > FOREGROUND
    depth = ndimage.distance_transform_edt(foreground)
    cores, _ = ndimage.label(depth > 0.6 * depth.max(), np.ones((3, 3)))
    return watershed(-depth, cores, mask=foreground, connectivity=2)


def describe(pixels: NDArray[np.uint8]) -> list[Descriptor]:
    labels = segment(pixels)
    masks = [labels == label for label in range(1, labels.max() + 1)]
    masks = [mask for mask in masks if mask.sum() >= SMALLEST_SEGMENT]
    descriptors = []
    for mask in masks:
        places = np.argwhere(mask) @ [1, 1j]
        places -= places.mean()
        weights = np.abs(places) ** 2
        outline = np.abs(np.exp(1j * np.outer(HARMONICS, np.angle(places))) @ weights) / weights.sum()
        colour = pixels[mask].mean(axis=0) / 255
        descriptors.append(Descriptor(colour, outline, np.log([len(places)]), np.array([len(masks)])))
    return descriptors


def set_kernel(sets: list[list[Descriptor]]) -> Matrix:
    """For two scenes, the mean over their pairs of segments of a sum of Gaussian kernels."""
    parts = zip(*(descriptor for members in sets for descriptor in members), strict=True)
    kernel = sum(
        np.exp(-cdist(part, part, "sqeuclidean") / (2 * bandwidth**2))
        for part, bandwidth in zip(parts, BANDWIDTHS, strict=True)
    )
    sizes = np.array([len(members) for members in sets])
    means = np.repeat(np.eye(len(sets)) / sizes, sizes, axis=1)
    return means @ kernel @ means.T
