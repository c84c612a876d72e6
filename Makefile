PYTHON ?= python3
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --no-compile --constraint constraints.txt --editable
# This file marks a complete install with every extra.
ALL_EXTRAS := .venv/all-extras

.PHONY: install demo test lint format

install: | $(BIN)/python
	$(PIP_INSTALL) '.[all]'
	touch $(ALL_EXTRAS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The core install, without any extra. pip writes the command last, so an interrupted install is resumed.
$(BIN)/coldlink: | $(BIN)/python
	$(PIP_INSTALL) .

$(ALL_EXTRAS):
	$(MAKE) install

demo: | $(BIN)/coldlink
	$(BIN)/coldlink demo

test: | $(ALL_EXTRAS)
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: | $(ALL_EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: | $(ALL_EXTRAS)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
