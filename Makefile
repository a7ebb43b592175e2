PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --quiet install --constraint constraints.txt
KERNELS := $(shell find textclf_cli -name '*_kernel.py')
DECLARATIONS := $(shell find textclf_cli -name '*.pxd')

# The lean packages are installed without bytecode, to save time. Python must be free to cache it, or every command is slow.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-cluster lint man check-install

demo: .venv/compiled
	@PATH="$(CURDIR)/$(BIN):$$PATH" bash examples/route_tickets.sh
	@echo; echo "To try your own data: source $(BIN)/activate; textclf --help"

test: .venv/dev .venv/compiled
	$(BIN)/python -m pytest -n auto

# Needs Java and GNU parallel.
test-cluster: .venv/spark .venv/compiled
	$(BIN)/python -m pytest tests_cluster

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

man: .venv/dev .venv/compiled
	$(BIN)/python -m textclf_cli.commands.manual man

check-install: .venv/dev
	bash tools/check_install.sh $(BIN)/python

# The lean install, which is all that the demo needs.
.venv/installed: pyproject.toml setup.py constraints.txt requirements-lean.txt
	@echo "[1/3] Making a virtual environment in .venv"
	@$(PYTHON) -m venv .venv
	@echo "[2/3] Installing Cython and the few packages that linear models need (no torch)"
	@$(PIP) --no-compile --upgrade setuptools Cython
	@$(PIP) --no-compile --requirement requirements-lean.txt
	@echo "[3/3] Compiling $(words $(KERNELS)) kernels on all cores; this is the longest step, and happens once"
	@TEXTCLF_LEAN=1 $(PIP) --no-build-isolation --editable .
	@touch $@

# --only-deps leaves the compiled kernels as they are. It and --group need a recent pip.
.venv/dev: .venv/installed
	@echo "Installing torch, the other dependencies and the development tools; this takes a few minutes"
	$(PIP) --upgrade pip
	$(PIP) --no-build-isolation --only-deps .
	$(PIP) --group dev
	touch $@

.venv/spark: .venv/dev
	$(PIP) --no-build-isolation --only-deps ".[spark]"
	touch $@

# A stale compiled kernel would win over its edited source. A fresh install has just compiled them all.
.venv/compiled: $(KERNELS) $(DECLARATIONS) | .venv/installed
	@if [ -n "$$(find $^ -newer .venv/installed)" ]; then \
		echo "Compiling the changed kernels"; $(BIN)/python setup.py --quiet build_ext --inplace; \
	fi
	@touch $@
