"""Stanford's `paragraphs_v1.json`, and Visual Genome's `image_data.json`, which links it to COCO."""

from msgspec import Struct

from capsule.data.datasets.decoding import decode
from capsule.errors import InputError


class Paragraph(Struct, frozen=True, gc=False):
    image_id: int  # Visual Genome's, not COCO's.
    paragraph: str


class _ImageData(Struct, gc=False):
    coco_id: int | None
    # Visual Genome's own driver reads either spelling.
    image_id: int | None = None
    id: int | None = None


def read_paragraphs(data: bytes, name: str) -> list[Paragraph]:
    """In the file's order. A few images have two."""
    paragraphs = decode(data, name, list[Paragraph], "Stanford's paragraphs_v1.json")
    if not paragraphs:
        raise InputError(f"{name} lists no paragraphs. Use the official file.")
    return paragraphs


def read_coco_ids(data: bytes, name: str) -> dict[int, int | None]:
    """Each Visual Genome image's COCO id, if it has one. Several images may have the same."""
    coco_ids: dict[int, int | None] = {}
    for place, entry in enumerate(decode(data, name, list[_ImageData], "Visual Genome's image_data.json")):
        image = entry.id if entry.image_id is None else entry.image_id
        if image is None:
            raise InputError(
                f"{name}: entry {place + 1} has neither an image_id nor an id. Use the official file."
            )
        if coco_ids.setdefault(image, entry.coco_id) != entry.coco_id:
            raise InputError(f"{name} gives the image {image} two different COCO ids. Download it again.")
    if not coco_ids:
        raise InputError(f"{name} lists no images. Use the official file.")
    return coco_ids
