PYTHON ?= python3
BIN = .venv/bin
export DENO_NO_UPDATE_CHECK = 1

.PHONY: run test lint benchmark

run: .venv/run
	$(BIN)/python app.py --browse $(ARGS)

test: .venv/dev
	$(BIN)/deno test --quiet
	$(BIN)/pytest $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/deno lint
	$(BIN)/deno fmt --check
	$(BIN)/deno check playground/ui/static/main.js playground/ui/static/component.js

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
