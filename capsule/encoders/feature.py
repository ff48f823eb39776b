"""What an encoder makes of one picture or text."""

from typing import NamedTuple

import numpy as np


class Feature(NamedTuple):
    """`vector` is (width,). `note` is what the user must be told about this input, on a later run too."""

    vector: np.ndarray
    note: str = ""


# A feature, or the problem that prevents one.
Outcome = Feature | str


def join_notes(*notes: str) -> str:
    return "; ".join(filter(None, notes))
