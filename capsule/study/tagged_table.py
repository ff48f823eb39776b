"""A user's own table for a design: each row says which part, group, source and classes its item has."""

from capsule.data.files.source import unpack
from capsule.data.files.tables import read_records
from capsule.errors import InputError, listed
from capsule.study.album import Album
from capsule.study.label_table import PICTURE_COLUMNS, SECONDS_COLUMN, TEXT_COLUMNS, shot_at
from capsule.study.labels import TAGS, Thing
from capsule.terminal import say

MOST_ROWS = 2_000_000


def from_table(
    data: bytes, name: str, album: Album | None, text_column: str | None, *, needs_texts: bool
) -> dict[str, Thing]:
    """Rows with one id are one thing. `class` is the first set of classes, and `class verb` another."""
    # Counted before parsing, which would take a minute.
    if (lines := unpack(data, name)[0].count(b"\n") - 1) > MOST_ROWS:
        raise InputError(f"{name} has {lines:,} rows, and a design takes at most {MOST_ROWS:,}. List fewer.")
    chosen = [text_column.strip().casefold()] if text_column else []
    rows = read_records(data, name, ["id", *chosen], [*TAGS, "class", *PICTURE_COLUMNS, *TEXT_COLUMNS])
    titles = list(rows[0][1])
    pictures = [title for title in titles if album and title in PICTURE_COLUMNS]
    texts = chosen or [title for title in titles if needs_texts and title in TEXT_COLUMNS]
    if len(texts) > 1:
        raise InputError(
            f"{name}: the texts could be in {listed(texts)}. Name one as text_column in [items]."
        )
    tags = [title for title in TAGS if title in titles]
    classes = sorted((title for title in titles if title.split(" ")[0] == "class"), key="class".__ne__)
    used = {"", "id", *pictures, *[SECONDS_COLUMN] * bool(pictures), *texts, *tags, *classes}
    if unused := [title for title in titles if title not in used]:
        say(f"{name}: these columns are not used: {listed(unused)}")
    things: dict[str, Thing] = {}
    for line, row in rows:
        if empty := [title for title in (*tags, *classes) if not row[title]]:
            raise InputError(f"{name}, line {line}: {empty[0]} is empty. Fill it in, or remove the row.")
        found = Thing(
            tags={title: row[title] for title in tags},
            classes={title.removeprefix("class ").strip(): row[title] for title in classes},
        )
        thing = things.setdefault(row["id"], found)
        if (thing.tags, thing.classes) != (found.tags, found.classes):
            raise InputError(
                f"{name}, line {line}: {row['id']} has another {listed(tags + classes)} above. "
                "Make its rows agree, or give them different ids."
            )
        thing.texts += [row[title] for title in texts if row[title] and row[title] not in thing.texts]
        try:
            names = [album.name_of(row[title]) for title in pictures if album and row[title]]
            shots = [shot_at(picture, row.get(SECONDS_COLUMN, "")) for picture in names]
        except InputError as problem:
            raise InputError(f"{name}, line {line}: {problem}") from None
        thing.pictures += [shot for shot in shots if shot not in thing.pictures]
    for title in (*tags, *classes):
        _point_out_lookalikes(name, title, [row[title] for _, row in rows])
    return things


def _point_out_lookalikes(name: str, title: str, values: list[str]) -> None:
    """A patient who is spelt in two ways could be both fitted and scored, and no check would see it."""
    distinct = dict.fromkeys(values)
    spelt = {value.casefold().replace(" ", "").lstrip("0"): value for value in distinct}
    kept = set(spelt.values())
    if alike := [value for value in distinct if value not in kept]:
        say(f"{name}: {listed(alike)} in the column {title} is also spelt in another way, and counts apart.")
