PYTHON ?= python3
BIN := .venv/bin

.PHONY: specs specs-server test test-models lint docs gpu-check

# The main job: checks of a real model against real people. Pass options as in `make specs ARGS="-k vote"`.
specs: .venv/.local
	$(BIN)/pytest persona_specs/ $(ARGS)

# The same against llama.cpp's server, which must be on the PATH or in .tools/conda.
specs-server: .venv/.dev
	$(BIN)/python -m tests.support.llama_server persona_specs/ $(ARGS)

test: .venv/.dev
	$(BIN)/pytest tests/ --numprocesses=auto --dist=worksteal -m "not real_model" $(ARGS)

# The slow tests, which download and run pretrained models.
test-models: .venv/.dev
	$(BIN)/pytest tests/ -m real_model $(ARGS)

# The manual, as a site in site/.
docs: .venv/.dev
	$(BIN)/mkdocs build --strict

# Compares a GPU's results with the CPU's on small random models, and times the engine. It downloads nothing.
gpu-check: .venv/.local
	$(BIN)/python -m benchmarks.gpu_check $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

# A stamp per extra, so that set-up runs again only when the requirements change.
.venv/.local .venv/.dev: .venv/.%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@ .venv/.local
