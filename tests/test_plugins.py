"""An aligner or a metric is one new file in `capsule/`, and one in `replay/`. No other file changes."""

import html
import json
import re
import shutil
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

from tests.conftest import ROOT
from tests.replay.forging import copy_record, edit_array, edit_json, write_sums

FROZEN = ROOT / "tests" / "released" / "format-1"
AGREES, DISAGREES, COULD_NOT_CHECK = 0, 1, 2

# The aligner mirrors each column whose skew differs between the sides. The metric is the reciprocal midrank.
PLUGINS = {
    "capsule/analyses/align/aligners/mirror.py": """
import numpy as np

from capsule.analyses.align.aligners import Aligner, Alignment


def mirror(problem, settings):
    return Alignment(np.diag(np.sign((problem.x**3).sum(0) * (problem.y**3).sum(0))))


ALIGNERS = {"mirror": Aligner("blind", mirror, "Columns are mirrored to agree in skew.", replayed=True)}
""",
    "replay/align/aligners/mirror.py": """
import numpy as np

from replay.align.aligners import Aligner, Rebuilt


def mirror(given):
    x, y = (np.sign((rows[:] ** 3).sum(axis=0)) for rows in (given.x, given.y))
    return Rebuilt(np.diag(x * y))


ALIGNERS = {"mirror": Aligner("blind", mirror)}
""",
    "capsule/analyses/align/metrics/mrr.py": """
from capsule.analyses.align.metrics import Metric


def mrr(ranks):
    return 2 / (ranks.ahead + ranks.level + 1)


METRICS = {"mrr": Metric("partner", mrr, "MRR", "The mean of one over the partner's rank.", form=".5f")}
""",
    "replay/align/metrics/mrr.py": """
from replay.align.metrics import Metric

METRICS = {"mrr": Metric(lambda ranks: 1 / ((ranks.ahead + 1 + ranks.level) / 2))}
""",
}

FITTED, GROUP, ROWS = 240, 10, 300
SIGNS = np.array([1.0, -1, -1, 1, -1, 1])
STUDY = """
name = "toy"
analysis = "map"
items = { table = "items.csv" }
x = { x = { features = "x.npy" } }
y = { y = { features = "y.npy" } }

[map]
method = "paper"
clusters = 4
restarts = 1
steps = 1
effort = 20
"""
SPLIT = 'holdout = { part = "test" }\nnulls = 4\n'
# Its decision names the metric, which is then computed without being listed.
DESIGN = """
[map.design]
bootstrap = 200
sets = { fit = { part = "fit" }, test = { part = "test" } }
scores = { test = { queries = "test", gallery = "test", by = ["group"], weigh_groups = true } }
decision = { score = "test", measure = "mrr", unpaired = "flip", paired = ["paired"], controls = ["random"] }

[map.design.fits]
flip = { kind = "mirror", x = "fit", y = "fit" }
paired = { kind = "procrustes", x = "fit", y = "fit" }
random = { kind = "random", x = "fit", y = "fit" }
"""
SETTINGS = {
    "plain": SPLIT,
    "baseline": SPLIT + 'baselines = ["mirror"]',
    "split": SPLIT + 'baselines = ["mirror"]\nmetrics = ["mrr"]',
    "design": DESIGN,
}


class Toy(NamedTuple):
    """Where a record keeps the toy aligner's fit."""

    fit: str
    score: str
    map: str


TOYS = {
    "baseline": Toy("mirror", "scored", "witnesses/x__y/mirror.map.npy"),
    "split": Toy("mirror", "scored", "witnesses/x__y/mirror.map.npy"),
    "design": Toy("flip", "test", "witnesses/x__y__flip/map.npy"),
}


def features():
    rng = np.random.default_rng(0)
    x = rng.exponential(size=(ROWS, len(SIGNS))) - 1
    return x, x * SIGNS + 0.3 * rng.normal(size=x.shape)


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def expected_mrr(x_mean, y_mean):
    """For each held-out query, from x to y, under the mirror that made y. No similarities tie."""
    x, y = (unit(unit(rows[FITTED:]) - mean) for rows, mean in zip(features(), (x_mean, y_mean), strict=True))
    similarities = (x * SIGNS) @ y.T
    return 1 / (similarities >= similarities.diagonal()[:, None]).sum(axis=1)


def command(home, *arguments):
    """Of the packages in `home`, whichever are installed."""
    line = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(line, cwd=home, capture_output=True, text=True)


def capsule(home, *arguments):
    done = command(home, "capsule", *arguments)
    assert done.returncode == 0, done.stdout + done.stderr


def replay(home, *records):
    done = command(home, "replay", "verify", "--json", *records)
    return done.returncode, json.loads(done.stdout)["records"]


def locked_and_run(home, folder, name):
    folder.mkdir()
    for side, rows in zip("xy", features(), strict=True):
        np.save(folder / f"{side}.npy", rows)
    items = [f"{row},{'fit' if row < FITTED else 'test'},group-{row // GROUP}" for row in range(ROWS)]
    (folder / "items.csv").write_text("\n".join(["id,part,group", *items]))
    (folder / "study.toml").write_text(STUDY + SETTINGS[name])
    capsule(home, "lock", folder)
    return run(home, folder, folder.with_name(f"{name}-record"))


def run(home, study, out):
    capsule(home, "run", study, "--out", out, "--device", "cpu", "--threads", 1)
    return out


def results(record):
    return json.loads((record / "results.json").read_bytes())


def direction(found, toy):
    return found["cells"][0]["fits"][toy.fit]["scores"][toy.score]["x_to_y"]


def report(home, record, folder):
    capsule(home, "report", record, "--out", folder / "report.html")
    return (folder / "report.html").read_text()


def tables(page):
    """Each as a list of rows, and each row as the texts of its cells."""

    def inside(tag, text):
        return re.findall(rf"<{tag}\b[^>]*>(.*?)</{tag}>", text, re.DOTALL)

    return [
        [[html.unescape(re.sub("<.*?>", "", cell)).strip() for cell in inside("t[hd]", row)] for row in rows]
        for rows in (inside("tr", table) for table in inside("table", page))
    ]


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("plugins")


@pytest.fixture(scope="module")
def plain(work):
    """A record that was locked and made without the plug-ins."""
    return locked_and_run(ROOT, work / "plain", "plain")


@pytest.fixture(scope="module")
def extended(work, plain):
    """`plain` has compiled the kernels. The copy keeps them, and the file times that numba knows them by."""
    home = work / "extended"
    for package in ("capsule", "replay"):
        shutil.copytree(ROOT / package, home / package)
    for path, source in PLUGINS.items():
        with (home / path).open("x") as file:
            file.write(source)
    return home


@pytest.fixture(scope="module")
def records(work, extended):
    return {name: locked_and_run(extended, work / name, name) for name in TOYS}


def test_their_records_replay_with_every_map_rebuilt(extended, records):
    code, checked = replay(extended, *records.values())
    assert code == AGREES, checked
    assert "does not know" not in json.dumps(checked)


@pytest.mark.parametrize("name", ["split", "design"])
def test_the_record_and_the_report_have_the_right_values(extended, records, name, tmp_path):
    record, toy = records[name], TOYS[name]
    if name == "design":
        means = [unit(rows[:FITTED]).mean(axis=0) for rows in features()]
    else:  # The seed draws the halves that these are taken of. Replay checks them.
        means = [np.load(record / toy.map.replace("map.npy", f"{side}-mean.npy")) for side in "xy"]
    mrr = expected_mrr(*means).mean()
    assert 0.5 < mrr < 0.95
    assert np.array_equal(np.load(record / toy.map), np.diag(SIGNS))
    assert direction(results(record), toy)["mrr"] == pytest.approx(mrr, abs=1e-12)

    page = report(extended, record, tmp_path)
    shown = [
        cell
        for head, *rows in tables(page)
        for row in rows
        if toy.fit in row
        for title, cell in zip(head, row, strict=False)
        if "MRR" in title
    ]
    assert any(cell.startswith(f"{mrr:.5f}") for cell in shown), tables(page)
    assert "Columns are mirrored to agree in skew." in page
    assert "The mean of one over the partner's rank." in html.unescape(page)


def test_a_design_decides_by_them(records):
    found = results(records["design"])
    [pair] = found["summary"]["view_pairs"]
    by_group = expected_mrr(*(unit(rows[:FITTED]).mean(axis=0) for rows in features())).reshape(-1, GROUP)
    chance = pair["fits"]["random"]["test"]["x_to_y"]["mrr"]["mean"]
    groups = direction(found, TOYS["design"])["by_group"].values()
    assert [group["mrr"] for group in groups] == pytest.approx(by_group.mean(axis=1))
    assert pair["decision"]["gains"]["flip"]["random"]["mean"] == pytest.approx(by_group.mean() - chance)
    assert found["summary"]["verdict"] == "both work"


def with_a_better_value(record, toy, metric, folder):
    forged = copy_record(record, folder / "forged")
    with edit_json(forged / "results.json") as found:
        direction(found, toy)[metric] += 1e-6
    write_sums(forged)
    return forged


def with_columns_scaled(record, toy, factors, folder):
    forged = copy_record(record, folder / "forged")
    with edit_array(forged / toy.map) as matrix:
        matrix *= factors
    write_sums(forged)
    return forged


def assert_rejected(home, record, naming):
    code, [checked] = replay(home, record)
    assert code == DISAGREES
    assert naming in json.dumps(checked["error"])


@pytest.mark.parametrize("name", ["split", "design"])
def test_a_forged_value_is_rejected(extended, records, name, tmp_path):
    assert_rejected(extended, with_a_better_value(records[name], TOYS[name], "mrr", tmp_path), "mrr")


@pytest.mark.parametrize("name", ["split", "design"])
def test_a_forged_map_is_rejected_even_if_it_scores_the_same(extended, records, name, tmp_path):
    assert_rejected(extended, with_columns_scaled(records[name], TOYS[name], 2, tmp_path), "map[")


def test_earlier_records_still_replay(extended, plain):
    earlier = [plain, *sorted((FROZEN / "records").iterdir())]
    _, checked = replay(extended, *earlier)
    others = [path.name for path, found in zip(earlier, checked, strict=True) if found["status"] != "agrees"]
    assert others == ["match-failed"]  # It has a failed cell.
    assert checked == replay(ROOT, *earlier)[1]


def test_an_earlier_lock_still_runs_to_the_same_results(extended, work, plain, tmp_path):
    assert results(run(extended, work / "plain", tmp_path / "record")) == results(plain)


@pytest.mark.parametrize("name", ["map-search", "design"])
def test_a_released_lock_still_runs_and_needs_no_plugin_to_replay(extended, name, tmp_path):
    study = copy_record(FROZEN / "studies" / name, tmp_path / name)
    assert replay(ROOT, run(extended, study, tmp_path / "record"))[0] == AGREES


def test_replay_says_that_it_does_not_check_the_fit_of_an_unknown_aligner(records, tmp_path):
    rescaled = with_columns_scaled(records["baseline"], TOYS["baseline"], 2, tmp_path)
    for record in (records["baseline"], rescaled):
        done = command(ROOT, "replay", "verify", record)
        assert done.returncode == AGREES, done.stdout
        said = " ".join(done.stdout.split())
        assert "only their scores are checked, as replay does not know their aligners: mirror" in said


def test_replay_checks_the_scores_of_an_unknown_aligner(records, tmp_path):
    record, toy = records["baseline"], TOYS["baseline"]
    assert_rejected(
        ROOT, with_a_better_value(record, toy, "foscttm", tmp_path / "value"), "fits.mirror.scores"
    )
    assert_rejected(ROOT, with_columns_scaled(record, toy, SIGNS, tmp_path / "map"), "fits.mirror.scores")


@pytest.mark.parametrize("name", ["split", "design"])
def test_replay_could_not_check_an_unknown_metric(records, name):
    done = command(ROOT, "replay", "verify", records[name])
    assert done.returncode == COULD_NOT_CHECK
    assert "could not check" in done.stdout.lower()
    assert "does not know mrr" in " ".join(done.stdout.split())
