"""The Makefile's targets. Their options arrive in the environment."""

from __future__ import annotations

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn

from host import containers, images, venv
from host.shell import ROOT, output, run, say


def _data_folder() -> Path:
    """Where a manifest's `data:` paths lead."""
    if given := _path("DATA") or _path("CAPSULE_DATA"):
        return given
    usual = [ROOT / "data", ROOT.parent / "shared" / "data"]
    return next((folder for folder in usual if folder.is_dir()), usual[0]).resolve()


def _placement() -> list[str]:
    try:
        options = [f"--slurm={option}" for option in shlex.split(os.environ.get("SLURM", ""))]
    except ValueError as error:
        _refuse(f"SLURM cannot be read: {error}. Check its quotation marks.")
    return [
        f"--{name.lower()}={os.environ[name]}" for name in ("ON", "THREADS") if os.environ.get(name)
    ] + options


def _hours() -> list[str]:
    """Replay's deadline. It is checked here, since replay may start only after a long run."""
    hours = os.environ.get("HOURS")
    if hours and not re.fullmatch(r"\d*\.?\d+", hours):
        _refuse(f"HOURS is {hours!r}. It must be a number of hours, such as 100.")
    return [f"--hours={hours}"] if hours else []


def capsule() -> None:
    checking = ["--brief", *_hours()]
    os.environ["CAPSULE_DATA"] = str(_data_folder())
    on_slurm = os.environ.get("ON", "").startswith("slurm")
    no_docker = "Slurm's jobs cannot start from Docker" if on_slurm else containers.why_no_docker()
    device = os.environ["DEVICE"] if on_slurm else containers.device_for(os.environ["DEVICE"])
    venv.install("base")
    plan = json.loads(output(venv.PYTHON, "-m", "capsule", "fetch", "--json", "--", os.environ["STUDY"]))
    record = Path(plan["record"])
    arguments = ["run", plan["study"], "--out", str(record), *_placement(), "--device", device]
    if no_docker:
        say(f"{no_docker}, so this runs in .venv/ and not in the containers")
        if plan["needs_encoders_extra"] or device == "cuda" or on_slurm:
            venv.install("capsule")
        run(venv.PYTHON, "-m", "capsule", *arguments)
        run(venv.PYTHON, "-m", "replay", "verify", *checking, record)
    else:
        _run_in_containers(plan, arguments, device, checking)
    run(venv.PYTHON, "-m", "capsule", "report", record)


def _run_in_containers(plan: dict[str, Any], arguments: list[str], device: str, checking: list[str]) -> None:
    checker, producer, record = images.build("replay"), images.build("capsule"), Path(plan["record"])
    cache = Path(plan["cache"])
    for folder in (record.parent, cache / "files", cache / "features", cache / "kernels"):
        folder.mkdir(parents=True, exist_ok=True)
    command = containers.capsule_run(map(Path, plan["inputs"]), record.parent, cache, device)
    command += [f"--workdir={ROOT}", "--env=CAPSULE_DATA", f"--env=CAPSULE_IMAGE_ID={producer}"]
    command += [f"--env=CAPSULE_BASE_ID={images.inspect(images.base())}"]
    say(f"Running the study in the capsule container, on the {'GPU' if device == 'cuda' else 'CPU'}")
    try:
        with containers.ended_with_us() as name:
            run(*command, name, producer, *arguments)
    except subprocess.CalledProcessError as error:
        if device == "cuda" and error.returncode == 125:  # Docker's own failure, not the capsule's.
            say(
                "Docker could not start with the GPU. Set up the NVIDIA Container Toolkit, or use DEVICE=cpu."
            )
        raise
    say("Checking the new record in the replay container")
    _verify_in_container(checker, record, *checking)


def _verify_in_container(image: str, record: Path | None, *options: str, **keys: Path) -> None:
    mounts, arguments = [], list(options)
    for name, key in keys.items():
        mounts += containers.mount(key, f"/keys/{name}")
        arguments.append(f"--{name}=/keys/{name}")
    if record:
        mounts += containers.mount(record, f"/records/{record.name}")
        arguments.append(f"/records/{record.name}")
    run(*containers.sealed_run(), *mounts, image, "verify", *arguments)


def _refuse(message: str) -> NoReturn:
    say(message)
    sys.exit(2)


def _path(option: str) -> Path | None:
    return Path(os.environ[option]).expanduser().resolve() if os.environ.get(option) else None


def replay() -> None:
    record = _path("RECORD")
    if record and not record.exists():
        _refuse(f"There is no record at {record}. Give RECORD a folder or a zip archive.")
    keys = {name: key for name in ("authority", "signers") if (key := _path(name.upper()))}
    for key in keys.values():
        if not key.is_file():
            _refuse(f"There is no file at {key}. Check AUTHORITY and SIGNERS.")
    options = [f"--expect={os.environ['EXPECT']}"] if os.environ["EXPECT"] else []
    options += _hours()
    no_docker = containers.why_no_docker()
    if no_docker:
        say(f"{no_docker}, so this runs in .venv/ and not in the container")
        venv.install("replay")
        options += [f"--{name}={key}" for name, key in keys.items()]
        run(venv.PYTHON, "-m", "replay", "verify", *options, *([record] if record else []))
    else:
        _verify_in_container(images.build("replay"), record, *options, **keys)


def deposit() -> None:
    record, out = _path("RECORD") or _refuse("Name the record: make deposit RECORD=path"), _path("OUT")
    with_images = os.environ.get("IMAGES") or "no"
    if with_images not in ("yes", "no"):
        _refuse(f"IMAGES is {with_images!r}. It must be yes or no.")
    if with_images == "yes" and (no_docker := containers.why_no_docker()):
        _refuse(f"{no_docker}, so there are no images to save. Leave out IMAGES=yes.")
    options = _hours() + ([f"--out={out}"] if out else [])
    venv.install("base")
    with tempfile.TemporaryDirectory(dir=venv.FOLDER) as scratch:  # Not /tmp, which may be too small.
        for lock, (tag, _, _) in images.IMAGES.items() if with_images == "yes" else ():
            images.build(lock)
            run("docker", "save", "--output", f"{scratch}/{tag}.tar", tag)
            options.append(f"--image={scratch}/{tag}.tar")
        run(venv.PYTHON, "-m", "capsule", "deposit", *options, "--", record)


TARGETS = {
    "capsule": capsule,
    "replay": replay,
    "deposit": deposit,
    "venv": lambda: venv.install("dev"),
    "locks": venv.relock,
}


def main(targets: Mapping[str, Callable[[], None]]) -> None:
    # As an exception, it also ends the program that we wait for, which would otherwise run on unseen.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        targets[sys.argv[1]]()
    except subprocess.CalledProcessError as failure:  # The program has said why, unless it was killed.
        status = failure.returncode if failure.returncode > 0 else 128 - failure.returncode
        if status == 128 + signal.SIGKILL:
            say("It was killed, most likely for lack of memory. Docker Desktop has a limit in its settings.")
        sys.exit(status)
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main(TARGETS)
