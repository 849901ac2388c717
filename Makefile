# PYTHON is the interpreter that .venv is made from. If it has a torch of its own, that torch is used.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup lab test test-slow lint notebooks site bench fuzz

setup:
	@$(PYTHON) scripts/set_up.py

lab: setup
	$(BIN)/resizelab lab notebooks -- $(ARGS)

test: setup
	$(BIN)/python -m pytest -m "not slow" $(ARGS)

test-slow: setup
	$(BIN)/python -m pytest -m slow $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

notebooks: setup
	$(BIN)/python scripts/refresh_notebooks.py $(ARGS)

site: setup
	$(BIN)/resizelab render notebooks/*.ipynb --output-dir site --index

bench: setup
	$(BIN)/python benchmarks/bench.py $(ARGS)

fuzz: setup
	$(BIN)/python benchmarks/fuzz.py $(ARGS)
