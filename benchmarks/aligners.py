"""Every aligner on every set, and the default against its peers.

    python -m benchmarks.aligners table DATA [--sets ...] [--aligners ...] [--seeds 5]
    python -m benchmarks.aligners commands DATA RELEASE [--sets ...]
    python -m benchmarks.aligners texts DATA FOLDER
    python -m benchmarks.aligners clusters

DATA holds flickr8k/, pbmc/ and suite/. RELEASE is a checkout of an earlier version. FOLDER keeps the encoded
texts. `texts` needs the `bench` group.
"""

import argparse
import csv
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import capsule
from benchmarks.fits import Trial, timed
from benchmarks.planted import equal_clusters
from capsule.analyses.align.aligners import aligners
from capsule.parallel import fixed_threads

SUITE = (
    "things-two-groups",
    "digits-profiles-pixels",
    "citeseq",
    "things",
    "words-en-fr",
    "emoji",
    "digits-fourier-kl",
    "patchseq",
    "spoken-written",
)
FILES = {"flickr8k": ("dinov2-small", "mpnet"), "pbmc": ("rna", "atac")}
SETS = ("flickr8k", "flickr8k+10", "pbmc", *SUITE)  # +10 has ten known pairs.
ALIGNERS = ("population", "search", "paper", "mini-vec2vec", "gromov-wasserstein", "scot", "pairs-only")
ONE_SEED = ("scot",)  # It takes minutes.
TEXT_MODELS = {"sentence-transformers/all-MiniLM-L6-v2": "", "intfloat/e5-small-v2": "query: "}


def files(name, data):
    if name in FILES:
        return [data / name / f"{file}.npy" for file in FILES[name]]
    return [data / "suite" / name / f"{side}.npy" for side in "xy"]


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def table(options):
    """FOSCTTM from x to y: the mean, the worst seed, and CPU seconds a seed on one thread."""
    row("Set", *options.aligners, "paired")
    row(*["---"] * (len(options.aligners) + 2))
    for name in options.sets:
        own, _, pairs = name.partition("+")
        x, y = map(np.load, files(own, options.data))
        trials = [Trial(x, y, seed, pairs=int(pairs or 0)) for seed in range(options.seeds)]
        with fixed_threads(1):
            entries = [entry(aligner, trials, bool(pairs)) for aligner in options.aligners]
        row(name, *entries, f"{np.mean([trial.paired() for trial in trials]):.3f}")


def entry(aligner, trials, known):
    if aligners()[aligner].ignores_pairs if known else aligner == "pairs-only":
        return ""
    trials, started = trials[:1] if aligner in ONE_SEED else trials, time.process_time()
    fits = [trial.fit(aligner) for trial in trials]
    seconds = (time.process_time() - started) / len(fits)
    found = [trial.scores(fit)["foscttm"] for trial, fit in zip(trials, fits, strict=True)]
    return f"{np.mean(found):.3f}{f' ({max(found):.3f})' * (len(found) > 1)}, {seconds:.1f} s"


def command(folder, *arguments):
    """Its output, and its wall and CPU seconds."""
    before, started = os.times(), time.perf_counter()
    done = subprocess.run([sys.executable, "-m", *arguments], cwd=folder, capture_output=True, check=True)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return json.loads(done.stdout), time.perf_counter() - started, cpu


def commands(options):
    """The whole of `capsule align` with its defaults, then the release's, and then the replay of ours."""
    row("Set", "Seconds", "The release's", "Ratio", "CPU seconds", "Replay's", "Ratio")
    row(*["---"] * 7)
    with tempfile.TemporaryDirectory() as folder:
        for place, name in enumerate([options.sets[-1], *options.sets]):
            align = "capsule", "align", *(file.resolve() for file in files(name, options.data)), "--json"
            ours, wall, cpu = command(".", *align, "--out", f"{folder}/{place}")
            _, theirs, _ = command(options.release, *align, "--out", f"{folder}/{place}-release")
            *_, replay = command(".", "replay", "verify", ours["record"], "--json")
            if place:  # The first run only compiles the release's kernels.
                figures = wall, theirs, wall / theirs, cpu, replay, replay / cpu
                row(name, *(f"{figure:.2f}" for figure in figures))


def encoded(data, folder):
    for side, (model, prefix) in zip("xy", TEXT_MODELS.items(), strict=True):
        if not (path := folder / f"clinc-{side}.npy").exists():
            from sentence_transformers import SentenceTransformer

            with gzip.open(data / "suite/clinc150.tsv.gz", "rt") as file:
                lines = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
                np.save(path, SentenceTransformer(model).encode([prefix + line["text"] for line in lines]))
        yield np.load(path)


def texts(options):
    """MiniLM to E5 on clinc150, in wall seconds on all cores."""
    from mini_vec2vec import MiniVec2Vec

    trial = Trial(*encoded(options.data, options.folder), seed=0)
    problem, *means = trial.prepared("mini-vec2vec")
    contenders = {
        "population": lambda: trial.fit("population"),
        "mini-vec2vec, its PyPI port": lambda: (
            MiniVec2Vec().fit(problem.x, problem.y, verbose=False).W,
            *means,
        ),
        "mini-vec2vec, ours": lambda: trial.fit("mini-vec2vec"),
    }
    print(f"{len(trial.split.x):,} rows a side, {len(trial.split.scored):,} scored")
    for name, fit in contenders.items():
        fitted, seconds = timed(fit)
        print(f"{name}: Recall@1 {trial.scores(fitted)['recall@1']:.1%} in {seconds:.1f} s", flush=True)


def clusters(options):
    """How often a few equally likely clusters are swapped."""
    for count in (4, 6, 10):
        swapped = dict.fromkeys(options.aligners, 0)
        for seed in range(options.seeds):
            x, y, labels = equal_clusters(2_000, count, seed)
            trial = Trial(x, y, seed)
            for aligner in swapped:
                mapped = trial.embedded(trial.fit(aligner))
                hits = capsule.retrieval_metrics(*mapped, labels[trial.split.scored[:, 0]])["class_hit@1"]
                swapped[aligner] += hits < 1 - 1 / count
        print(f"{count} clusters, seeds with a swap among {options.seeds}: {swapped}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    measures = parser.add_subparsers(required=True)
    for measure, paths, defaults in (
        (table, ["data"], {"sets": SETS, "aligners": ALIGNERS, "seeds": 5}),
        (commands, ["data", "release"], {"sets": (*FILES, *SUITE)}),
        (texts, ["data", "folder"], {}),
        (clusters, [], {"aligners": ALIGNERS[:2], "seeds": 10}),
    ):
        own = measures.add_parser(measure.__name__, help=measure.__doc__)
        own.set_defaults(measure=measure)
        for path in paths:
            own.add_argument(path, type=Path)
        for name, default in defaults.items():
            own.add_argument(
                f"--{name}", default=default, **{"type": int} if name == "seeds" else {"nargs": "+"}
            )
    options = parser.parse_args()
    options.measure(options)


if __name__ == "__main__":
    main()
