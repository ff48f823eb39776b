"""What every torch model shares: full precision, and micro-batches that shrink to fit."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np
import torch

from capsule.errors import SetupError
from capsule.parallel import allowed_threads
from capsule.terminal import say

Input = TypeVar("Input")


def use_full_precision() -> None:
    """cuDNN rounds convolutions to TF32 unless told not to. torch has an old and a new set of switches."""
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False
    for operation in (torch.backends.cuda.matmul, torch.backends.cudnn.conv, torch.backends.cudnn.rnn):
        operation.fp32_precision = "ieee"


class MicroBatcher(Generic[Input]):
    """Runs `forward` on at most `size` inputs at a time. Running out of memory halves `size` for good."""

    def __init__(
        self, forward: Callable[[Sequence[Input]], torch.Tensor], size: int, threads: int | None = None
    ) -> None:
        use_full_precision()
        self.forward, self.size, self.threads = forward, size, threads or allowed_threads()

    def __call__(self, inputs: Sequence[Input]) -> list[np.ndarray]:
        if torch.get_num_threads() != self.threads:  # Each calling thread has a setting of its own.
            torch.set_num_threads(self.threads)
        rows: list[np.ndarray] = []
        while micro_batch := inputs[len(rows) : len(rows) + self.size]:
            try:
                with torch.inference_mode():
                    # A copy, since a view of the class token would keep every other token in memory.
                    rows.extend(self.forward(micro_batch).cpu().numpy().copy())
            except torch.OutOfMemoryError as error:
                if len(micro_batch) == 1:
                    raise SetupError(
                        "The GPU lacks the memory for even one input. Free some, or pass `--device cpu`."
                    ) from error
                self.size = len(micro_batch) // 2
                say(
                    f"The GPU lacks memory, so micro-batches shrink to {self.size}. "
                    "Vectors may round differently."
                )
        return rows
