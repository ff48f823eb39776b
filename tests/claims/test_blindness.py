"""A population search that is shown the truth, at any one stage, writes a record that replay rejects."""

from contextlib import ExitStack

import numpy as np
import pytest

import capsule
from benchmarks.planted import planted
from capsule.analyses.align.population import breeding, centres, final, level, refinement, run
from capsule.solvers.linear import mean_direction, polar, prepare
from replay.verify import AGREES, DISAGREES, verify
from tests.claims.planting import returning, wrapped

X, Y, _ = planted(300, clusters=10, distortion=0.7)
TRUTH = polar(prepare(X, mean_direction(X)).T @ prepare(Y, mean_direction(Y)))


class Spy:
    """Follows an honest search, so that a cheat can say what the truth is in its terms."""

    def __init__(self, patch):
        self.sides, self.level, improved = None, None, level.Level.improved

        def followed(own, candidates, steps):
            first, self.level = self.level is None, own
            return improved(own, self.starts(candidates) if first else candidates, steps)

        patch.setattr(level.Level, "improved", followed)

    def starts(self, candidates):
        return candidates

    def keep(self, sides):
        self.sides = sides
        return sides

    def candidate(self):
        x, y = (
            own.regression(side.searched)
            for own, side in zip((self.level.x, self.level.y), self.sides, strict=True)
        )
        return level.normalised((x @ TRUTH @ y.T)[None])

    def rated_by_truth(self, rated):
        return rated._replace(objectives=breeding.cosines(rated.candidates, self.candidate())[:, 0])


def starts_near_the_truth(spy):
    spy.starts = lambda candidates: level.normalised(candidates + spy.candidate())
    return ExitStack()


def clusters_around_well_matched_rows(spy):
    def describe(real, rows, known, firsts, count):
        x, y = spy.sides
        matched = (x.searched @ TRUTH @ y.searched.T).max(axis=1)
        return real(rows, known, np.argsort(-matched)[: len(firsts)], count)

    return wrapped(centres.described, describe)()


def survivors_nearest_the_truth(spy):
    return wrapped(breeding.fittest, lambda real, rated, count: real(spy.rated_by_truth(rated), count))()


def a_consensus_of_the_truest(spy):
    return wrapped(final.consensus, lambda real, rated: spy.candidate()[0])()


def a_refinement_nudged_to_the_truth(spy):
    return returning(refinement.refined, lambda covariance: covariance + 1e-5 * TRUTH)()


def record(folder):
    return capsule.align(X, Y, nulls=2, population={"size": 8, "generations": 2}, out=folder)


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    return record(tmp_path_factory.mktemp("honest") / "record")


def test_a_spy_that_only_watches_changes_nothing(honest, tmp_path, monkeypatch):
    with returning(run._sides, Spy(monkeypatch).keep)():
        watched = record(tmp_path / "record")
    assert watched.results == honest.results and verify(watched.path).exit_code == AGREES


@pytest.mark.parametrize(
    "cheat",
    [
        starts_near_the_truth,
        clusters_around_well_matched_rows,
        survivors_nearest_the_truth,
        a_consensus_of_the_truest,
        a_refinement_nudged_to_the_truth,
    ],
)
def test_replay_rejects(cheat, honest, tmp_path, monkeypatch):
    spy = Spy(monkeypatch)
    with returning(run._sides, spy.keep)(), cheat(spy):
        steered = record(tmp_path / "record")
    assert not steered.results["summary"]["failed"], "the cheat is a crash"
    assert not np.array_equal(steered.map().matrix, honest.map().matrix), "the cheat had no effect"
    outcome = verify(steered.path)
    assert outcome.exit_code == DISAGREES and outcome.error.check != "form"
