PYTHON ?= $(shell command -v python3.11 || echo python3)
BIN := .venv/bin
INSTALLED := .venv/.installed
DATA_DIR ?= m2pi-data

.PHONY: install run test test-browser lint bench rehearse-cluster

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev,cluster,postgres]'
	$(BIN)/python -m compileall -q m2pi search tracking
	touch $@

run: $(INSTALLED)
	$(BIN)/python -m search.run --model m2pisvm

test: $(INSTALLED)
	$(BIN)/python -m pytest -q -n 2 --dist loadfile

# Needs Chromium on the PATH.
test-browser: $(INSTALLED)
	$(BIN)/python -m pytest -q -m browser

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# `make bench PARTS=fits` runs some of it. See docs/performance.md.
bench: $(INSTALLED)
	$(BIN)/python -m benchmarks --data-dir '$(DATA_DIR)' $(PARTS)

# Needs root, sshd and rsync. See docs/cluster.md.
rehearse-cluster: $(INSTALLED)
	$(BIN)/python tests/rehearse_cluster.py
