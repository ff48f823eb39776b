"""Items beside their true and chosen labels, with photographs where the record holds thumbnails."""

from collections.abc import Mapping

from capsule.record.reading import Record
from capsule.report.content import Card, Cards, Marked, Section, Sheet, first_of
from capsule.study.manifest import SIDES, Side

MOST_CHOOSERS, MOST_SHOWN = 6, 20


def labels(record: Record, side: Side) -> list[str]:
    """A row's first text, or else its id."""
    columns = record.items[side]
    return [texts[0] for texts in columns["texts"]] if "texts" in columns else columns["id"]


def pictured_side(record: Record) -> Side | None:
    return next((side for side in SIDES if f"thumbnails/{side}/0.jpg" in record.hashes), None)


def section(
    record: Record,
    side: Side,
    chosen: Mapping[str, Mapping[int, int]],
    note: str,
    class_of: Mapping[str, str] | None = None,
) -> Section:
    """`chosen` has, for each chooser, the row of the other side that it gave to rows of `side`.

    With `class_of` each id, any label of the right class is ticked.
    """
    other: Side = "y" if side == "x" else "x"
    ids, other_ids, names = record.items[side]["id"], record.items[other]["id"], labels(record, other)
    paired = record.manifest["paired"]
    true_label = dict(zip(other_ids, names, strict=True))

    def entry(row: int, choice: int | None) -> str:
        if choice is None:
            return "-"
        own, given = ids[row], other_ids[choice]
        is_right = class_of[own] == class_of[given] if class_of else paired and own == given
        return Marked(names[choice]) if is_right else names[choice]

    rows = sorted({row for choices in chosen.values() for row in choices})
    table = [
        [true_label[ids[row]] if paired else ids[row], *(entry(row, c.get(row)) for c in chosen.values())]
        for row in rows
    ]
    sheet = Sheet(
        "choices",
        ["true label" if paired else "item", *chosen],
        table,
        most=MOST_SHOWN,
        labels=1 + len(chosen),
    )
    if paired:
        note += f" A tick marks {'one of the right class' if class_of else 'the true one'}."
        if any(text == label and not isinstance(text, Marked) for label, *texts in table for text in texts):
            note += " Where the right words have no tick, they are another item's label."
    if pictured_side(record) != side:
        return Section("What was chosen for each item", [note, sheet])
    cards = [
        Card(record.read(f"thumbnails/{side}/{row}.jpg"), label, [*zip(chosen, entries, strict=True)])
        for row, (label, *entries) in zip(rows[:MOST_SHOWN], table, strict=False)
    ]
    note += first_of(MOST_SHOWN, len(rows), "photographs")
    return Section("What was chosen for each photograph", [note, Cards(cards, sheet)])
