"""Forged witnesses, answers and settings in the capsule's records. Each is rejected for its own reason."""

import shutil

import numpy as np
import pytest

from replay.match.fields import make_field
from tests.replay.edits import DROP, array, manifest, results, setting
from tests.replay.forging import copy_record, reseal
from tests.replay.outcomes import accepted, rejected
from tests.replay.studies import N, one_condition

TRUTH = list(range(N))


def witness(name, change):
    """Change the only cell's witness, or with DROP remove it."""

    def forge(record):
        [path] = record.glob(f"witnesses/*/{name}.npy")
        path.unlink() if change is DROP else array(path, change)(record)

    return forge


def cell(**keys):
    return results("cells", 0, to=lambda old: old | keys)


def match(*trail, to):
    return manifest("match", *trail, to=to)


def step(condition, key, value):
    return match("conditions", condition, key, to=value)


def together(*forgeries):
    return lambda record: [forge(record) for forge in forgeries]


def swapped(values, i, j):
    values = values.copy()
    values[i], values[j] = values[j], values[i]
    return values


def eigenvectors(*places):
    """Make x's basis these eigenvectors, counted from the leading one."""

    def forge(record):
        gram = make_field(np.load(record / "features/x/a.npy"), TRUTH, "cosine", "").gram()
        vectors = np.linalg.eigh(gram)[1][:, ::-1][:, list(places)]
        witness("basis-x", lambda _: np.ascontiguousarray(vectors))(record)

    return forge


def tilted(basis):
    return np.ascontiguousarray(np.linalg.qr(basis + 1e-10 * np.eye(*basis.shape))[0])


def claiming_deeper(rival):
    claims = cell(assignment=TRUTH, correct=N, cheapest_correct=N, gate="deeper", proved=False)
    return together(claims, witness("rival", lambda _: np.int32(rival)))


# For each condition of the ladder: the forgery, and what the message must say.
FORGERIES = {
    "deeper": {
        "the truth as its own rival": (witness("rival", np.sort), "other than the truth"),
        "a weak rival": (witness("rival", lambda p: p[::-1].copy()), "as has the truth with rows"),
        "a rival that repeats": (witness("rival", lambda p: p // 2), "rival.npy: expected a one-to-one"),
        "a negative rival": (witness("rival", lambda p: p - N), "rival.npy: expected a one-to-one"),
        "a short rival": (witness("rival", lambda p: p[1:]), "expected int32 (18,), found 'int32 (17,)'"),
        "a rival of floats": (witness("rival", np.float64), "found 'float64 (18,)'"),
        "no rival": (witness("rival", DROP), "missing: witnesses/a__b__deeper/rival.npy"),
        "called proved": (cell(proved=True), "proved: cell a__b__deeper: expected False"),
        "a rank by search": (cell(truth_rank=1), "truth_rank: cell a__b__deeper: expected null"),
        "an unsettled answer": (
            cell(assignment=swapped(TRUTH, 0, 5)),
            "rows (0, 5) swapped: expected no swap",
        ),
        "no answer": (cell(assignment=None), "expected a one-to-one assignment, found null"),
        "a diagnostic added": (results("cells", 0, "diagnostics", "go", to=1), "extra: go"),
        "a diagnostic dropped": (results("cells", 0, "diagnostics", "cka", to=DROP), "missing: cka"),
        "a diagnostic withheld": (results("cells", 0, "diagnostics", "cka", to=None), "found null"),
        "a count as a float": (results("cells", 0, "diagnostics", "directions_x", to=float), "found 2.0"),
        "the truth edited": (setting("items.json", "y", "id", to=lambda ids: swapped(ids, 0, 5)), "rival: "),
        "no z-scores": (match("zscore", to=False), "best_cost: cell"),
        "another distance": (match("distance", to="euclidean"), ": cell a__b__deeper"),
        "noise claimed": (step("deeper", "noise", 1e-6), "best_cost: cell"),
        "a truncation claimed": (step("deeper", "rank", 10**300), "missing: witnesses/a__b__deeper/basis-x"),
        "conditions disowned": (match("conditions", to={}), "name: cell a__b: expected 'a__b'"),
        "a condition left out": (match("conditions", "more", to={}), "missing: a__b__more"),
        "a condition as a path": (match("conditions", "../c", to={}), "found '../c'"),
        "conditions as a list": (match("conditions", to=["deeper"]), "conditions: expected an object"),
        "an unknown step": (step("deeper", "blur", 1), "extra: blur"),
        "an unknown search": (match("search", to="oracle"), "'strong' or 'spectral'"),
        "no effort": (match("effort", to=0), "effort: expected a positive number"),
        "enumeration of 14": (match("exhaustive_up_to", to=14), "from 3 to 13, found 14"),
        "enumeration of 2": (match("exhaustive_up_to", to=2), "from 3 to 13, found 2"),
    },
    "tied": {
        "a tying swap hidden": (claiming_deeper(swapped(TRUTH, 0, 5)), "as has the truth with rows"),
        "a tie called deeper": (cell(gate="deeper", proved=False), "expected 'tied', found 'deeper'"),
        "another factor": (match("factors", "last", to=[7, 8]), ": cell a__b__tied"),
        "a factor past the end": (match("factors", "last", to=[6, 10**300]), "within 8 columns"),
        "a factor backwards": (match("factors", "most", to=[6, 0]), "0 <= first < end"),
        "a factor from the end": (match("factors", "last", to=[-2, 8]), "0 <= first < end"),
        "a factor of one number": (match("factors", "last", to=[6]), "0 <= first < end"),
        "a factor ill named": (match("factors", "A B", to=[0, 1]), "found 'A B'"),
        "everything omitted": (step("tied", "omit", ["most", "last"]), "a column that remains"),
        "nothing omitted": (step("tied", "omit", []), "one or more names from `factors`"),
        "an unknown factor": (step("tied", "omit", ["size"]), "one or more names from `factors`"),
        "columns of distances": (
            together(
                manifest("y", "b", to={"distances": "y-b.npy"}), array("features/y/b.npy", lambda b: b @ b.T)
            ),
            "no such key if a y view is of distances",
        ),
    },
    "shallower": {
        "a cheaper swap hidden": (
            claiming_deeper(swapped(TRUTH, 0, 5)),
            "expected no swap to lower the cost",
        ),
        "less noise": (step("shallower", "noise", 1.999999), "best_cost: cell"),
        "no noise": (step("shallower", "noise", 0), "above 0 and at most 10"),
        "too much noise": (step("shallower", "noise", 1e300), "above 0 and at most 10"),
        "another seed": (together(manifest("seeds", to=[1]), cell(seed=1)), "assignment: cell"),
    },
    "rank": {
        "lesser eigenvectors": (eigenvectors(0, 1, 3), "no difference from the leading eigenvalues"),
        "a direction left out": (eigenvectors(0, 1), "no positive eigenvalue left out"),
        "an empty basis": (eigenvectors(), "no positive eigenvalue left out"),
        "a direction too many": (eigenvectors(0, 1, 2, 3), "at most 3 columns"),
        "a direction twice": (eigenvectors(0, 1, 1), "orthonormal columns"),
        "a tilted basis": (witness("basis-y", tilted), "basis-y.npy: expected a space of eigenvectors"),
        "a stretched basis": (witness("basis-y", lambda q: q * (1 + 1e-11)), "orthonormal columns"),
        "a huge basis": (witness("basis-y", lambda q: q * 1e308), "orthonormal columns"),
        "a single-precision basis": (witness("basis-y", np.float32), "found 'float32 (18, 3)'"),
        "a flat basis": (witness("basis-y", np.ravel), "found 'float64 (54,)'"),
        "a higher rank": (step("rank", "rank", 4), "no positive eigenvalue left out"),
        "rank 0": (step("rank", "rank", 0), "at least 1"),
        "the truncation disowned": (step("rank", "rank", DROP), ": cell a__b__rank"),
    },
    "hubs": {
        "hubs kept": (step("hubs", "remove_hubs", DROP), ": cell a__b__hubs"),
        "false for a step": (step("hubs", "remove_hubs", False), "expected True, found False"),
    },
    "six": {
        "other items": (together(manifest("seeds", to=[1]), cell(seed=1)), "a one-to-one assignment"),
        "more items": (step("six", "items", 7), "n: cell a__b__six: expected 7, found 6"),
        "two items": (step("six", "items", 2), "at least 3"),
        "more items than rows": (step("six", "items", 10**300), "at most the 18 rows"),
        "items with no truth": (manifest("paired", to=False), "unless `paired` is true"),
        "enumeration disowned": (
            match("exhaustive_up_to", to=5),
            "exhaustive: cell a__b__six: expected False",
        ),
    },
    "eight": {
        "the best few reordered": (witness("best", lambda p: p[::-1].copy()), "against best.npy, entry 0"),
        "one of the best twice": (witness("best", lambda p: p[[0, *range(9)]]), "10 distinct assignments"),
        "nine of the best": (witness("best", lambda p: p[:9]), "expected int32 (10, 8)"),
        "the best out of range": (witness("best", lambda p: p + 1), "best.npy: expected a one-to-one"),
        "no best few": (witness("best", DROP), "missing: witnesses/a__b__eight/best.npy"),
        "a cost dropped": (results("cells", 0, "best_costs", 9, to=DROP), "best_costs: cell"),
    },
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("condition", "name"), [(key, name) for key in FORGERIES for name in FORGERIES[key]])
def test_forgery(condition, name, produced, tmp_path):
    record = one_condition(produced("ladder"), condition, tmp_path / "record")
    forge, reason = FORGERIES[condition][name]
    forge(record)
    reseal(record)
    rejected(record, reason)


def test_any_basis_of_the_leading_space_will_do(produced, tmp_path):
    record = one_condition(produced("ladder"), "rank", tmp_path / "record")
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    witness("basis-x", lambda basis: basis @ turn)(record)
    reseal(record)
    accepted(record)


def test_an_unpaired_cell_has_no_rival(produced, tmp_path):
    record = copy_record(produced("unpaired"), tmp_path / "record")
    shutil.copytree(produced("ladder") / "witnesses/a__b__deeper", record / "witnesses/a__b__seed5")
    reseal(record)
    rejected(record, "extra: witnesses/a__b__seed5/rival.npy")


def test_too_many_rows_are_refused_before_any_field_is_made(produced, tmp_path):
    record, rows = copy_record(produced("unpaired"), tmp_path / "record"), 10_001
    for side, view in ("xa", "yb"):
        setting("items.json", side, to={"id": list(map(str, range(rows)))})(record)
        np.save(record / f"features/{side}/{view}.npy", np.ones((rows, 1)))
    reseal(record)
    rejected(record, "3 to 10,000 rows that take part, found 10001")
