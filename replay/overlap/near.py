"""Near-duplicates. Each listed pair is measured, and one pass over all cosines shows that none is missing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from replay.deadline import Deadline
from replay.manifest import SIDES
from replay.overlap.lists import check_list, check_sheet
from replay.record import Record
from replay.shapes import agree, conform, require
from replay.vectors import blocks, read_view, unit_rows

Matrix = NDArray[Any]

BAND = 5e-5
DEPTH = 512  # A float32 sum of this many terms is off by 3e-5 at the very worst.
TILE = 2_048
COSINE_MARGIN = 1e-9


def near_duplicates(record: Record, where: str) -> tuple[dict[str, Any] | None, bool]:
    """The cell's key, once it agrees, and whether it is borderline."""
    if not record.manifest["x"]:
        return None, False
    [cell], threshold = record.cells, float(record.settings["threshold"])
    x, y = read_view(record, "x", cell.x), read_view(record, "y", cell.y)
    agree(y.shape[1], x.shape[1], "array", f"features/y/{cell.y}.npy, its columns")
    found, where = cell.reported["near_duplicates"], f"{where}, near_duplicates"
    shape = {
        side: {
            "all": (len(own),),
            "rows": [range(len(own))],
            "nearest": [range(len(other))],
            "cosines": [float],
        }
        for side, own, other in (("x", x, y), ("y", y, x))
    }
    conform(found, {"threshold": float, **shape}, where)
    agree(found["threshold"], threshold, "threshold", where)
    borderline, bests = False, _best_cosines(x, y, record.deadline)
    for side, views, best in zip(SIDES, ((x, y), (y, x)), bests, strict=True):
        borderline |= _check_side(found[side], views, best, threshold, f"{where}, {side}")
        check_list(record, f"near-{side}.txt", [record.items[side]["id"][row] for row in found[side]["rows"]])
    x_ids, y_ids = (record.items[side]["id"] for side in SIDES)
    listed = zip(*(found["x"][key] for key in ("rows", "nearest", "cosines")), strict=True)
    rows = [(x_ids[row], y_ids[nearest], f"{cosine:.6f}") for row, nearest, cosine in listed]
    check_sheet(record, "near.csv", [(*SIDES, "cosine"), *rows])
    return found, borderline


def _best_cosines(x: Matrix, y: Matrix, deadline: Deadline) -> tuple[Matrix, Matrix]:
    """The row and column maxima, (n,) and (m,), of the cosines between the rows of x (n, d) and y (m, d).

    The products are in float32, as the format allows, which halves their time.
    """
    x_best, y_best = np.full(len(x), -np.inf), np.full(len(y), -np.inf)
    y_tiles = [(across, unit_rows(y[across]).astype(np.float32)) for across in blocks(len(y), TILE)]
    for down in blocks(len(x), TILE):
        left = unit_rows(x[down]).astype(np.float32)
        for across, right in y_tiles:
            deadline.check()
            cosines = np.matmul(left[:, :DEPTH], right[:, :DEPTH].T)
            for start in range(DEPTH, x.shape[1], DEPTH):
                cosines += np.matmul(left[:, start : start + DEPTH], right[:, start : start + DEPTH].T)
            x_best[down] = np.maximum(x_best[down], cosines.max(axis=1))
            y_best[across] = np.maximum(y_best[across], cosines.max(axis=0))
    return x_best, y_best


def _check_side(found: Any, views: tuple[Matrix, Matrix], best: Matrix, threshold: float, where: str) -> bool:
    """Whether a row that is not listed reaches the threshold, within the band."""
    rows, nearest = np.array(found["rows"], np.intp), np.array(found["nearest"], np.intp)
    require((np.diff(rows) > 0).all(), "rows", where, "increasing rows", found["rows"])
    for key in ("nearest", "cosines"):
        require(len(found[key]) == len(rows), key, where, f"{len(rows)} entries", len(found[key]))
    for block in blocks(len(rows), TILE):
        own, other = unit_rows(views[0][rows[block]]), unit_rows(views[1][nearest[block]])
        measured = np.einsum("ij,ij->i", own, other).tolist()
        for row, cosine, exact in zip(rows[block], found["cosines"][block], measured, strict=True):
            place, most = f"{where}, row {row} of `rows` and its `nearest`", float(best[row])
            agree(cosine, exact, "cosines", place, COSINE_MARGIN)
            require(cosine >= threshold, "cosines", place, f"at least the threshold, {threshold}", cosine)
            require(most <= cosine + BAND, "nearest", place, f"the nearest row, at {most:.6f}", cosine)
    best[rows] = -np.inf
    row, most = int(best.argmax()), float(best.max())
    expected = f"a cosine below {threshold} for a row that is not listed"
    require(most < threshold + BAND, "rows", f"{where}, row {row}", expected, most)
    return most >= threshold
