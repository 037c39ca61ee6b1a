PYTHON ?= $(shell command -v python3.11 || echo python3)
PYTHON313 ?= python3.13
BIN := .venv/bin
INSTALLED := .venv/.installed
DATA_DIR ?= m2pi-data
VENVS ?= .venv-versions
# In file order, or the longest tests, each alone in its file, would be left for last.
TEST := -m pytest -q -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: install run test test-browser lint bench rehearse-cluster
.PHONY: test-versions test-oldest test-newest install-oldest install-newest

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev,cluster,postgres]'
	$(BIN)/python -m compileall -q m2pi search tracking
	touch $@

run: $(INSTALLED)
	$(BIN)/python -m search.run --model m2pisvm

test: $(INSTALLED)
	$(BIN)/python $(TEST)

# The tests on the oldest and on the newest Ray and MLflow that pyproject.toml allows, each in an
# environment of its own under VENVS. Not with constraints.txt, which an older MLflow rules out.
test-versions: test-oldest test-newest

test-oldest test-newest: test-%: install-%
	$(VENVS)/$*/bin/python $(TEST)

install-oldest install-newest: install-%: $(VENVS)/%/.installed

$(VENVS)/oldest/.installed: BASE = $(PYTHON)
$(VENVS)/oldest/.installed: WANTED = ray==2.59.0 mlflow==3.17.0
$(VENVS)/newest/.installed: BASE = $(PYTHON313)
$(VENVS)/newest/.installed: WANTED = --upgrade ray mlflow

$(VENVS)/%/.installed: pyproject.toml
	$(BASE) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet $(WANTED) -e '.[dev,cluster,postgres]'
	touch $@

# Needs Chromium on the PATH.
test-browser: $(INSTALLED)
	$(BIN)/python -m pytest -q -m browser

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# `make bench PARTS=fits` runs some of it. See docs/performance.md.
bench: $(INSTALLED)
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[bench]'
	$(BIN)/python -m benchmarks --data-dir '$(DATA_DIR)' $(PARTS)

# Needs root, sshd and rsync. See docs/cluster.md.
rehearse-cluster: $(INSTALLED)
	$(BIN)/python tests/rehearse_cluster.py
