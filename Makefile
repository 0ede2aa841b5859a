PYTHON ?= python3
BIN := .venv/bin
ZOO ?= zoo

.PHONY: install demo package bench test lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-warn-conflicts --constraint constraints.txt --editable '.[dev,label]'
	$(BIN)/pip install --quiet --no-deps --constraint constraints.txt monailabel
	touch $@

demo: install
	$(BIN)/fewlabel demo

package: install
	$(BIN)/fewlabel package "$(RUN)" --output_dir "$(ZOO)"

bench: install
	$(BIN)/python -m tests.benchmarks $(OPTIONS)

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
