"""How often the grade says "items" when it should not, and when it should.

    python -m benchmarks.calibration

In the 200 null problems, partners share at most a group, a recurrence, a lean, a norm, a place in the row
order or a library size. The generators were written without sight of the grade's code or of its answers.
Do not tune either on the other. The real pairs come from the shared data and the bundled digits.
"""

from collections import Counter

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.signal import lfilter
from scipy.stats import ortho_group

import capsule
from benchmarks.inputs import ROOT, SHARED

PROBLEMS, SEEDS = 200, 5
GRADES = ("items", "groups", "none", "refused")
REAL = {
    "pbmc": (SHARED / "pbmc", "rna", "atac"),
    "digits": (ROOT / "manifests/digits", "pixels", "profiles"),
    "things-two-groups": (SHARED / "suite/things-two-groups", "x", "y"),
}


class Draw:
    """One problem's randomness, which remembers the parameters that it picked."""

    def __init__(self, seed):
        self.random, self.picked = np.random.default_rng([13, seed]), {}
        self.rows = self.pick("rows", 300, 300, 350, 400, 400, 500, 500, 600, 800, 1000, 1500)
        self.widths = [self.pick(f"{side}_width", 12, 16, 24, 32, 48, 64, 128) for side in "xy"]

    def pick(self, name, *options):
        """One of the options. A name keeps its first value, so both sides get the same."""
        return self.picked.setdefault(name, options[self.random.integers(len(options))])

    def noise(self, width):
        """Fresh rows of about unit variance, with correlated columns."""
        random, shape = self.random, (self.rows, width)
        rows = {
            "student": lambda: random.normal(size=shape) / np.sqrt(random.chisquare(3, (self.rows, 1))),
            "laplace": lambda: random.laplace(size=shape),
            "skewed": lambda: random.exponential(size=shape) - 1,
            "uniform": lambda: random.uniform(-1, 1, shape),
        }[self.pick("noise", "student", "laplace", "skewed", "uniform")]()
        rows = rows * np.exp(-self.pick("decay", 0, 1, 3) * np.linspace(0, 1, width))
        return self.embed(rows / rows.std(), width)

    def embed(self, rows, width):
        """The rows, turned at random into `width` columns."""
        return rows @ ortho_group.rvs(width, random_state=self.random)[: rows.shape[1]]


def real(name):
    folder, *sides = REAL[name]
    return [np.load(folder / f"{side}.npy") for side in sides]


def shuffled_within_class(draw, name):
    x, y = real(name)
    if name == "pbmc":
        labels = np.array((SHARED / "pbmc/labels.txt").read_text().splitlines())
    else:
        labels = np.array((ROOT / "manifests/digits/digits.txt").read_text().splitlines())
    rows = draw.random.permutation(len(x))[: draw.rows]
    partners = rows.copy()
    for label in np.unique(labels):
        members = labels[rows] == label
        partners[members] = draw.random.permutation(rows[members])
    draw.picked.update(x_width=x.shape[1], y_width=y.shape[1], places="real")
    return x[rows], y[partners]


def groups(draw):
    random = draw.random
    shape = draw.pick("shape", "plain", "covariances", "nested", "batches", "real")
    if shape == "real":
        return shuffled_within_class(draw, draw.pick("source", "digits", "pbmc"))
    count = draw.pick("groups", *range(4 if shape == "nested" else 2, 16))
    shares = (
        np.ones(count) if draw.pick("sizes", "equal", "unequal") == "equal" else random.gamma(2, 1, count)
    )
    labels = random.choice(count, draw.rows, p=shares / shares.sum())
    batches, span = random.integers(3, size=draw.rows), draw.pick("span", 3, 6, 12)

    def centres():
        places = random.laplace(size=(count, span))
        if shape == "nested":
            places = 0.4 * places + random.laplace(size=(count // 2, span))[np.arange(count) % (count // 2)]
        rows = places[labels] + (shape == "batches") * 0.4 * random.laplace(size=(3, span))[batches]
        return rows / np.sqrt(rows.var(axis=0).sum())

    def side(places, width):
        noise = draw.noise(width)
        if shape == "covariances":
            for label in range(count):
                noise[labels == label] = draw.embed(
                    noise[labels == label] * random.gamma(2, 0.4, width), width
                )
        return draw.pick("separation", 0.7, 1.5, 3) * np.sqrt(width) * draw.embed(places, width) + noise

    first = centres()
    second = first if draw.pick("places", "related", "unrelated") == "related" else centres()
    return side(first, draw.widths[0]), side(second, draw.widths[1])


def near_copies(draw):
    originals = draw.rows // draw.pick("copies", 2, 3, 5, 10)
    popularity = np.arange(1.0, originals + 1) ** -draw.pick("zipf", 0, 0, 0.7, 1.2)
    which = draw.random.choice(originals, draw.rows, p=popularity / popularity.sum())
    recurring, jitter = draw.pick("on", "x", "y", "xy", "xy", "xy"), draw.pick("jitter", 0, 0.02, 0.1, 0.3)
    return [
        draw.noise(width)[which] + jitter * draw.noise(width) if side in recurring else draw.noise(width)
        for side, width in zip("xy", draw.widths, strict=True)
    ]


def hubs(draw):
    random, rows = draw.random, draw.rows
    amount = {
        "pareto": random.pareto(3, rows),
        "gamma": random.gamma(2, 1, rows),
        "u-shaped": random.beta(0.5, 0.5, rows),
    }[draw.pick("law", "pareto", "gamma", "u-shaped")]
    amount = draw.pick("strength", 0.5, 1, 2) * amount[:, None] / amount.mean()
    shared = draw.pick("shared", "lean", "lean on a sphere", "norm", "norm off centre")

    def side(width):
        noise, direction = draw.noise(width) / np.sqrt(width), draw.embed(np.ones((1, 1)), width)
        if shared.startswith("norm"):
            return (0.1 + amount) * unit(noise + (shared == "norm off centre") * direction)
        return noise + amount * direction if shared == "lean" else unit(noise + amount * direction)

    return [side(width) for width in draw.widths]


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def sorted_rows(draw):
    random, time = draw.random, np.linspace(0, 1, draw.rows)[:, None]
    orders = {
        "norm": lambda rows: np.argsort(np.linalg.norm(rows, axis=1)),
        "largest column": lambda rows: np.lexsort((rows.max(axis=1), rows.argmax(axis=1))),
        "signs": lambda rows: np.lexsort(rows.T > 0),
        "dendrogram": lambda rows: leaves_list(linkage(rows, "ward")),
    }
    drifts = {
        "autoregressive": lambda rows: lfilter([1], [1, -draw.pick("memory", 0.8, 0.95)], rows, axis=0),
        "seasons": lambda rows: np.sin(random.uniform(3, 40, rows.shape[1]) * time + rows[0]),
        "steps": lambda rows: rows[np.cumsum(random.random(len(rows)) < 8 / len(rows))],
        "warm-up": lambda rows: np.exp(-3 * time) * rows[0],
    }
    order = draw.pick("order", *orders, *drifts)

    def side(width):
        rows = draw.noise(width)
        if order in orders:
            return rows[orders[order](rows)]
        drift = drifts[order](draw.noise(width))
        return rows + draw.pick("strength", 0.5, 1, 2) * drift / np.sqrt(drift.var(axis=0).mean())

    return [side(width) for width in draw.widths]


def counts(draw):
    random = draw.random
    library = 5 + random.gamma(draw.pick("evenness", 1, 3), draw.pick("depth", 10, 40, 150), draw.rows)

    def side(width):
        base = random.permutation(1 / np.arange(1, width + 1))
        topics = random.dirichlet(np.full(width, 0.1), 5)
        rates = {
            "overdispersed": base * random.gamma(0.3, 1, (draw.rows, width)),
            "dropout": base * (1e-6 + (random.random((draw.rows, width)) < 0.3)),
            "topics": random.dirichlet(np.full(5, 0.3), draw.rows) @ topics,
        }[draw.pick("model", "overdispersed", "dropout", "topics")]
        table = random.multinomial(library.astype(int), rates / rates.sum(axis=1, keepdims=True))
        return {
            "raw": table.astype(float),
            "log": np.log1p(table),
            "normalised log": np.log1p(1e4 * table / library[:, None]),
            "present": (table > 0).astype(float),
        }[draw.pick("scale", "raw", "log", "normalised log", "present")]

    return [side(width) for width in draw.widths]


def low_rank(draw):
    random, rank = draw.random, draw.pick("rank", 2, 3, 4, 6, 10)

    def side(width):
        factors = {
            "non-negative": random.gamma(0.5, 1, (draw.rows, rank)),
            "simplex": random.dirichlet(np.ones(rank), draw.rows),
            "ratings": random.integers(5, size=(draw.rows, rank)),
            "student": random.standard_t(3, (draw.rows, rank)),
        }[draw.pick("factors", "non-negative", "simplex", "ratings", "student")]
        rows = factors @ random.laplace(size=(rank, width))
        return rows / rows.std() + draw.pick("residual", 0.01, 0.05, 0.2) * draw.noise(width)

    return [side(width) for width in draw.widths]


FAMILIES = (groups, near_copies, hubs, sorted_rows, counts, low_rank)


def grade(name, x, y, seed, parameters=""):
    """Align, print a line, and return the grade with what is said to have matched the groups."""
    try:
        result = capsule.align(x, y, seed=seed)
    except capsule.CapsuleError as error:
        print(f"{name} {seed}: refused ({error}) {parameters}", flush=True)
        return "refused", None
    matched_by = result.results["summary"]["view_pairs"][0]["grades"]["blind"].get("matched_by")
    grading = result.cell()["fits"]["blind"]["grading"] or {}
    figures = " ".join(f"{key}={grading.get(key)}" for key in ("swapped", "standard_error"))
    print(f"{name} {seed}: {result.grade} {matched_by=} {figures} {parameters}", flush=True)
    return result.grade, matched_by


def table(tallies):
    print(f"\n{'':18}" + "".join(f"{name:>9}" for name in GRADES))
    for name, tally in tallies.items():
        print(f"{name:18}" + "".join(f"{tally[each]:9}" for each in GRADES))
    total = sum(tallies.values(), Counter())
    print(f"Graded items: {total['items']} of {total.total()} ({total['items'] / total.total():.1%})\n")


def main():
    tallies = {family.__name__: Counter() for family in FAMILIES}
    causes = {places: Counter() for places in ("related", "unrelated", "real")}
    for seed in range(PROBLEMS):
        family, draw = FAMILIES[seed % len(FAMILIES)], Draw(seed)
        x, y = family(draw)
        found, matched_by = grade(family.__name__, x, y, seed, draw.picked)
        tallies[family.__name__][found] += 1
        if family is groups and found == "groups":
            causes[draw.picked["places"]][matched_by] += 1
    table(tallies)
    for places, tally in causes.items():
        right = "sizes" if places == "unrelated" else "geometry"
        print(f"{places} places: matched by {right} in {tally[right]} of {tally.total()}; {dict(tally)}")
    print()
    table({name: Counter(grade(name, *real(name), seed)[0] for seed in range(SEEDS)) for name in REAL})


if __name__ == "__main__":
    main()
