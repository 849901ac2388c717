# PYTHON is the interpreter that .venv is made from. If it has a torch of its own, that torch is used.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: kit setup lab test test-slow lint notebooks site bench fuzz

# What the kit needs.
kit:
	@$(PYTHON) scripts/set_up.py kit

# That, and the tools for testing and linting it.
setup:
	@$(PYTHON) scripts/set_up.py

lab: kit
	$(BIN)/resizelab lab notebooks -- $(ARGS)

# The tests share up to four cores. Idle OpenMP and BLAS threads would spin, and take them from one another.
PYTEST := OMP_WAIT_POLICY=PASSIVE OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal

test: setup
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: setup
	$(PYTEST) -m slow $(ARGS)

lint: setup
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	$(BIN)/python -m mypy
	$(BIN)/lint-imports --no-cache

notebooks: kit
	$(BIN)/python scripts/refresh_notebooks.py $(ARGS)

site: kit
	$(BIN)/resizelab render notebooks/*.ipynb --output-dir site --index --menus

bench: setup
	$(BIN)/python benchmarks/bench.py $(ARGS)

fuzz: setup
	OPENBLAS_NUM_THREADS=1 $(BIN)/python benchmarks/fuzz.py $(ARGS)
