"""The limits on a record's time and memory, and the threads that BLAS gets."""

import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest

from replay import threads
from tests.conftest import ROOT, replay
from tests.replay.forging import edit_json, reseal
from tests.replay.writing import write_record


def demanding(folder, n):
    """A small record that claims a cell of n items, with a witness that passes for one of 13."""
    write_record(folder, {"a": np.eye(3)}, {"b": np.eye(3)})
    for side, view in ("xa", "yb"):
        np.save(folder / f"features/{side}/{view}.npy", np.ones((n, 1)))
    (folder / "witnesses/a__b/costs.npy").unlink()
    np.save(folder / "witnesses/a__b/best.npy", np.int32([np.roll(range(13), shift) for shift in range(10)]))
    with edit_json(folder / "items.json") as items:
        items["x"]["id"] = items["y"]["id"] = list(map(str, range(n)))
    with edit_json(folder / "manifest.json") as manifest:
        manifest["match"]["exhaustive_up_to"] = 13
    with edit_json(folder / "results.json") as results:
        claims = {"n": n, "exhaustive": n <= 13, "assignment": list(range(n)), "best_costs": [0.0] * 10}
        results["cells"][0] |= claims
    reseal(folder)
    return folder


def test_the_deadline_ends_an_enumeration_and_each_record_has_its_own(tmp_path, honest):
    started = time.monotonic()
    ended = replay(demanding(tmp_path, 13), honest, "--hours", "0.0005", "--json")
    late, next_one = json.loads(ended.stdout)["records"]
    assert (ended.returncode, late["status"], next_one["status"]) == (2, "could not check", "agrees")
    assert "--hours" in late["error"]["problem"] and time.monotonic() - started < 20


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_too_little_memory_is_no_crash(tmp_path):
    capped = "import resource, runpy; resource.setrlimit(resource.RLIMIT_AS, (1 << 30,) * 2)"
    command = [sys.executable, "-c", f"{capped}; runpy.run_module('replay')", "verify"]
    ended = subprocess.run([*command, demanding(tmp_path, 10_000)], cwd=ROOT, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (2, "") and "too little memory" in ended.stdout


@pytest.mark.parametrize("hours", ["nan", "-1", "many"])
def test_hours_are_a_plain_number(hours, honest):
    assert "expected a number of hours" in replay(honest, f"--hours={hours}").stderr


@pytest.mark.parametrize(
    ("given", "large", "solver", "expected"),
    [(None, 0, None, "1"), ("3", 0, None, "3"), (None, 1, None, "None"), (None, 1, "population", "1")],
)
def test_small_records_and_repeated_searches_get_one_thread(given, large, solver, expected, record):
    if solver:
        with edit_json(record / "manifest.json") as manifest:
            manifest["map"] = {"solver": {solver: {}}}
    if large:
        os.truncate(record / "features/x/a.npy", threads.LARGE_VIEW)
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_THREADS")}
    spy = """
import os, runpy, sys
def see(event, arguments):
    if event == "import" and arguments[0] == "numpy":
        print(os.environ.get("OMP_NUM_THREADS"))
sys.addaudithook(see)
runpy.run_module("replay")"""
    environment |= {"OMP_NUM_THREADS": given} if given else {}
    command = [sys.executable, "-c", spy, "verify", record]
    ended = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert ended.stdout.splitlines()[0] == expected
