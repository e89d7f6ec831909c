PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: bench build demo test lint fuzz sanitize

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[dev]"
	$(BIN)/pip install --quiet --no-deps pyspider==0.3.10  # its pin of Tornado shuts out Dask
	touch $@

build: $(VENV)/installed
	$(BIN)/python setup.py --quiet build_ext --inplace

demo: build
	$(BIN)/python examples/demo.py $(if $(FILE),"$(FILE)")

test: build
	$(BIN)/pytest

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(VENV)/installed-bench: $(VENV)/installed
	$(BIN)/pip install --quiet --editable ".[bench]"
	touch $@

bench: build $(VENV)/installed-bench
	$(BIN)/python -m benchmarks.engine $(if $(DATA),"$(DATA)") $(ARGS)

INPUTS ?= 1000000
SEED ?= 0
JOBS ?= 1

fuzz: $(VENV)/installed
	PYTHON=$(BIN)/python .ci/sanitize -m tests.fuzz.run --inputs $(INPUTS) --seed $(SEED) --jobs $(JOBS)

sanitize: $(VENV)/installed
	PYTHON=$(BIN)/python .ci/sanitize -m pytest -q --capture=sys tests/engine tests/hardening tests/fuzz
