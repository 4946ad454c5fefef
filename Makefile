# `make demo`, `make test` and `make lint` each fetch what they need, into .venv and from Debian.
PYTHON ?= python3
BIN := .venv/bin
export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo test lint benchmark programs

demo: .venv/demo.installed
	$(BIN)/trimtab demo

test: .venv/dev.installed programs
	$(BIN)/pytest

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/benchmarks.installed programs
	$(BIN)/python -m tests.benchmarks.race $(ARGS)

programs:
	@tests/support/install-programs

.venv/%.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
