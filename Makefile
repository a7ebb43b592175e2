PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --quiet install --constraint constraints.txt
SOURCES := $(wildcard textclf_cli/*/*_kernel.py textclf_cli/*/*/*_kernel.py textclf_cli/*.pxd textclf_cli/*/*.pxd textclf_cli/*/*/*.pxd)

.PHONY: demo test test-cluster lint man check-install

demo: .venv/compiled
	PATH="$(CURDIR)/$(BIN):$$PATH" bash examples/route_tickets.sh

test: .venv/dev .venv/compiled
	$(BIN)/python -m pytest -n auto

# Needs Java and GNU parallel.
test-cluster: .venv/spark .venv/compiled
	$(BIN)/python -m pytest tests_cluster

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

man: .venv/compiled
	$(BIN)/python -m textclf_cli.commands.manual man

check-install: .venv/dev
	bash tools/check_install.sh $(BIN)/python

.venv/installed: pyproject.toml setup.py constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) pip setuptools Cython --upgrade
	$(PIP) --no-build-isolation --editable .
	touch $@ .venv/compiled

.venv/dev: .venv/installed
	$(PIP) --group dev
	touch $@

.venv/spark: .venv/dev
	$(PIP) --no-build-isolation --editable ".[spark]"
	touch $@

# A stale compiled kernel would win over its edited source.
.venv/compiled: $(SOURCES) | .venv/installed
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@
