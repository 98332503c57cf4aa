# Each target does its own set-up. demo and test also need Java 17 or newer, and Maven; test needs Prometheus.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo model test test-model chaos lint

demo: $(INSTALLED)
	@$(BIN)/recoup demo $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest $(ARGS)

chaos: $(INSTALLED)
	CHAOS_PACKETS=20000 CHAOS_FAULTS=20 $(BIN)/pytest --capture=no tests/chaos $(ARGS)

model: $(INSTALLED)
	@$(BIN)/python -m evals.model.serve $(MODEL_SIZE:%=--size %) $(MODEL_PORT:%=--port %) $(MODEL_THREADS:%=--threads %)

test-model: $(INSTALLED)
	$(BIN)/pytest -m real_model tests/model/test_real_model.py $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("recoup needs Python 3.11 or newer: try make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@
