"""`study.toml`: what a study is. `docs/manifest.md` describes each key."""

import shutil
import tomllib
from collections.abc import Iterator
from itertools import product
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, StrictBool, StrictInt, model_validator

from capsule import bundled, registry
from capsule.encoders.recipe import EncoderEntry, modality_of
from capsule.errors import InputError
from capsule.names import StudyName, ViewName
from capsule.pins import read_file
from capsule.storage import expanded, writing_to
from capsule.strict import Strict, one_of, validated
from capsule.study.inputs import DATA_PREFIX
from capsule.study.item_settings import Coco, Collection
from capsule.study.scene_settings import Sets, World
from capsule.terminal import say

FORMAT = 2
MAX_CELLS = 10_000
MANIFEST_FILE = "study.toml"
ITEMS_LOCK = "items.lock.json"

Json = dict[str, Any]
Side = Literal["x", "y"]
SIDES: tuple[Side, Side] = ("x", "y")


class View(Strict):
    """One way of seeing a side's items."""

    encoder: EncoderEntry | None = None
    features: str | None = None
    distances: str | None = None
    world: Literal["pixels", "captions"] | None = None
    key: str | None = None
    sets: Sets | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (
            sum(source is not None for source in (self.encoder, self.features, self.distances, self.world))
            != 1
        ):
            raise ValueError("Give exactly one of encoder, features, distances and world")
        if self.file is None and self.key:
            raise ValueError("key goes with features or distances, not with encoder or world")
        if self.sets and not self.encoder:
            raise ValueError("sets goes with encoder")
        if self.sets and self.encoder:
            divided = bool(self.sets.segments or self.sets.boxes)
            if divided != (modality_of(self.encoder) == "image"):
                raise ValueError("sets: An image encoder needs segments or boxes, and a text encoder neither")
        return self

    @property
    def file(self) -> str | None:
        return self.distances if self.features is None else self.features


class ItemSource(Strict):
    table: str | None = None
    layout: Literal["table", "visual-genome", "epic-kitchens"] = "table"
    video_info: str | None = None
    coco: Coco | None = None
    collection: Collection | None = None
    text_column: str | None = None
    pictures: str | None = None
    skip_absent: StrictBool = False
    world: World | None = None
    pair_by: Literal["id", "row"] = "id"
    thumbnails: StrictBool = False

    @model_validator(mode="after")
    def _has_what_its_layout_needs(self) -> Self:
        if self.world and (self.table or self.pictures or self.coco):
            raise ValueError("world makes its own items, so it takes no table or pictures")
        if self.coco and (self.table or self.pictures or self.layout != "table"):
            raise ValueError("coco has its own files, so it takes no table, pictures or layout")
        if self.text_column and not self.table:
            raise ValueError("text_column names a column, but no table of labels is given")
        if self.layout == "visual-genome" and not (self.table and self.pictures):
            raise ValueError('layout = "visual-genome" needs table (the regions file) and pictures')
        if self.collection and not (self.table and self.pictures and self.layout == "table"):
            raise ValueError("collection needs table (the sheet) and pictures, and no other layout")
        clips = self.layout == "epic-kitchens"
        if clips != bool(self.video_info) or (clips and not self.table):
            raise ValueError('layout = "epic-kitchens" goes with table (the action labels) and video_info')
        return self

    def files(self) -> dict[str, str]:
        """Where each further input lies, and what the record calls it."""
        locations = self.coco.locations() if self.coco else [self.video_info]
        return {where: recorded_name(where, "items") for where in locations if where}

    def folders(self) -> list[str]:
        """Where the pictures lie."""
        if self.coco:
            return [f"{self.coco.folder}/{part}" for part in self.coco.parts]
        return [self.pictures] if self.pictures else []

    @staticmethod
    def unrecorded(recorded: Json, *, has_pictures: bool) -> Json:
        """`[items]` that is recorded so. Its folders are made up: a rerun finds each file by its pin."""
        source, files = {key: recorded[key] for key in recorded if key != "files"}, recorded.get("files", [])
        if "coco" in source:
            folder, inside, _ = files[0].rpartition("annotations/")
            further = files[len(source["coco"]["parts"]) * (2 if source["coco"]["categories"] else 1) :]
            places = dict(zip(("paragraphs", "image_data"), further, strict=False))
            places["folder"] = (folder.removesuffix("/") or ".") if inside else "/coco"
            return source | {"coco": source["coco"] | places}
        if has_pictures or "collection" in source or source.get("layout") == "visual-genome":
            source["pictures"] = "pictures"
        return source | ({"video_info": files[0]} if files else {})

    def as_recorded(self) -> dict[str, Any]:
        places = {"table", "pictures", "video_info"}
        recorded = {"thumbnails": self.thumbnails, **self.model_dump(exclude_defaults=True, exclude=places)}
        if self.world:
            recorded["world"] = self.world.model_dump()
        if self.coco:
            recorded["coco"] = self.coco.model_dump(include={"parts", "categories"})
        if self.table:
            recorded["table"] = recorded_name(self.table, "table")
        return recorded | ({"files": list(files.values())} if (files := self.files()) else {})


class Cell(NamedTuple):
    name: str
    x: str
    y: str
    seed: int
    variant: str | None = None  # Its place on the analysis's further axis.

    def heading(self) -> dict[str, Any]:
        """The keys that a cell has in `results.json` even if it failed."""
        return {"name": self.name, "x": self.x, "y": self.y, "seed": self.seed}


def view_pair_of(entry: Json) -> str:
    """The label of a cell's two views, or of an entry of a summary that names two."""
    return f"{entry['x']} + {entry['y']}"


def by_view_pair(cells: list[Json]) -> dict[str, list[Json]]:
    groups: dict[str, list[Json]] = {}
    for cell in cells:
        groups.setdefault(view_pair_of(cell), []).append(cell)
    return groups


class _Named(Strict):
    analysis: Annotated[str, AfterValidator(lambda name: one_of(name, list(registry.ROOMS)))]


class Manifest(Strict):
    """What every study says. An analysis's subclass adds its settings, under the analysis's name."""

    NEEDS_VIEWS: ClassVar[bool] = True

    format: Literal[1, 2] = 2  # A study.toml is spelt alike in both.
    name: StudyName
    title: str = ""
    credit: str = ""
    stand_in: Annotated[str, Field(pattern=r"\S")] | None = None
    follows: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")] | None = None
    analysis: str
    seeds: list[Annotated[StrictInt, Field(ge=0, lt=2**63)]] = Field(default=[0], min_length=1)
    paired: StrictBool = True
    items: ItemSource = ItemSource()
    x: dict[ViewName, View] = Field(default={})
    y: dict[ViewName, View] = Field(default={})
    obtain: dict[str, str] = Field(default={})

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds: A seed is given twice")
        if self.NEEDS_VIEWS and not (self.x and self.y):
            raise ValueError(f"{'y' if self.x else 'x'}: Each side needs a view")
        count = len(self.x) * len(self.y) * sum(map(len, self.variants().values()))
        if count > MAX_CELLS:
            raise ValueError(
                f"The views, conditions and seeds make {count:,} cells; the limit is {MAX_CELLS:,}. "
                "Use fewer, or divide the study"
            )
        if any(bool(view.world) != bool(self.items.world) for *_, view in self.views()):
            raise ValueError("items.world and world views go together, and with no other kind of view")
        regions = self.items.layout == "visual-genome"
        if not regions and any(view.sets and view.sets.boxes for *_, view in self.views()):
            raise ValueError('sets.boxes needs the boxes of a table with layout = "visual-genome"')
        return self

    def views(self) -> Iterator[tuple[Side, str, View]]:
        for side in SIDES:
            for name, view in getattr(self, side).items():
                yield side, name, view

    def encoded_views(self) -> set[str]:
        """As a protocol lock names them."""
        return {f"{side}/{name}" for side, name, view in self.views() if view.encoder}

    def locations(self) -> list[str]:
        """Every file and folder that a run reads."""
        views = [view for *_, view in self.views()]
        files = [self.items.table, *self.items.files(), *(view.file for view in views)]
        folders = self.items.folders() if self.items.pictures or any(view.encoder for view in views) else []
        return list(dict.fromkeys(filter(None, [*files, *self.further_inputs(), *folders])))

    def further_inputs(self) -> list[str]:
        """The files and folders that the analysis's settings name."""
        return []

    @property
    def tagged(self) -> bool:
        """Whether the items say which part each belongs to."""
        return False

    @property
    def scores_late(self) -> bool:
        """Whether no cell is scored until every cell has been solved."""
        return False

    def most_witnesses(self) -> int:
        """In any one cell."""
        return 1

    def variants(self) -> dict[str | None, list[int]]:
        """Each place on the analysis's further axis of cells, and its seeds."""
        return {None: self.seeds}

    def recorded_settings(self) -> Json:
        return getattr(self, self.analysis).model_dump(mode="json", exclude_none=True)

    @classmethod
    def unrecorded_settings(cls, recorded: Json) -> Json:
        """The inverse of `recorded_settings`: the analysis's table, as a `study.toml` could spell it."""
        return recorded

    def cells(self) -> list[Cell]:
        cells = []
        for x, y, (variant, seeds) in product(self.x or [""], self.y or [""], self.variants().items()):
            for seed in seeds:
                parts = (x, y, variant, f"seed{seed}" if len(seeds) > 1 else None)
                cells.append(Cell("__".join(filter(None, parts)) or "join", x, y, seed, variant))
        return cells

    def as_recorded(self) -> dict[str, Any]:
        """Every default filled in, and nothing about where files lie on this machine."""
        recorded = self.model_dump(mode="json", exclude_none=True, exclude={"obtain", self.analysis})
        recorded["items"] = self.items.as_recorded()
        for side, name, view in self.views():
            if view.file is not None:
                kind = "distances" if view.features is None else "features"
                recorded[side][name][kind] = recorded_name(view.file, f"{side}.{name}")
        return recorded | {"format": FORMAT, self.analysis: self.recorded_settings()}


def recorded_name(location: str, role: str) -> str:
    """What a record calls a file. One outside the study's folder keeps only the last part of its path."""
    path = PureWindowsPath(location)  # Reads both kinds of separator.
    inner = PureWindowsPath(location.removeprefix(DATA_PREFIX))
    outside = inner.anchor or ".." in inner.parts or location.startswith("~")
    return f"{role}/{path.name}" if outside else path.as_posix()


def find_study(study: str) -> Path:
    """The folder that a name or path stands for."""
    given = expanded(study)
    if given.name == MANIFEST_FILE:
        given = given.parent
    shelves = [Path("manifests"), bundled.ROOT / "manifests"]
    for folder in (given, *(shelf / study for shelf in shelves)):
        if (folder / MANIFEST_FILE).is_file():
            return _out_of_the_installation(folder).resolve()
    known = sorted({path.parent.name for shelf in shelves for path in shelf.glob(f"*/{MANIFEST_FILE}")})
    raise InputError(
        f"There is no study {study!r}. Give a folder that holds a {MANIFEST_FILE}, "
        f"or one of these names: {', '.join(known)}."
    )


def _out_of_the_installation(folder: Path) -> Path:
    """A study that awaits its data gains a lock and perhaps a time stamp, which must outlive the package."""
    installed = folder.is_relative_to(bundled.PACKAGES / bundled.WHEEL_FOLDER)
    if not installed or (folder / ITEMS_LOCK).exists():
        return folder
    own = Path("manifests", folder.name)
    with writing_to(own):
        shutil.copytree(folder, own, copy_function=shutil.copyfile, dirs_exist_ok=True)
    say(f"Copied the bundled study to {own}, where its locks and evidence will be kept.")
    return own


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST_FILE
    try:
        data = tomllib.loads(read_file(path).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Correct it there; text needs quotation marks."
        ) from None
    return parse_manifest(data, str(path))


def parse_manifest(data: Json, source: str) -> Manifest:
    """As the subclass of the analysis that it names."""
    name = validated(_Named, {key: data[key] for key in data.keys() & {"analysis"}}, source).analysis
    for other in sorted(data.keys() & registry.ROOMS.keys() - {name}):
        raise InputError(f"{source}: {other}: These settings have no effect when the analysis is {name!r}.")
    return validated(registry.module(name, "manifest").MANIFEST, data, source)
