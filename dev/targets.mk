# Targets for contributors, which CONTRIBUTING.md describes and `make help` leaves out.

PYTHON310 ?=
export PYTHON310

.PHONY: oracle slurm slurm-stop

oracle:
	@"$(PYTHON)" -m dev oracle

slurm:
	@"$(PYTHON)" -m dev slurm

slurm-stop:
	@"$(PYTHON)" -m dev slurm-stop
