"""Published data sets as a study's things."""

from capsule.data.datasets import coco, epic_kitchens, paragraphs
from capsule.errors import InputError
from capsule.study.album import Album
from capsule.study.inputs import Inputs
from capsule.study.labels import Shot, Thing
from capsule.study.manifest import ItemSource
from capsule.study.missing import require_size

NO_CATEGORY = "none"


def _file(source: ItemSource, inputs: Inputs, location: str) -> tuple[bytes, str]:
    return inputs.read(source.files()[location], location), location


def from_coco(source: ItemSource, inputs: Inputs, *, official: bool) -> dict[str, Thing]:
    """A paragraph's source is the COCO image that it describes, if Visual Genome knows of one."""
    layout, things = source.coco, dict[str, Thing]()
    assert layout
    for part, size in layout.parts.items():
        categories = {}
        if layout.categories:
            categories = coco.read_categories(*_file(source, inputs, layout.annotations("instances", part)))
        images = coco.read_images(*_file(source, inputs, layout.annotations("captions", part)))
        require_size(f"COCO's {part}", "images", size if official else None, len(images))
        for image in images:
            if (name := f"coco-{image.id}") in things:
                raise InputError(
                    f"COCO's image {image.id} is in both {things[name].tags['part']} and {part}. "
                    "Use the official files."
                )
            if "/" in image.file_name:
                raise InputError(
                    f"The file_name of COCO's image {image.id} has a folder in it. Use the official files."
                )
            things[name] = Thing(
                [Shot(f"{part}/{image.file_name}")],
                list(filter(None, image.captions)),
                tags={"part": part, "source": name},
                classes={"category": categories.get(image.id, NO_CATEGORY)} if layout.categories else {},
            )
    if layout.paragraphs and layout.image_data:
        coco_ids = paragraphs.read_coco_ids(*_file(source, inputs, layout.image_data))
        for row, entry in enumerate(paragraphs.read_paragraphs(*_file(source, inputs, layout.paragraphs))):
            if entry.image_id not in coco_ids:
                raise InputError(
                    f"{layout.image_data} lacks the image {entry.image_id}, which has a paragraph. "
                    "Use Visual Genome's whole file."
                )
            known = coco_ids[entry.image_id]
            origin = f"visual-genome-{entry.image_id}" if known is None else f"coco-{known}"
            things[f"paragraph-{row}"] = Thing(
                texts=list(filter(None, [entry.paragraph.strip()])),
                tags={"part": "paragraphs", "source": origin},
                classes={"category": NO_CATEGORY} if layout.categories else {},
            )
    return things


def from_epic_kitchens(
    labels: bytes, source: ItemSource, inputs: Inputs, album: Album | None
) -> dict[str, Thing]:
    """The videos may lie at any depth below the folder, as the official scripts' layouts differ."""
    videos = epic_kitchens.read_videos(*_file(source, inputs, str(source.video_info)))
    files = {video: album.name_of(f"{video}.MP4") for video in videos} if album else {}
    return {
        clip.uid: Thing(
            [Shot(files[clip.video], seconds) for seconds in clip.seconds] if album else [],
            [clip.narration],
            tags={"group": clip.participant, "source": clip.video},
            classes={"noun": clip.noun, "verb": clip.verb},
        )
        for clip in epic_kitchens.read_clips(labels, str(source.table), videos)
    }
