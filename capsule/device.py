"""Which processor does the dense work."""

import importlib.util
import shutil
from typing import Literal, get_args

from capsule.errors import InputError, SetupError

Request = Literal["auto", "cpu", "cuda"]
Device = Literal["cpu", "cuda"]


def check(request: Request) -> None:
    if request not in get_args(Request):
        raise InputError(f"device must be 'auto', 'cpu' or 'cuda', not {request!r}.")


def choose(request: Request) -> Device:
    """`auto` takes a GPU if torch sees one. `cuda` never falls back to the CPU."""
    check(request)
    # Importing torch takes seconds, so `auto` first looks for NVIDIA's driver.
    if request == "cpu" or (request == "auto" and shutil.which("nvidia-smi") is None):
        return "cpu"
    if importlib.util.find_spec("torch") is not None:
        import torch

        if torch.cuda.is_available():
            return "cuda"
    if request == "cuda":
        raise SetupError(
            "A GPU was asked for, but torch cannot see one. Check that torch is installed, that the NVIDIA "
            "driver is recent enough for it and, in Docker, that the NVIDIA Container Toolkit is set up. "
            "To run on the CPU instead, pass `--device cpu` (with make: DEVICE=cpu)."
        )
    return "cpu"


def describe(device: Device) -> str:
    if device == "cpu":
        return "cpu"
    import torch

    return f"cuda ({torch.cuda.get_device_name()})"
