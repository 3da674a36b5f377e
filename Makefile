PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs

demo: .venv/.core
	$(BIN)/python -m sklearn_receval

test: .venv/.dev
	$(BIN)/pytest -n auto

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade "pip>=25.1"
	$(BIN)/pip install --quiet --editable .
	touch $@

# LightFM's wheels for Python 3.11 fail on import, so it is built from source.
.venv/.dev: .venv/.core
	$(BIN)/pip install --quiet --no-binary lightfm-next \
		--editable ".[array-api,cli,dask]" --group test --group peers --group lint
	touch $@
