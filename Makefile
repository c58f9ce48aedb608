PYTHON ?= python3
BIN := .venv/bin
PYTHON39 ?= $(lastword $(wildcard $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/3.9.*/bin/python))

.PHONY: demo test lint docs adapters

demo: .venv/core
	$(BIN)/crywolf demo

test: .venv/installed
	$(BIN)/pytest -n auto --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python -m tests.docs.reference

# What the H2O and auto-sklearn tests need; without it they skip. H2O also needs Java.
adapters: .venv/installed .venv-py39/installed
	$(BIN)/pip install --quiet --constraint constraints.txt h2o

.venv-py39/installed: tests/automl/requirements-py39.txt
	rm -rf .venv-py39
	$(if $(PYTHON39),$(PYTHON39) -m venv .venv-py39,micromamba create -qy -p ./.venv-py39 -c conda-forge python=3.9 pip)
	.venv-py39/bin/python -m pip install --quiet --no-compile --no-deps --requirement $<
	touch $@

.venv/core: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable .
	touch $@

.venv/installed: .venv/core
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
