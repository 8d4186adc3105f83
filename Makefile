PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint benchmark

run: .venv/heic
	$(BIN)/blockalign serve

test: .venv/test
	$(BIN)/pytest

lint: .venv/test .venv/lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/test
	$(BIN)/python -m benchmarks "$(DATA)" $(SECTIONS)

# One stamp for each extra that has been installed.
.venv/heic .venv/test .venv/lint: .venv/%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	@touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv
