# The work is in host/, which needs only Python. This file suits the Make 3.81 that macOS ships.

PYTHON ?= $(shell command -v python3.11 || command -v python3.12 || command -v python3.13 || echo python3)
STUDY ?= demo
DATA ?=
RECORD ?=
EXPECT ?=
AUTHORITY ?=
SIGNERS ?=
OUT ?=
IMAGES ?=
HOURS ?=
DEVICE ?= auto
DOCKER ?= auto
ON ?= here
THREADS ?=
SLURM ?=
ONLY ?=
# Passed through the environment, so that a path is never read as shell syntax.
export STUDY DATA RECORD EXPECT AUTHORITY SIGNERS OUT IMAGES HOURS DEVICE DOCKER ON THREADS SLURM ONLY

HOST = "$(PYTHON)" -m host

.PHONY: help capsule replay deposit test lint bench venv locks

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1|\2/p' Makefile | awk -F '|' '{printf "make %-10s %s\n", $$1, $$2}'

capsule: ## Run a study and check its record  [STUDY=demo] [DATA=data] [DEVICE=auto/cpu/cuda] [DOCKER=no] [ON=local:4/slurm] [THREADS=n] [SLURM="time=60 mem=4G"] [HOURS=24]
	@$(HOST) capsule

replay: ## Check a record, or the bundled ones; no torch, no weights  [RECORD=path] [EXPECT=digest] [AUTHORITY=certs.pem] [SIGNERS=allowed_signers] [HOURS=24] [DOCKER=no]
	@$(HOST) replay

deposit: ## Archive a record with its report and its checker  RECORD=path [OUT=file.zip] [IMAGES=yes] [HOURS=24]
	@$(HOST) deposit

test: venv ## Run the tests
	.venv/bin/python -m pytest

lint: venv ## Run ruff, import-linter and mypy
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/lint-imports --no-cache
	.venv/bin/mypy

bench: venv ## Time every feature through every interface  [ONLY="align pilot"]
	.venv/bin/python -m benchmarks $$ONLY

venv: ## Build .venv/ with everything, from the locks
	@$(HOST) venv

locks: ## Bring requirements/ up to date with pyproject.toml
	@$(HOST) locks

include dev/targets.mk
