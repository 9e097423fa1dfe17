PYTHON ?= python3
BIN := .venv/bin
SHOPIFY_SCHEMA := .schemas/admin_2026-10.json.gz
# The tests write many small files, which takes less time in memory. A container may have too little of that.
TESTS_TEMP := $(shell df -Pk /dev/shm 2>/dev/null | awk 'NR == 2 && $$4 > 8000000 { print "PYTEST_DEBUG_TEMPROOT=/dev/shm" }')

.PHONY: demo test lint

demo: $(BIN)/.installed
	$(BIN)/regulars demo --shop demo-shop

# There is a worker on each core already, and threads only slow the tests' small tables down.
# With `worksteal`, workers start far apart, so they seldom compile the same kernel, and they end together.
# Bytecode spares each worker, and each process that a test starts, compiling the source again.
test: $(BIN)/.installed-dev $(SHOPIFY_SCHEMA)
	$(TESTS_TEMP) POLARS_MAX_THREADS=1 OPENBLAS_NUM_THREADS=1 OMP_WAIT_POLICY=PASSIVE PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses auto --dist worksteal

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

# The tests check every query against it. Without npm they skip.
$(SHOPIFY_SCHEMA):
	mkdir -p $(@D)
	-cd $(@D) && tar -xzf "$$(npm pack --silent @shopify/dev-mcp@1.16.0)" --strip-components=3 package/dist/data/$(@F)
	rm -f $(@D)/*.tgz

.venv-rectools: benchmarks/requirements-rectools.txt
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet --requirement $<
