"""Both sides in a plane, before and after the map.

The plane is that of two principal axes. A nonlinear embedding would look tidier, but it can part rows that
the map brought together, and join rows that it left apart.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from matplotlib.patches import Rectangle

from capsule.analyses.align.experiment import Experiment
from capsule.analyses.align.rows.sets import row_sets
from capsule.analyses.align.stored import stored_map, stored_maps
from capsule.draws import shuffle
from capsule.parallel import repeatable
from capsule.record.reading import Record
from capsule.report.content import UNCHECKED, Panels, Plot, Section, first_of, shortened
from capsule.report.drawing import HALF, INK, MUTED, PALE, RULE, canvas
from capsule.solvers.arrays import Matrix
from capsule.solvers.linear import prepare
from capsule.study.items import Items
from capsule.study.manifest import SIDES, Json, Side, by_view_pair, view_pair_of

MOST_ROWS, MOST_VIEW_PAIRS = 1_500, 2
LEAST_VARIANCE = 1e-6  # Less is rounding, which must not be magnified.
SIDE_COLOURS = {"x": "#28344a", "y": "#e8a33d"}
# The largest classes get the first, which are the easiest to tell apart with any colour vision.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#d9b500"),
    *("#5b2a86", "#8c1d40", "#8ab833", "#7a5230", "#00535e", "#ff9d8a"),
)
GREY, SECTORS = "#cfd1d4", 6
# In points, from the top left corner, as in the SVG.
WIDTH, LEFT, TOP, PANEL, GAP, LINE = 72 * HALF, 18, 54, 152, 6, 12
SHORT_LABEL = 28  # Characters that fit under a panel.
LAYERS = 6  # The colours take turns, so that none hides another by being drawn last.
ROUND = 'style="stroke-linecap:round"'  # On each path, or matplotlib's style sheet overrides it.


class Sample(NamedTuple):
    """The rows of one side that are drawn, and the class sizes among all. No class is the empty one."""

    rows: list[int]
    ids: list[str]
    classes: list[str]
    sizes: Counter[str]


class Plane(NamedTuple):
    """Places within the unit square for some sides, and the share of each one's variance that they keep."""

    places: dict[Side, Matrix]
    kept: dict[Side, float]


class Colouring(NamedTuple):
    colours: dict[Side, list[str]]
    legend: list[tuple[str, str]]  # Colours, and what they stand for.
    note: str


def sections(record: Record, experiment: Experiment) -> list[Section]:
    maps = [
        next((found for found in stored if found[1] == experiment.graded_fit), stored[0])
        for cells in by_view_pair(record.results["cells"]).values()
        if (stored := [*stored_maps(cells)])
    ]
    if not maps:
        return []
    samples, plots = _samples(record, experiment), []
    notes = dict.fromkeys([_rows_note(experiment, samples)])
    for cell, fit in maps[:MOST_VIEW_PAIRS]:
        fitted = stored_map(record, cell, fit)
        x, y = (record.view(side, cell[side])[samples[side].rows] for side in SIDES)
        with repeatable():
            before: dict[Side, Matrix] = {"x": prepare(x, fitted.x_mean), "y": prepare(y, fitted.y_mean)}
            after = plane({"x": fitted.transform(x), "y": before["y"]})
            if x.shape[1] == y.shape[1]:
                planes = [plane(before)]
                note = "Before the map the columns of x are taken for those of y, which may be unrelated."
            else:
                planes = [plane({side: before[side]}) for side in SIDES]
                note = (
                    "Sides of different widths share no space before the map, so each then has a plane of "
                    "its own, and places cannot be compared between the two."
                )
        colouring = _by_class(samples) or _by_partner(record, samples, after) or _by_side(samples)
        notes |= dict.fromkeys([note, colouring.note])
        names = [_name(record, side, cell[side]) for side in SIDES]
        plots.append(_plot(cell, fit, names, planes, after, colouring))
    caution = (
        "Overlap in a plane is no evidence of a right map: a blind fit is chosen to make the sides overlap, "
        "a wrong map does so too, and the plane hides every other direction. The picture can show groups "
        "that were exchanged or left without a counterpart. It cannot show whether single items are matched."
    )
    note = " ".join(notes) + first_of(len(plots), len(maps), "view pairs")
    note += f" The places are worked out {UNCHECKED}."
    return [Section("Both sides in one plane", [caution, Panels(note, plots, 2)])]


def _samples(record: Record, experiment: Experiment) -> dict[Side, Sample]:
    """Drawn by id, so that partners are drawn together. Their order is random too."""
    ids = {side: record.ids(side) for side in SIDES}
    rows = {side: [*range(len(ids[side]))] for side in SIDES}
    classes = {side: record.items[side].get("class") for side in SIDES}
    if experiment.design:
        sets = row_sets(experiment, Items(record.items, {}, tables=record.items["tables"]), True, 0)
        score = experiment.scores[experiment.graded_score]
        for side, name in zip(SIDES, (score.queries, score.gallery), strict=True):
            rows[side], classes[side] = sets.rows(side, name).tolist(), sets.column("class", side, name)
    names = dict.fromkeys(ids["x"] + ids["y"])
    rank = dict(zip(names, shuffle(0, "report/plane", 0, len(names)).tolist(), strict=True))
    samples = {}
    for side in SIDES:
        every = classes[side] or [""] * len(rows[side])
        own = zip(rows[side], every, strict=True)
        drawn = sorted((rank[ids[side][row]], row, name) for row, name in own)[:MOST_ROWS]
        _, chosen, labels = map(list, zip(*drawn, strict=True))
        samples[side] = Sample(chosen, [ids[side][row] for row in chosen], labels, Counter(every))
    return samples


def _rows_note(experiment: Experiment, samples: dict[Side, Sample]) -> str:
    x, y = (
        f"all {total:,}"
        if (total := own.sizes.total()) <= MOST_ROWS
        else f"a random {MOST_ROWS:,} of the {total:,}"
        for own in samples.values()
    )
    which = f"from the score “{experiment.graded_score}”" if experiment.design else "fitted or not"
    return (
        f"A dot is a row, centred and at unit length: {x} of x and {y} of y, {which}. The axes are the first "
        "two principal components. A percentage is the share of a side's variance that they keep, and each "
        "side is scaled to the same spread."
    )


def plane(sides: dict[Side, Matrix]) -> Plane:
    """The rows of all the `sides`, of one width, on the two leading principal axes of them all.

    Each side is scaled to the same spread. That changes no cosine, and a side whose variance lies in many
    directions would otherwise shrink to a spot within the other.
    """
    rows = np.vstack([*sides.values()])
    rows -= rows.mean(axis=0)
    # Subspace iteration, since a whole decomposition of wide rows would take longer than the page.
    basis = np.linalg.qr(rows[:: max(1, len(rows) // 16)].T).Q
    for _ in range(12):
        basis = np.linalg.qr(rows.T @ (rows @ basis)).Q
    left, lengths, _ = np.linalg.svd(rows @ basis, full_matrices=False)
    places = np.zeros((len(rows), 2))
    places[:, : len(lengths)] = left[:, :2] * lengths[:2]
    places *= np.where((places**3).sum(axis=0) < 0, -1, 1)  # LAPACK may give either sign.
    owners, kept = np.repeat([*sides], [len(own) for own in sides.values()]), {}
    for side in sides:
        own = owners == side
        within, whole = (float((part[own] ** 2).sum(axis=1).mean()) for part in (places, rows))
        kept[side] = within / max(whole, LEAST_VARIANCE)
        places[own] /= max(within, LEAST_VARIANCE) ** 0.5
    low, high = places.min(axis=0), places.max(axis=0)
    places = 0.5 + (places - (low + high) / 2) / max((high - low).max(), 1)
    return Plane({side: places[owners == side] for side in sides}, kept)


def _by_class(samples: dict[Side, Sample]) -> Colouring | None:
    counts = samples["x"].sizes + samples["y"].sizes
    unclassed = counts.pop("", 0)
    if not counts:
        return None
    colour_of = dict(zip(sorted(counts, key=lambda name: (-counts[name], name)), COLOURS, strict=False))
    legend = []
    for name, colour in colour_of.items():
        sides = [side for side in SIDES if name in samples[side].sizes]
        only = f" ({sides[0]} only)" if len(sides) == 1 else ""
        legend.append((colour, shortened(name, 2 * SHORT_LABEL - len(only)) + only))
    others = len(counts) - len(colour_of)
    rest = [f"{others:,} more"] * bool(others) + ["no class"] * bool(unclassed)
    legend += [(GREY, ", or ".join(rest))] * bool(rest)
    which = f"the {len(colour_of)} largest classes" if others else "the classes"
    return Colouring(
        {side: [colour_of.get(name, GREY) for name in samples[side].classes] for side in SIDES},
        legend,
        f"The lower panels colour {which}. Under a right map, a colour lies in the same place in both.",
    )


def _by_partner(record: Record, samples: dict[Side, Sample], after: Plane) -> Colouring | None:
    """With no classes, true pairs can still show which region of x went where in y."""
    if not record.manifest["paired"]:
        return None
    across, up = (after.places["x"] - after.places["x"].mean(axis=0)).T
    sectors = np.floor(np.arctan2(up, across) / (2 * np.pi) * SECTORS).astype(int) % SECTORS
    colour_of = {name: COLOURS[sector] for name, sector in zip(samples["x"].ids, sectors, strict=True)}
    return Colouring(
        {side: [colour_of.get(name, GREY) for name in samples[side].ids] for side in SIDES},
        [(COLOURS[0], "Each colour: a sector of the mapped x, and its partners in y")],
        f"There are no classes, so the mapped rows of x are cut into {SECTORS} coloured sectors. A row of y "
        "has the colour of its true partner, or is grey if none is drawn. Under a right map, y repeats the "
        "pattern of x.",
    )


def _by_side(samples: dict[Side, Sample]) -> Colouring:
    colours = {side: [SIDE_COLOURS[side]] * len(samples[side].rows) for side in SIDES}
    return Colouring(colours, [], "With no labels and no true pairs, a colour only tells the side.")


def _name(record: Record, side: Side, view: str) -> str:
    """The commands call a view after its side, so its file says more."""
    name = view if view != side else record.manifest[side][view].get("features", side).rpartition("/")[2]
    return side if name in (side, f"{side}.npy") else f"{side}: {shortened(name, 22)}"


def _plot(
    cell: Json, fit: str, names: list[str], before: list[Plane], after: Plane, colouring: Colouring
) -> Plot:
    """A column before the map and one after it. The rows have both sides, then x, then y."""
    bottom = TOP + 3 * (PANEL + GAP)
    long = any(len(label) > SHORT_LABEL for _, label in colouring.legend)
    lines = len(colouring.legend) if long else (len(colouring.legend) + 1) // 2
    height = bottom + LINE * lines + GAP
    radius = float(np.clip(30 / max(map(len, after.places.values())) ** 0.5, 1, 2.5))
    subtitle = shortened(f"{view_pair_of(cell)}: the {fit} map of seed {cell['seed']}", 60)
    with canvas(HALF, height / 72, "Both sides, before and after the map", subtitle) as drawing:
        drawing.figure.set_layout_engine("none")
        axes, marks = drawing.axes, []
        axes.set(position=(0, 0, 1, 1), xlim=(0, WIDTH), ylim=(height, 0))
        axes.set_axis_off()
        for row, title in enumerate(("both sides", *names)):
            middle = TOP + row * (PANEL + GAP) + PANEL / 2
            axes.text(LEFT / 2, middle, title, size=9, rotation=90, ha="center", va="center")
        for column, (stage, planes) in enumerate((("before", before), ("after", [after]))):
            left = LEFT + column * (PANEL + GAP)
            axes.text(left + PANEL / 2, TOP - 6, stage, size=9, ha="center")
            for row, sides in enumerate((SIDES, ("x",), ("y",))):
                corner = left, TOP + row * (PANEL + GAP)
                own = next((found for found in planes if found.places.keys() >= {*sides}), None)
                _frame(axes, corner, own, sides)
                if own:
                    colours = {
                        side: colouring.colours[side] if row else [SIDE_COLOURS[side]] * len(own.places[side])
                        for side in sides
                    }
                    marks.append(_dots(f"{stage}-{''.join(sides)}", corner, own, colours, radius))
        for place, (colour, label) in enumerate(colouring.legend):
            column, line = divmod(place, lines)
            _key(axes, LEFT + 4 + column * (PANEL + GAP), bottom + LINE * (line + 0.5), colour, label)
        plot = drawing.plot(f"plane-{cell['x']}__{cell['y']}")
    return plot._replace(svg=f"{plot.svg.rpartition('</svg>')[0]}{''.join(marks)}</svg>\n")


def _frame(axes: Any, corner: tuple[int, int], shown: Plane | None, sides: Sequence[Side]) -> None:
    left, top = corner
    axes.add_patch(Rectangle(corner, PANEL, PANEL, fill=not shown, facecolor=PALE, edgecolor=RULE, lw=0.6))
    if not shown:
        words = "No common plane:\nthe sides differ in width"
        axes.text(left + PANEL / 2, top + PANEL / 2, words, color=MUTED, size=8, ha="center", va="center")
    elif len(sides) == 1:
        words = (
            f"{'PC 1 and 2' if len(shown.places) > 1 else 'Its own PC 1 and 2'}: {shown.kept[sides[0]]:.0%}"
        )
        axes.text(left + 4, top + PANEL - 7, words, color=MUTED, size=7, va="center")
    else:
        for place, side in enumerate(sides):
            _key(axes, left + 8 + 24 * place, top + PANEL - 7, SIDE_COLOURS[side], side)


def _key(axes: Any, left: float, middle: float, colour: str, label: str) -> None:
    axes.plot(left, middle, "o", color=colour, markersize=6, markeredgewidth=0)
    axes.text(left + 7, middle, label, color=INK, size=8, va="center")


def _dots(
    name: str, corner: tuple[int, int], shown: Plane, colours: dict[Side, list[str]], radius: float
) -> str:
    """Dots as short round strokes on a fine grid, which take a tenth of the bytes of matplotlib's markers."""
    span, margin, grid = PANEL - 22, (11, 6), 999
    places = np.vstack([shown.places[side] * (1, -1) + (0, 1) for side in colours])
    paths = "".join(
        f'<path stroke="{colour}" {ROUND} d="{"".join(f"M{across} {down}h.1" for across, down in dots)}"/>'
        for colour, dots in _layers(np.rint(grid * places).astype(int).tolist(), [*colours.values()])
    )
    left, top = np.add(corner, margin)
    return (
        f'<g id="{name}" transform="translate({left} {top}) scale({span / grid:.5f})" fill="none" '
        f'stroke-opacity="0.8" stroke-width="{2 * radius * grid / span:.1f}">'
        f"{paths}</g>\n"
    )


def _layers(places: list[list[int]], colours: list[list[str]]) -> Iterator[tuple[str, list[list[int]]]]:
    """The places of one colour at a time, with grey beneath all others."""
    flat = (colour for own in colours for colour in own)
    keys = [(-1 if colour == GREY else dot % LAYERS, colour) for dot, colour in enumerate(flat)]
    for (_, colour), dots in groupby(sorted(range(len(keys)), key=keys.__getitem__), keys.__getitem__):
        yield colour, [places[dot] for dot in dots]
