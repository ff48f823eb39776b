"""allennlp, the reference for our ELMo, needs Python 3.10 and an old torch: an environment of its own."""

from __future__ import annotations

import os
import shutil

from host import venv
from host.shell import output, run, say

FOLDER = venv.FOLDER / "allennlp"


def _python() -> str:
    """Given only a version, uv looks on the PATH and then downloads one. It misses pyenv's idle versions."""
    if shutil.which("pyenv"):
        for version in output("pyenv", "versions", "--bare").split():
            if version.startswith("3.10."):
                return output("pyenv", "prefix", version)
    return "3.10"


def check() -> None:
    venv.install("dev")
    python = FOLDER / "bin" / "python"
    if not python.exists():
        say("Creating .venv/allennlp/")
        run(venv.UV, "venv", "--no-project", "--python", os.environ.get("PYTHON310") or _python(), FOLDER)
    run(venv.UV, "pip", "sync", "--python", python, "--require-hashes", venv.lock_file("allennlp"))
    run(venv.PYTHON, "-m", "pytest", "-s", "tests/oracles/check_elmo.py")
