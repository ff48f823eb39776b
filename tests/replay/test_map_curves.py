"""The pairs-only map, fits with fewer known pairs, and fits that unequal widths leave out."""

import shutil

import numpy as np
import pytest

from tests.replay.edits import DROP, array, manifest, results
from tests.replay.forging import copy_record, edit_json, reseal
from tests.replay.outcomes import accepted, rejected

pytestmark = pytest.mark.usefixtures("one_thread")
CELL = "witnesses/a__b"
FLAGS = {"shuffled": False, "apart": False, "priors": False}
BLIND = {"aligner": "paper", "x": "unpaired", "y": "unpaired"} | FLAGS
OPTIONAL = BLIND | {"aligner": "identity", "if_same_width": True}


@pytest.fixture
def forged(map_records, tmp_path):
    def forge(name, *edits):
        record = copy_record(map_records[name], tmp_path / "record")
        for edit in edits:
            edit(record)
        reseal(record)
        return record

    return forge


def fit(*trail, to):
    return manifest("map", "fits", *trail, to=to)


def claims(name, count):
    """The manifest and the cell agree on a count that the fit did not have."""
    return [fit(name, "known", to=count), results("cells", 0, "fits", name, "rows", "known", to=count)]


def copied(source, name):
    """One fit's witnesses and every number of it, as another's. Only the count is left as it was."""

    def forge(record):
        prefix = "" if source == "blind" else f"{source}."
        for path in list((record / CELL).glob(f"{name}.*")):
            shutil.copy(path.with_name(prefix + path.name.removeprefix(f"{name}.")), path)
        with edit_json(record / "results.json") as value:
            fits, [pair] = value["cells"][0]["fits"], value["summary"]["view_pairs"]
            fits[name] = fits[source] | {"rows": fits[name]["rows"]}
            for key in ("fits", "grades"):
                pair[key][name] = pair[key][source]

    return forge


def unchecked(findings):
    return [claim.rpartition(": ")[2] for claim in findings.not_proved if claim.startswith("how these maps")]


def test_every_fit_of_a_curve_is_rebuilt_and_shown_with_its_count(map_records):
    findings = accepted(map_records["curve"])
    counts = {row["fit"]: row["known"] for row in findings.rows if row["known"] is not None}
    assert counts == {"blind": 8, "pairs-only": 8, "blind-3": 3, "pairs-only-3": 3, "blind-0": 0}
    assert unchecked(findings) == []


FORGERIES = {
    "a search that claims fewer pairs": (claims("blind-3", 2), "cell a__b, blind-3."),
    "a search that claims no pairs": (claims("blind-3", 0), "cell a__b, blind-3."),
    "a search that claims more pairs": (claims("blind-0", 1), "cell a__b, blind-0."),
    "the search with all pairs as that with none": ([copied("blind", "blind-0")], "cell a__b, blind-0."),
    "a pairs-only map that claims fewer": (claims("pairs-only-3", 2), "pairs-only-3.map["),
    "the map of all pairs as that of three": ([copied("pairs-only", "pairs-only-3")], "pairs-only-3.map["),
    "a pairs-only map made to look poor": ([copied("pairs-only-3", "pairs-only")], "pairs-only.map["),
    "other means": ([array(f"{CELL}/pairs-only.y-mean.npy", np.zeros_like)], "pairs-only.y-mean["),
    "fewer in the cell alone": (claims("blind-3", 0)[1:], "fits.blind-3.rows.known"),
    "fewer in the manifest alone": (claims("blind-3", 0)[:1], "fits.blind-3.rows.known"),
    "a count of all the pairs": (claims("blind-3", 8), "known: expected an integer from 0 to 7"),
    "a count from the end": ([fit("blind-3", "known", to=-5)], "known: expected an integer from 0 to 7"),
    "a count of false": ([fit("blind-0", "known", to=False)], "known: expected an integer"),
    "a count on a supervised fit": ([fit("ridge", "known", to=3)], "extra: known"),
    "a count on the first fit": (claims("blind", 0), "no known on the first fit"),
    "a verdict on fewer pairs": (
        [manifest("map", "decision", "unpaired", to="blind-0")],
        "no known on the decision's fit",
    ),
    "a verdict on the pairs alone": (
        [manifest("map", "decision", "unpaired", to="pairs-only")],
        "another aligner for the decision's fit",
    ),
    "the pairs alone first": ([fit("blind", "aligner", to="pairs-only")], "aligner for the first fit"),
    "the pairs alone, of none": (claims("pairs-only-3", 0), "a known pair or more"),
    "a first fit that may be left out": (
        [fit("blind", "if_same_width", to=True)],
        "no if_same_width on the first fit",
    ),
    "a verdict that may be left out": (
        [fit("more", to=BLIND | {"if_same_width": True}), manifest("map", "decision", "unpaired", to="more")],
        "no if_same_width on the decision's fit",
    ),
    "a control that may be left out": ([fit("random", "if_same_width", to=True)], "extra: if_same_width"),
    "a flag that is false": ([fit("blind-0", "if_same_width", to=False)], "expected True"),
    "a fit left out at equal widths": ([fit("identity", to=OPTIONAL)], "missing: identity"),
    "no estimate": ([results("summary", "view_pairs", 0, "fits", "blind-0", to=DROP)], "missing: blind-0"),
    "no grade": ([results("summary", "view_pairs", 0, "grades", "blind-0", to=DROP)], "missing: blind-0"),
}


@pytest.mark.parametrize(("edits", "reason"), FORGERIES.values(), ids=FORGERIES)
def test_a_forged_curve(edits, reason, forged):
    rejected(forged("curve", *edits), reason)


@pytest.mark.parametrize(
    ("name", "edit", "reason"),
    [
        ("baseline", fit("identity", "known", to=0), "extra: known"),  # It has no known pairs,
        ("baseline", fit("identity", "aligner", to="pairs-only"), "a known pair or more"),
        ("rank-deficient", fit("pairs-only", "known", to=1), "extra: known"),  # and here a file lists them.
        ("search", fit("pairs-only", "if_same_width", to=True), "extra: pairs-only"),  # The widths differ.
    ],
)
def test_a_key_that_does_not_suit_the_record(name, edit, reason, forged):
    rejected(forged(name, edit), reason)


def test_a_fit_that_is_left_out_has_no_entry(forged):
    record = forged("search", fit("identity", to=OPTIONAL))
    assert unchecked(accepted(record)) == []
    results("summary", "view_pairs", 0, "grades", to=lambda own: own | {"identity": own["blind"]})(record)
    reseal(record)
    rejected(record, "extra: identity")


def test_a_fit_that_hides_its_pairs_behind_an_unknown_aligner_is_named(forged):
    edits = copied("pairs-only", "pairs-only-3"), fit("pairs-only-3", "aligner", to="pairs-on1y")
    findings = accepted(forged("curve", *edits))
    assert unchecked(findings) == ["pairs-only-3"]
    assert [row["known"] for row in findings.rows if row["fit"] == "pairs-only-3"] == [None]


def test_no_unchecked_fit_goes_unnamed(forged):
    names = [f"more{number:02}" for number in range(25)]

    def repeat(record):
        for name in names:
            fit(name, to=BLIND | {"aligner": "identity"})(record)
            for witness in ("map", "x-mean", "y-mean"):
                shutil.copy(
                    record / CELL / f"identity.{witness}.npy", record / CELL / f"{name}.{witness}.npy"
                )
        with edit_json(record / "results.json") as value:
            [cell], [pair] = value["cells"], value["summary"]["view_pairs"]
            for entries in (cell["fits"], pair["fits"], pair["grades"]):
                entries |= dict.fromkeys(names, entries["identity"])

    assert unchecked(accepted(forged("baseline", repeat))) == [", ".join(["identity", *names])]
