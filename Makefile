PYTHON ?= python3
BIN = .venv/bin

.PHONY: run test lint benchmark

run: .venv/run
	$(BIN)/python app.py --browse $(ARGS)

test: .venv/dev
	$(BIN)/pytest $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/benchmark
	$(BIN)/python -m scripts.benchmark $(ARGS)

# Each of these files marks what has been installed.
.venv/run: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable .
	touch $@

.venv/dev .venv/benchmark: .venv/run
	$(BIN)/pip install --editable '.[dev,$(@F)]'
	touch $@
