"""The sheet that tells a collector what to photograph, and the check of what comes back."""

import csv
import io
import re
from collections import defaultdict
from itertools import product
from string import ascii_uppercase

from capsule.data.files.tables import read_records
from capsule.errors import InputError
from capsule.study.album import Album
from capsule.study.inputs import pin_of
from capsule.study.item_settings import Collection
from capsule.study.labels import Shot, Thing

COLUMNS = ("round", "class", "object", "picture", "caption")
ADVICE = """\
Show one object in each, well inside the central square: the model sees nothing outside it.
Within a round, keep one setting for all classes, or the background would give the class away.
Between rounds, change the place, the light or the viewpoint. Keep the camera's files unedited.
Name each file as the column `picture` says, or write its own name there.
Once all the photographs exist, describe each in the column `caption`, in your own words.
The captions and the objects' names go into the record. The photographs do not, unless as thumbnails."""


def blank_sheet(collection: Collection) -> bytes:
    letters, text = dict(zip(collection.rounds, ascii_uppercase, strict=False)), io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    for (number, part), name in product(collection.part_of_round().items(), collection.classes):
        writer.writerow([number, name, f"{name} {letters[part]}", f"round{number}-{name}", ""])
    return text.getvalue().encode("utf-8-sig")  # The mark has Excel save it as UTF-8 again.


def instructions(collection: Collection) -> str:
    rounds: dict[str, list[str]] = defaultdict(list)
    for number, part in collection.part_of_round().items():
        rounds[part].append(number)
    lines = [f"Gather {len(rounds)} different objects of each class: {', '.join(collection.classes)}."]
    for letter, (part, numbers) in zip(ascii_uppercase, rounds.items(), strict=False):
        lines.append(
            f"In each of the rounds {', '.join(numbers)} ({part}), photograph every object {letter}."
        )
    return "\n".join([*lines, ADVICE])


def from_sheet(data: bytes, name: str, album: Album, collection: Collection) -> dict[str, Thing]:
    """Every problem is told at once. The things are in the plan's order, whatever the sheet's."""
    parts, problems = collection.part_of_round(), []
    planned = {(number, kind): f"round{number}-{kind}" for number, kind in product(parts, collection.classes)}
    things: dict[str, Thing] = {}
    uses: dict[str, set[str]] = defaultdict(set)
    owners: dict[str, str] = {}
    for line, row in read_records(data, name, COLUMNS, may_be_empty=COLUMNS):
        number, kind = row["round"].lstrip("0").removesuffix(".0"), row["class"].casefold()
        item = planned.get((number, kind))
        if item is None or item in things:
            fault = "is there twice" if item else "is not in the plan"
            problems.append(f"line {line}: {row['class']!r} in round {row['round']!r} {fault}")
            continue
        problems += [f"line {line}: {column} is empty" for column in COLUMNS if not row[column]]
        # Objects called "A" and "B" are told apart by their class.
        source = " ".join(re.findall(r"[^\W_]+", row["object"].casefold()))
        source = source if kind.replace("-", " ") in source else f"{kind} {source}"
        uses[source].add(parts[number])
        picture = album.name_of(row["picture"])
        tags = {"part": parts[number], "group": f"round {number}", "source": source}
        things[item] = Thing([Shot(picture)], [row["caption"]], tags=tags, classes={"class": kind})
        if picture not in album.paths:
            problems += [f"line {line}: there is no picture {picture} in {album.root}"] * bool(picture)
        elif (owner := owners.setdefault(pin_of(album.paths[picture]).sha256, item)) != item:
            problems.append(f"line {line}: {picture} is the same file as the picture of {owner}")
    problems += [f"round {n} has no {kind}" for (n, kind), item in planned.items() if item not in things]
    problems += [
        f"the object {source!r} is in {' and '.join(sorted(used))}, which need different objects"
        for source, used in uses.items()
        if len(used) > 1
    ]
    if problems:
        raise InputError("\n  ".join([f"The collection in {name} is not yet complete and sound:", *problems]))
    return {item: things[item] for item in planned.values()}
