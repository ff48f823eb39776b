"""What `support.forked` loads once, so that no run has to."""

import numpy as np

import tests.run.support  # noqa: F401
from capsule.solvers import tabu

tabu.search(np.eye(3), np.eye(3), steps=1, seed=0)  # numba takes a second over its first kernel.
