"""COCO's annotation files, such as `captions_val2014.json` and `instances_val2014.json`."""

from collections import defaultdict
from typing import NamedTuple

from msgspec import Struct

from capsule.data.datasets.decoding import decode
from capsule.errors import InputError


class Image(NamedTuple):
    id: int
    file_name: str
    captions: list[str]


class _Listed(Struct, gc=False):
    id: int
    file_name: str


class _Annotation(Struct, gc=False):
    image_id: int
    caption: str | None = None


class _AnyFile(Struct):
    images: list[_Listed]
    annotations: list[_Annotation] = []  # The test splits' files have none.


class _Instance(Struct, gc=False):
    image_id: int
    category_id: int
    area: float


class _Category(Struct):
    id: int
    name: str


class _InstancesFile(Struct):
    annotations: list[_Instance]
    categories: list[_Category]


def read_images(data: bytes, name: str) -> list[Image]:
    """The images of any annotation file. They and their captions are in the file's order."""
    content = decode(data, name, _AnyFile, "a COCO annotation file")
    images: dict[int, Image] = {}
    for listed in content.images:
        if listed.id in images:
            raise InputError(f"{name} lists the image {listed.id} twice. Keep one entry for each image.")
        images[listed.id] = Image(listed.id, listed.file_name, [])
    if not images:
        raise InputError(f"{name} lists no images. Use the official file.")
    for annotation in content.annotations:
        if annotation.caption is not None:
            if annotation.image_id not in images:
                raise _not_listed(name, "image", annotation.image_id)
            images[annotation.image_id].captions.append(annotation.caption.strip())
    return list(images.values())


def read_categories(data: bytes, name: str) -> dict[int, str]:
    """For each image with objects, the category with the largest total area; on a tie, the lower id."""
    content = decode(data, name, _InstancesFile, "a COCO instances file")
    names = {category.id: category.name for category in content.categories}
    areas: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    for instance in content.annotations:
        if instance.category_id not in names:
            raise _not_listed(name, "category", instance.category_id)
        areas[instance.image_id][instance.category_id] += instance.area
    return {image: names[max(sorted(area), key=area.__getitem__)] for image, area in areas.items()}


def _not_listed(name: str, kind: str, number: int) -> InputError:
    return InputError(
        f"{name} has an annotation of the {kind} {number}, which it does not list. "
        "If the file was cut down, remove those annotations too."
    )
