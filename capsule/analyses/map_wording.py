"""A `map` record's results, for people."""

from collections import Counter
from statistics import mean, stdev

from capsule.analyses import Json, Table

FAR_FROM_CHANCE = 0.25  # It chooses a sentence, never a verdict.
DIRECTIONS = {"x_to_y": "x>y", "y_to_x": "y>x"}
VERDICTS = {
    "both work": "The blind map beats its controls, and so does the paired map: these two spaces can "
    "be aligned {how}.",
    "only paired works": "Pairs give a useful map, but the blind fit has not recovered it.",
    "neither works": "Even the paired map does not beat the shuffled and random maps. {doubt} This says "
    "nothing against the blind solver.",
    "investigate": "The controls disagree with the blind fit, or with each other from seed to seed. Check "
    "the pairing, and score on more rows.",
}
GATES = {
    "deeper": "Refining from the paired map reaches a better objective, so the search missed an optimum.",
    "tied": "Refining from the paired map reaches the same objective as the blind fit.",
    "shallower": "The blind fit reaches a better objective than refining from the paired map does.",
}


def table(cells: list[Json]) -> Table:
    if cells[0]["scores"] is None:
        header = ["cell", "rows of x", "rows of y", "known pairs", "objective"]
        return Table(header, [[_name(cell), *_sizes(cell), f"{_objective(cell):.4f}"] for cell in cells])
    rows: list[dict[str, str]] = []
    for cell in cells:
        maps = cell["scores"] | ({"class oracle": cell["oracle"]} if cell["oracle"] else {})
        for kind, scores in maps.items():
            for direction, arrow in DIRECTIONS.items():
                first = direction == "x_to_y"
                label = {
                    "cell": _name(cell) if first and kind == "blind" else "",
                    "map": kind if first else "",
                }
                rows.append(label | {"way": arrow} | _measures(scores[direction]))
    header = list(dict.fromkeys(title for row in rows for title in row))[len(cells) == 1 :]
    return Table(header, [[row.get(title, "-") for title in header] for row in rows])


def _measures(scores: Json) -> dict[str, str]:
    found = {}
    if scores["foscttm"] is not None:
        found["FOSCTTM"] = f"{scores['foscttm']:.4f}"
        found |= {f"R@{k}": f"{value:.1%}" for k, value in zip((1, 5, 10), scores["recall"], strict=True)}
    if hits := scores.get("class_hit"):
        found["class@1"] = f"{hits[0]:.1%}"
    if within := scores.get("within_class"):
        found["FOSCTTM in class"] = f"{within['foscttm']:.3f}"
    return found


def _name(cell: Json) -> str:
    return (
        f"seed {cell['seed']}" if (cell["x"], cell["y"]) == ("x", "y") else cell["name"].replace("__", " + ")
    )


def _sizes(cell: Json) -> list[str]:
    return [f"{cell['rows'][key]:,}" for key in ("x", "y", "known")]


def _objective(cell: Json) -> float:
    return cell["objectives"][cell["chosen"]]


def verdict(results: Json) -> str:
    summary, cells = results["summary"], results["cells"]
    if summary["verdict"] == "unscored":
        return (
            "No true pairs are known, so there is none. The objective does not show that the map is right: "
            "wrong maps reach nearly the same. `capsule apply` uses the map."
        )
    paragraphs = []
    for pairing in summary["pairings"]:
        seeds = [cell for cell in cells if (cell["x"], cell["y"]) == (pairing["x"], pairing["y"])]
        named = f"{pairing['x']} + {pairing['y']}: " if len(summary["pairings"]) > 1 else ""
        paragraphs.append(named + _finding(pairing, seeds))
    lead = [f"{summary['verdict'].capitalize()}."] if len(paragraphs) > 1 else []
    return "\n".join([*lead, *paragraphs])


def _finding(pairing: Json, cells: list[Json]) -> str:
    known, scored = cells[0]["rows"]["known"], cells[0]["rows"]["scored"]
    how = f"from {known:,} known pairs" if known else "without pairs"
    doubt = "The rows may not correspond, or the features may not suit the task."
    if mean(cell["paired_foscttm"] for cell in cells) < FAR_FROM_CHANCE:
        doubt = "It is far from chance, but with so few pairs, clusters or columns, so is luck."
    sentences = [
        f"{pairing['verdict'].capitalize()}.",
        VERDICTS[pairing["verdict"]].format(how=how, doubt=doubt),
    ]
    if all(cell["threshold"] <= 0 for cell in cells):
        sentences[1] = f"But on {scored} scored pairs no map could beat luck: score on more."
    if pairing["verdict"] == "only paired works" and pairing["standing"] == "partial":
        beats = sum(cell["standing"] == "beats" for cell in cells)
        sentences.append(
            f"The result is partial: only {beats} of {len(cells)} seeds beat the controls."
            if beats
            else "Its gain is partial, and a wrong matching of clusters can gain as much by luck."
        )
    luck = min(cell["threshold"] for cell in cells)
    sentences.append(
        f"FOSCTTM on {scored:,} pairs: blind {_spread(cells, 'foscttm')}, paired "
        f"{_spread(cells, 'paired_foscttm')}; luck reaches {max(0, luck):.3f}, and chance is 0.5."
    )
    return "\n".join([" ".join(sentences), *(_gate(cells) if pairing["verdict"] != "neither works" else [])])


def _spread(cells: list[Json], key: str) -> str:
    values = [cell[key] for cell in cells]
    return f"{mean(values):.4f}" + (f" (standard deviation {stdev(values):.4f})" if len(values) > 1 else "")


def _gate(cells: list[Json]) -> list[str]:
    lines = []
    for state in Counter(cell["gate"]["state"] for cell in cells):
        seeds = [cell for cell in cells if cell["gate"]["state"] == state]
        figures = "; ".join(
            f"seed {cell['seed']}: {cell['gate']['objective']:.4f} against {_objective(cell):.4f}"
            for cell in seeds
        )
        line = f"Gate: {state} ({figures}). {GATES[state]}"
        if state != "deeper" and any(cell["standing"] != "beats" for cell in seeds):
            line += " No better optimum was found near the truth: by this objective, the data cannot decide."
        lines.append(line)
    return lines


def changes(cells: list[tuple[Json, Json]]) -> str:
    changed = [
        f"{cell['name']} {reference['standing']} -> {cell['standing']}"
        for cell, reference in cells
        if cell["standing"] != reference["standing"]
    ]
    moved = [abs(cell["foscttm"] - old["foscttm"]) for cell, old in cells if cell["foscttm"] is not None]
    sentence = f"Changed: {'; '.join(changed)}." if changed else "No standing changed."
    return sentence + (f" FOSCTTM moved by at most {max(moved):.2g}." if moved else "")
