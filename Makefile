PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: bench build demo test lint fuzz sanitize

# Not isolated, so that pip and `make build` use one Cython and each module is compiled once.
INSTALL := $(BIN)/pip install --quiet --no-build-isolation \
	$(if $(CONSTRAINTS),--constraint "$(CONSTRAINTS)") --editable
BUILD_REQUIRES := import tomllib; \
	print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")

$(VENV)/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Set PYTHON to 3.11 or later.")'
	$(PYTHON) -m venv $(VENV)
	@$(BIN)/python -c '$(BUILD_REQUIRES)' > $(VENV)/build-requires.txt
	$(BIN)/pip install --quiet --requirement $(VENV)/build-requires.txt
	@echo "Compiling the engine. The first time, this takes a minute or two."
	$(INSTALL) .
	@touch $@

$(VENV)/installed-test: $(VENV)/installed
	$(INSTALL) ".[test]"
	$(BIN)/pip install --quiet --no-deps pyspider==0.3.10  # its pin of Tornado shuts out Dask
	@touch $@

$(VENV)/installed-dev: $(VENV)/installed-test
	$(INSTALL) ".[dev]"
	@touch $@

build: $(VENV)/installed
	$(BIN)/python setup.py --quiet build_ext --inplace
	$(BIN)/python -m compileall -q graphexport

demo: build
	$(BIN)/python examples/demo.py $(if $(FILE),"$(FILE)")

test: build $(VENV)/installed-test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python .ci/layers.py

$(VENV)/installed-bench: $(VENV)/installed-dev
	$(INSTALL) ".[bench]"
	@touch $@

bench: build $(VENV)/installed-bench
	$(BIN)/python -m benchmarks $(if $(DATA),--data "$(DATA)") $(ARGS)

INPUTS ?= 1000000
SEED ?= 0
JOBS ?= 1

fuzz: $(VENV)/installed-dev
	PYTHON=$(BIN)/python .ci/sanitize -m tests.fuzz.run --inputs $(INPUTS) --seed $(SEED) --jobs $(JOBS)

sanitize: $(VENV)/installed-dev
	PYTHON=$(BIN)/python .ci/sanitize -m pytest -q --capture=sys tests/engine tests/hardening tests/fuzz
