"""Couplings between two sets of rows, which POT finds, and the map that follows from one."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

from capsule.parallel import environment_variables
from capsule.solvers.arrays import Matrix, product
from capsule.solvers.linear import polar

# POT imports each of these that is installed, unless its variable is set.
BACKENDS = {"torch": "PYTORCH", "jax": "JAX", "cupy": "CUPY", "tensorflow": "TENSORFLOW"}


@contextmanager
def pot() -> Iterator[ModuleType]:
    """POT, without its warnings: a solver that stops at its limit still gives a coupling to judge.

    It keeps the backends that the process has loaded already, since their owner may use POT too.
    """
    unused = {f"POT_BACKEND_DISABLE_{key}": "1" for name, key in BACKENDS.items() if name not in sys.modules}
    with environment_variables(unused):
        ot = import_module("ot")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"ot\.")
        yield ot


def coupled_map(x: Matrix, y: Matrix, coupling: Matrix) -> Matrix:
    """polar(X'TY): Procrustes on every pair of rows of X (n, a) and Y (m, d), weighted by T (n, m)."""
    return polar(product(x.T, product(coupling, y)))
