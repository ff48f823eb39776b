"""What the columns of a table of items mean."""

import re
from collections.abc import Sequence

from capsule.data.files.tables import Row, read_table
from capsule.errors import InputError, listed
from capsule.strict import nearest
from capsule.study.album import Album, has_picture_suffix, is_video
from capsule.study.labels import Entry, Shot, Thing, grouped
from capsule.terminal import say

ID_COLUMNS = ("item", "class", "id")
PICTURE_COLUMNS = ("picture", "photo", "photograph", "image", "file", "filename", "file name", "path")
TEXT_COLUMNS = ("text", "label", "caption", "prompt", "description", "word")
SECONDS_COLUMN = "seconds"
SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")


def from_table(
    data: bytes, name: str, album: Album | None, text_column: str | None, *, skip_absent: bool = False
) -> dict[str, Thing]:
    chosen = [text_column.strip().casefold()] if text_column else []
    plurals = [f"{column}s" for column in (*PICTURE_COLUMNS, *TEXT_COLUMNS)]
    table = read_table(data, name, {*ID_COLUMNS, *PICTURE_COLUMNS, *TEXT_COLUMNS, *plurals, *chosen})
    if album and any(has_picture_suffix(cell) and album.candidates(cell) for cell in table.header or ()):
        table = read_table(data, name)  # That was no header, but a picture labelled "path" or the like.
    rows, header = table.rows, table.header
    picture = _picture_column(name, header, rows, album) if album else None
    if header is None and album and picture is not None:
        first = rows[0].cells[picture]
        if not album.candidates(first) and not has_picture_suffix(first.partition("#")[0]):
            say(f"{name}: line {rows[0].line} names no picture, so it is taken as the header.")
            header, rows = [cell.casefold() for cell in rows[0].cells], rows[1:]
    titles = header or [f"column {number + 1}" for number in range(len(rows[0].cells))]

    free = {title: index for index, title in enumerate(titles) if index != picture}
    identity = next((free[title] for title in ID_COLUMNS if title in free and title not in chosen), None)
    seconds = free.get(SECONDS_COLUMN)
    others = [index for index in range(len(titles)) if index not in (picture, identity, seconds)]
    texts = _text_columns(name, titles, others, chosen, rows, identity)
    if unused := [titles[index] or f"column {index + 1}" for index in others if index not in texts]:
        say(f"{name}: the texts are from {listed([titles[i] for i in texts])}; not used: {listed(unused)}")

    if skip_absent and album and picture is not None:
        present = [row for row in rows if album.candidates(row.cells[picture])]
        if len(present) < len(rows):
            say(f"{name}: {len(rows) - len(present):,} rows are left out, as their pictures are absent.")
        rows = present or rows[:1]  # With none, the first row's error says what was looked for.

    entries, problems = [], []
    for row in rows:
        try:
            shot = _shot(row, picture, seconds, album)
            entry = Entry("" if identity is None else row.cells[identity], shot, _filled(row, texts))
            if not entry.id and (identity is not None or not (entry.shot if album else entry.texts)):
                raise InputError(f"{titles[identity if identity is not None else picture or 0]} is empty")
            entries.append(entry)
        except InputError as problem:
            problems.append(f"  line {row.line}: {problem}")
    if problems:
        raise InputError(
            "\n".join([f"{name} has rows that cannot be used. Correct or remove them:", *problems])
        )
    for text in {text for entry in entries for text in entry.texts if SPREADSHEET_ERROR.fullmatch(text)}:
        say(f"{name}: {text} looks like a spreadsheet's error, but is taken as a text.")
    if album and not any(entry.texts for entry in entries):
        say(f"{name} has no texts. They go in a column titled {', '.join(TEXT_COLUMNS)} or the like.")
    return grouped(entries)


def _filled(row: Row, columns: Sequence[int]) -> list[str]:
    return [row.cells[index] for index in columns if row.cells[index]]


def _picture_column(name: str, header: list[str] | None, rows: list[Row], album: Album) -> int:
    """The column that names the most pictures. A title such as `photo` breaks a tie."""

    def evidence(index: int) -> tuple[int, bool, int]:
        cells = [row.cells[index] for row in rows]
        titled = header is not None and header[index].removesuffix("s") in PICTURE_COLUMNS
        # Whole file names count first: a label such as "cat" also fits cat.jpg.
        return sum(map(has_picture_suffix, cells)), titled, sum(bool(album.candidates(c)) for c in cells)

    best = max(range(len(rows[0].cells)), key=lambda index: (evidence(index)[2] > 0, evidence(index)))
    if not any(evidence(best)):
        raise InputError(
            f"No column of {name} names the pictures in {album.root}. Add one, titled `picture`."
        )
    return best


def _text_columns(
    name: str, titles: list[str], others: list[int], chosen: list[str], rows: list[Row], identity: int | None
) -> list[int]:
    """`caption 1`, `caption 2` and so on are several texts of one item."""
    kinds = {index: re.sub(r"s?[\s_.-]*\d*$", "", titles[index]) for index in others}
    if chosen:
        if found := [index for index in others if chosen[0] in (titles[index], kinds[index])]:
            return found
        raise InputError(
            f"{name} has no column {chosen[0]!r}; the nearest is {nearest(chosen[0], titles)!r}."
        )
    candidates = [index for index in others if kinds[index] in TEXT_COLUMNS]

    def has_words(index: int) -> bool:
        return any(row.cells[index] and not row.cells[index].isdigit() for row in rows)

    worded = list(filter(has_words, others))
    if candidates and not any(map(has_words, candidates)):
        candidates += worded  # Class numbers beside their names, perhaps: ask.
    if not candidates and identity is not None:
        if not worded:
            return [identity]
        if titles[identity] != "id" and has_words(identity):
            candidates, kinds[identity] = [identity, *worded], titles[identity]
    # Failing a known title, a column of bare numbers is a counter rather than the labels.
    candidates = candidates or worded or others
    untitled = sum(kinds[index] in ("", "column") for index in candidates)
    if len({kinds[index] for index in candidates}) > 1 or untitled > 1:
        raise InputError(
            f"{name} has several columns that could be the texts: {listed([titles[i] for i in candidates])}. "
            "Name one with --text-column, or as text_column under [items] in the manifest."
        )
    return candidates


def _shot(row: Row, picture: int | None, seconds: int | None, album: Album | None) -> Shot | None:
    if album is None or picture is None or not (written := row.cells[picture]):
        return None
    found = album.candidates(written)
    if not found:
        raise InputError(f"there is no picture {written} in {album.root}")
    if len(found) > 1:
        raise InputError(f"{written} could be {listed(found)}")
    return shot_at(found[0], "" if seconds is None else row.cells[seconds])


def shot_at(picture: str, time: str) -> Shot:
    if not time:
        if is_video(picture):
            raise InputError(f"{picture} is a video, so it needs its frame's time in a column `seconds`")
        return Shot(picture)
    if not re.fullmatch(r"\d{1,9}(\.\d+|,(\d{1,2}|\d{4,}))?", time):
        raise InputError(f"{time} is not a time in seconds, such as 12.5")
    return Shot(picture, float(time.replace(",", ".")))
