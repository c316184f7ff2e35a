PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Extra requirements for pip, such as PIN=jax==0.10.2
PIN ?=
# With EXTRAS=dev,bench the adapters are tested too.
EXTRAS ?= dev

.PHONY: paper train test test-slow lint bench

paper: $(VENV)/.installed
	$(BIN)/hassle-jax reproduce hassle-2004

train: $(VENV)/.installed
	$(BIN)/hassle-jax train hassle

test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 -m "not slow"

test-slow: $(VENV)/.dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 -m slow

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

bench: $(VENV)/.installed
	$(BIN)/pip install -q -e '.[bench,solver]' $(PIN)
	$(BIN)/python benchmarks/run.py

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e . $(PIN)
	touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(BIN)/pip install -q -e '.[$(EXTRAS)]' $(PIN)
	touch $@
