PYTHON ?= python3
BIN := .venv/bin
RECOMMEND := src/regulars/recommend

.PHONY: demo test lint

demo: $(BIN)/.installed $(BIN)/.kernels
	$(BIN)/regulars demo --shop demo-shop

# There is a worker on each core already, and threads only slow the tests' small tables down.
test: $(BIN)/.installed-dev $(BIN)/.kernels
	POLARS_MAX_THREADS=1 $(BIN)/pytest --numprocesses auto

lint: $(BIN)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(BIN)/.installed-dev: $(BIN)/.installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# Numba notices a change only in a kernel's own file, and the ranker's kernels span several.
$(BIN)/.kernels: $(wildcard $(RECOMMEND)/*.py $(RECOMMEND)/ranker/*.py) | $(BIN)/.installed
	rm -f $(RECOMMEND)/__pycache__/*.nb[ic] $(RECOMMEND)/ranker/__pycache__/*.nb[ic]
	touch $@

.venv-rectools: benchmarks/requirements-rectools.txt
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet --requirement $<
