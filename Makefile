# Every target makes the environment that it needs, in $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: test lint demo conformance parity fixtures bench fuzz picture

test: $(VENV)/.dev
	$(BIN)/python -m pytest --numprocesses auto

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: $(VENV)/.product
	@PATH="$(abspath $(BIN)):$$PATH" sh docs/demo.sh

picture: $(VENV)/.product
	$(BIN)/python docs/picture.py

# These need cargo. Conformance also downloads two public models; SERIES=all, or SERIES="0.13 0.16", adds older Burns.
conformance: $(VENV)/.dev
	$(BIN)/python -m pytest tests/conformance

# This also needs torch and transformers, in the Python that TORCH_PYTHON names. It downloads two more models.
parity: $(VENV)/.dev
	$(BIN)/python -m pytest tests/parity

fixtures: $(VENV)/.dev
	$(BIN)/python -m tests.conformance.record

bench: $(VENV)/.dev
	$(BIN)/pip install --quiet -r benchmarks/requirements.txt
	$(BIN)/python -m benchmarks $(ARGS)

fuzz: $(VENV)/.dev
	$(BIN)/pip install --quiet atheris
	$(BIN)/python -m tests.fuzz $(ARGS)

$(VENV)/.product: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.dev: $(VENV)/.product
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@
