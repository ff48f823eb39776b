"""The targets of dev/targets.mk."""

from dev import oracle, slurm
from host.__main__ import main

main({"slurm": slurm.start, "slurm-stop": slurm.stop, "oracle": oracle.check})
