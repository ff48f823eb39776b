"""What a record says about the run that made it. It names no user, host or path."""

import hashlib
import os
import platform
import sys
from functools import cache
from pathlib import Path
from typing import Any

import capsule

LIBRARIES = ("numpy", "scipy", "sklearn", "numba", "polars", "torch")


@cache
def code_hash() -> str:
    root = Path(capsule.__file__).parent
    digest = hashlib.sha256()
    for path in sorted([*root.rglob("*.py"), *root.rglob("*.toml")]):
        digest.update(path.relative_to(root).as_posix().encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def environment(device: str, seconds: dict[str, float], libraries: dict[str, str]) -> dict[str, Any]:
    loaded = {name: str(sys.modules[name].__version__) for name in LIBRARIES if name in sys.modules}
    # The Dockerfile sets the base's name. `make` adds the ids, which an image cannot know of itself.
    image = {key: os.environ.get(f"CAPSULE_{key.upper()}") for key in ("image_id", "base", "base_id")}
    return {
        "capsule": capsule.__version__,
        "code_sha256": code_hash(),
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "libraries": libraries | loaded,
        "device": device,
        "container": image if image["base"] else None,
        "seconds": {step: round(value, 3) for step, value in seconds.items()},
    }
