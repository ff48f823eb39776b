"""A small study with an encoder, and ways to run it and to harm it."""

import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

from capsule.cli import main
from capsule.errors import InputError
from capsule.run.cells import Solver
from tests.conftest import ROOT

ITEMS, SEEDS = 1300, 6
MANIFEST = f"""
name = "long"
analysis = "map"
seeds = {list(range(SEEDS))}
items = {{ table = "items.csv" }}
x.planted = {{ features = "x.npy" }}
y.words = {{ encoder = {{ word_vectors = "vectors.txt", format = "glove" }} }}
map = {{ method = "paper", clusters = 5, restarts = 2, steps = 3, batch = 200, nulls = 5 }}
"""


def write_study(folder):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(60, 12))
    said = random.integers(60, size=(ITEMS, 2, 4))
    folder.mkdir()
    (folder / "study.toml").write_text(MANIFEST)
    (folder / "vectors.txt").write_text(
        "".join(f"w{n} {' '.join(map(str, v))}\n" for n, v in enumerate(vectors))
    )
    rows = [f"i{row},{' '.join(f'w{n}' for n in text)}\n" for row, texts in enumerate(said) for text in texts]
    (folder / "items.csv").write_text("id,text\n" + "".join(rows))
    np.save(
        folder / "x.npy", np.asfortranarray(vectors[said].mean(axis=(1, 2)) @ random.normal(size=(12, 16)))
    )
    return folder


def _settings(cwd):
    settings = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    settings |= {"PYTHONPATH": str(ROOT), "CAPSULE_CACHE": str(cwd / "cache"), "OPENBLAS_THREAD_TIMEOUT": "4"}
    return settings


def start(*arguments, cwd):
    """`capsule` in a process of its own, with its cache in `cwd` and the threads of a user who sets none."""
    command = [sys.executable, "-m", "capsule", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, cwd=cwd, env=_settings(cwd), **pipes)


def forked(*arguments, cwd, largest_file=None):
    """The same, without the seconds of imports. What it prints goes to `cwd/said`."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.run.warm"])
    process = context.Process(target=_command, args=(arguments, cwd, largest_file), daemon=True)
    with patch.dict(os.environ, _settings(cwd), clear=True):
        process.start()
    return process


def joined(process, cwd, code=0):
    process.join(600)
    said = (cwd / "said").read_text()
    assert process.exitcode == code, said
    return said


def _command(arguments, cwd, largest_file):
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs are deaf to it.
    os.chdir(cwd)
    os.environ["CAPSULE_CACHE"] = str(cwd / "cache")
    sys.argv = ["capsule", *map(str, arguments)]
    sys.stdout = sys.stderr = (cwd / "said").open("w", buffering=1)
    main()


def finish(process, code=0):
    said = process.communicate(timeout=600)[0]
    assert process.returncode == code, said
    return said


def essence(record):
    """The hash of every file that must not vary."""
    return [line for line in (record / "SHA256SUMS").read_text().splitlines() if "environment" not in line]


def until(happened, seconds=300):
    deadline = time.monotonic() + seconds
    while not happened():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def stored_cells(folder):
    return list(folder.glob(".unfinished-*/cell-*.npz"))


def perform(task):
    """A task is a function and its arguments."""
    function, *arguments = task
    return function(*arguments)


def lose_all_room():
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


def note_and_die(log):
    with log.open("a") as file:
        file.write("x")
    os.kill(os.getpid(), signal.SIGKILL)


def outlast_a_death(log, own_log):
    """Is still at work when another task's worker dies."""
    with own_log.open("a") as file:
        file.write("x")
    until(log.exists)
    time.sleep(1)


def hold_the_interpreter():
    """As a compiled kernel does: no other thread of the worker gets to run."""
    print("begun", flush=True)
    sum(range(10**11))


def refuse():
    raise InputError("This cannot be used.")


class Mortal(Solver):
    """Its worker dies on the second cell, for as long as there are files in `./deaths`."""

    def __call__(self, step):
        assert isinstance(self.views["x", "planted"].base, np.memmap)
        if step.cell == 1 and (death := next(Path("deaths").iterdir(), None)):
            death.unlink()
            if job := os.environ.get("SLURM_JOB_ID"):
                subprocess.run(["scancel", job], check=True)
                time.sleep(300)
            os.kill(os.getpid(), signal.SIGKILL)
        return super().__call__(step)
