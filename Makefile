PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint coverage lowest bench mutate

demo: .venv/.plantgate
	@$(BIN)/plantgate demo $(PROFILE)

test: .venv/.dev tests/node/node_modules/.installed
	@command -v tmux >/dev/null || { echo "The tests need tmux. Run: sudo apt-get install tmux"; exit 2; }
	$(BIN)/pytest -q -n auto --dist loadfile $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports

coverage: .venv/.dev
	$(BIN)/pytest -q tests/console/gate --cov=console/gate --cov-branch --cov-fail-under=100 --cov-report=term-missing:skip-covered
	$(BIN)/pytest -q tests/console/station/write --cov=console/station/write --cov-branch --cov-fail-under=100 --cov-report=term-missing:skip-covered

# The tests, with the oldest release of each dependency that pyproject.toml allows.
lowest: .venv/.lowest tests/node/node_modules/.installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip install --quiet --python .venv/lowest --resolution lowest-direct --editable .
	$(BIN)/uv pip install --quiet --python .venv/lowest --editable '.[dev]'
	.venv/lowest/bin/pytest -q -n auto --dist loadfile $(ARGS)

bench: .venv/.dev .venv/.bench
	$(BIN)/python -m tests.benchmarks $(ARGS)

mutate: .venv/.dev .venv/.mutate
	$(BIN)/mutmut run
	$(BIN)/mutmut results

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
		|| { echo "plantgate needs Python 3.11 or later. Install it, or name it: make PYTHON=python3.12"; exit 2; }
	@$(PYTHON) -m venv .venv >/dev/null 2>&1 \
		|| { rm -rf .venv; echo "Python cannot make an environment. Run: sudo apt-get install python3-venv"; exit 2; }

.venv/.plantgate: pyproject.toml | $(BIN)/pip
	@echo "Installing plantgate into .venv"
	@$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.dev .venv/.bench .venv/.lowest .venv/.mutate: .venv/.%: pyproject.toml | $(BIN)/pip
	@echo "Installing plantgate with its $* extra into .venv"
	@$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@ .venv/.plantgate

tests/node/node_modules/.installed: tests/node/package.json
	@command -v npm >/dev/null \
		|| { echo "The tests need Node 18 or later. Run: sudo apt-get install nodejs npm"; exit 2; }
	cd tests/node && npm install --no-package-lock --no-audit --no-fund --loglevel=error
	@touch $@
