# PYTHON only installs uv. uv then finds or downloads the version in .python-version.
PYTHON ?= python3
BIN := .venv/bin
UV := .venv-uv/bin/uv
INSTALL := $(UV) pip install --quiet --compile-bytecode --only-binary :all: --constraint constraints.txt
# Named by the Python version, so that an environment of another version is replaced.
ENVIRONMENT := .venv/python-$(shell cat .python-version)

.PHONY: demo test test-slow lint dask benchmarks

demo: .venv/installed
	$(BIN)/fitflow demo

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile

test-slow: .venv/installed-dev
	$(BIN)/pytest -m slow -n 2

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/lint-imports --no-cache

dask: .venv/installed
	$(INSTALL) --python $(BIN)/python --editable '.[dask]'

benchmarks: .venv/installed-dev .venv-peers/installed
	$(INSTALL) --python $(BIN)/python --editable '.[benchmarks]'
	$(BIN)/python benchmarks/run.py

$(UV):
	$(PYTHON) -m venv .venv-uv
	.venv-uv/bin/python -m pip install --quiet --only-binary :all: $(shell grep '^uv==' constraints.txt)

$(ENVIRONMENT): | $(UV)
	$(UV) venv --quiet --clear .venv
	@touch $@

.venv/installed: pyproject.toml constraints.txt $(ENVIRONMENT)
	@echo "Installing fitflow into .venv; the first time takes about a minute."
	$(INSTALL) --python $(BIN)/python --editable .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt $(ENVIRONMENT)
	@echo "Installing fitflow and its test tools into .venv; the first time takes about a minute."
	$(INSTALL) --python $(BIN)/python --editable '.[dev]'
	@touch .venv/installed $@

# CatBoost and glum have no Python 3.15 wheels.
.venv-peers/installed: constraints.txt | $(UV)
	$(UV) venv --quiet --clear --python 3.14 .venv-peers
	$(INSTALL) --python .venv-peers/bin/python catboost glum pyarrow
	@touch $@
