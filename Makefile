PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt --editable

.PHONY: demo test test-slow lint

demo: .venv/product
	$(BIN)/secure-fl demo

test: .venv/tools
	$(BIN)/pytest

test-slow: .venv/tools
	$(BIN)/pytest -m slow

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/product: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/tools: .venv/product
	$(INSTALL) ".[dev]"
	touch $@
