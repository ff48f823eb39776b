"""A searched cell of up to 12 items is enumerated, whatever its manifest says."""

import math
from itertools import permutations

import numpy as np
import pytest

from replay.deadline import Deadline
from replay.errors import CannotCheck, Disagreement
from replay.match.costs import Costs
from replay.match.enumeration import Enumeration
from replay.match.fields import make_field
from replay.match.rows import pair_rows
from replay.match.searched import SearchedCell
from tests.replay.forging import copy_record, edit_json, reseal
from tests.replay.outcomes import accepted, every_match_value_is_checked, rejected
from tests.replay.test_searched import descend, random_costs, swaps
from tests.replay.writing import graded, summarise, to_format_1, write_record

TRUTH = np.arange(8)
ENUMERATED = ["assignments", "best_costs", "optima", "gap", "truth_rank", "truth_rank_high"]
ENUMERATED += ["correct_min", "correct_mean", "correct_max"]


class Trap:
    """Eight items whose truth no swap improves, though it ranks far from first."""

    def __init__(self, folder):
        random = np.random.default_rng(11)
        x, y = random.normal(size=(2, 8, 5))
        self.costs = Costs(
            *(make_field(side, [*TRUTH], "cosine", "") for side in (x, y)), (False,) * 2, "cosine", False
        )
        y = y[descend(self.costs, TRUTH)]
        self.costs.b = make_field(y, [*TRUTH], "cosine", "")
        self.record = write_record(folder, {"a": x}, {"b": y})
        [cell] = accepted(self.record).cells
        assert cell["truth_rank"] > 50
        self.best, self.swapped = np.array(cell["assignment"]), min(swaps(TRUTH), key=self.costs.of)
        ends = [descend(self.costs, random.permutation(8)) for _ in range(20)]
        self.local = next(
            end for end in ends if cell["best_cost"] + 1e-6 < self.costs.of(end) < cell["truth_cost"] - 1e-6
        )

    def searched(self, folder, answer, rival, version):
        """The record of a search that returned this answer, and knew of no better rival than this."""
        copy_record(self.record, folder)
        (folder / "witnesses/a__b/best.npy").unlink()
        np.save(folder / "witnesses/a__b/rival.npy", np.int32(rival))
        with edit_json(folder / "manifest.json") as manifest:
            manifest["match"]["exhaustive_up_to"] = 3
        w, v, h = map(self.costs.of, (answer, rival, TRUTH))
        with edit_json(folder / "results.json") as results:
            [cell] = results["cells"]
            cell |= dict.fromkeys(ENUMERATED) | {"exhaustive": False, "assignment": answer.tolist()}
            cell |= {"best_cost": w, "rival_cost": v, "pearson": self.costs.pearson(answer)}
            cell |= {"gate": "deeper" if h < v else "shallower", "search_missed": w > min(h, v)}
            cell["correct"] = int(np.sum(answer == TRUTH))
            cell["cheapest_correct"] = 8 if h < v else int(np.sum(rival == TRUTH))
            cell |= graded(cell)
            results["summary"] = summarise([cell], paired=True)
        reseal(folder)
        return to_format_1(folder) if version == 1 else folder


@pytest.fixture(scope="module")
def trap(tmp_path_factory):
    return Trap(tmp_path_factory.mktemp("trap"))


@pytest.mark.parametrize("version", [1, 2])
def test_a_truth_that_no_swap_improves_is_not_recovered(version, trap, tmp_path):
    record = trap.searched(tmp_path / "record", TRUTH, trap.swapped, version)
    assert '"verdict": "recovered"' in (record / "results.json").read_text()
    rejected(
        record, f"gate: cell a__b: expected 'shallower', since the assignment {trap.best.tolist()} costs"
    )


@pytest.mark.parametrize("version", [1, 2])
def test_the_same_answer_passes_beside_the_cheapest_rival(version, trap, tmp_path):
    record = trap.searched(tmp_path / "record", TRUTH, trap.best, version)
    findings = accepted(record)
    assert (findings.summary["verdict"], findings.rows[0]["gate"]) == ("not recovered", "shallower, missed")
    assert findings.coverage == "40,320 of 40,320 assignments recomputed"
    assert ["blind search" in claim for claim in findings.not_proved] == [True]
    every_match_value_is_checked(record, stride=3)


def test_only_format_1_allows_a_rival_that_is_not_the_cheapest(trap, tmp_path):
    findings = accepted(trap.searched(tmp_path / "1", trap.local, trap.local, 1))
    assert (findings.cells[0]["search_missed"], findings.rows[0]["gate"]) == (False, "shallower, missed")
    rejected(trap.searched(tmp_path / "2", trap.local, trap.local, 2), "rival: cell a__b: expected a cost")
    assert accepted(trap.searched(tmp_path / "best", trap.best, trap.best, 2)).rows[0]["gate"] == "shallower"


def recompute(costs, answer, rival=None, exact_rival=True, hours=1):
    ids, reported = list(map(str, answer)), {"gate": "deeper", "search_missed": False}
    pairing = pair_rows(ids, ids, paired=rival is not None)
    cell = SearchedCell(costs, pairing, reported, "cell", Deadline(hours), exact_rival)
    return cell.recompute(answer, lambda name: np.int32(rival))[1]


def test_with_no_truth_a_local_optimum_is_marked(trap):
    marks = [recompute(trap.costs, answer)["answer_is_cheapest"] for answer in (trap.best, trap.local)]
    assert marks == [True, False]


def test_a_tie_that_no_swap_reaches_refutes_deeper():
    angles = np.arange(7) * 2 * np.pi / 7
    ring = make_field(np.column_stack([np.cos(angles), np.sin(angles)]), [*range(7)], "cosine", "")
    costs, truth = Costs(ring, ring, (False, False), "cosine", False), np.arange(7)
    with pytest.raises(Disagreement, match="gate: cell: expected 'tied'"):
        recompute(costs, truth, min(swaps(truth), key=costs.of), exact_rival=False)


def test_twelve_items_are_enumerated_within_the_deadline_and_thirteen_are_not():
    def check(n, **options):
        costs, truth = random_costs(n), np.arange(n)
        costs.b = costs.a
        return recompute(costs, truth, min(swaps(truth), key=costs.of), **options)

    assert [check(5, exact_rival=exact)["proved"] for exact in (True, False)] == [True, False]
    assert check(13, hours=0)["proved"] is False
    with pytest.raises(CannotCheck, match="did not finish"):
        check(12, hours=0)


@pytest.mark.parametrize("n", [3, 6, 7])
def test_the_cheapest_assignment_but_one(n):
    costs = random_costs(n)
    first, second, *_ = sorted(map(np.array, permutations(range(n))), key=costs.of)
    enumeration = Enumeration(costs.a.matrix(), costs.b.matrix(), Deadline())
    for left_out, expected in ((None, first), (second, first), (first, second)):
        assert math.isclose(costs.of(enumeration.cheapest(left_out)), costs.of(expected), rel_tol=1e-12)
