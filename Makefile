PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test chaos lint manifests reference clean

demo: .venv/.run
	$(BIN)/pumice demo

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile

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
