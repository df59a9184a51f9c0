PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SLOWER_CLASSES := from gramfit.kernels.processor import *; \
	print(*(each.name for each in PROCESSORS if is_available(each) and each != PROCESSOR))

# Without cached bytecode, each process that a test or benchmark starts takes a second longer.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: example test lint docs wheel benchmark

example: $(VENV)/.core
	$(BIN)/gramfit fit "price ~ area + district" examples/houses.csv

# Idle BLAS threads would spin on the cores that the other tests need.
test: export OPENBLAS_NUM_THREADS = 1
test: $(VENV)/.test
	$(BIN)/python -m gramfit.kernels.building avx512 avx2 plain
	$(BIN)/pytest -q -n 2 --dist loadfile
	@# scikit-learn skips these checks unless SciPy starts in this mode.
	SCIPY_ARRAY_API=1 $(BIN)/pytest -q tests/sklearn -k array_api
	@# The kernels for older processors, which this one would never pick.
	$(BIN)/python -c "$(SLOWER_CLASSES)" | xargs -r -n 1 -P 2 sh -c \
		'GRAMFIT_PROCESSOR=$$0 $(BIN)/pytest -q tests/linalg tests/fitting/many'

lint: $(VENV)/.lint $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(VENV)/.docs
	$(BIN)/sphinx-build -q --fail-on-warning -c docs/site . build/docs
	cp build/docs/README.html build/docs/index.html
	@echo "The manual is at build/docs/index.html"

wheel: $(BIN)/uv
	PYTHON=$(PYTHON) UV=$(abspath $(BIN)/uv) .ci/check-wheel

# BENCHMARKS="arrays tables" runs only those.
benchmark: $(VENV)/.bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/run.py $(BENCHMARKS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

# The extras are many packages, which uv installs in a fraction of pip's time.
$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install -q uv

$(addprefix $(VENV)/.,test lint docs bench): $(VENV)/.%: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install -q --python $(BIN)/python -e ".[build,$*]"
	touch $@
