PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

# The tests start `pumice` hundreds of times. Without bytecode, each start compiles all of it.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test chaos lint manifests reference clean

demo: .venv/.run
	$(BIN)/pumice demo

# Three workers keep two cores busy, since a test on a real API server spends much of its time waiting.
test: lint
	$(BIN)/pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder

chaos: .venv/.dev
	$(BIN)/python -m tests.chaos $(CHAOS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

manifests: .venv/.dev
	$(BIN)/python deploy/render.py

reference: .venv/.dev
	$(BIN)/python docs/render.py

clean:
	rm -rf .venv .mypy_cache .ruff_cache .pytest_cache .hypothesis .import_linter_cache dist

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[local]'
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[local,dev]'
	touch $@ .venv/.run
