# Each target sets up what it needs in .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

# Tests of every package that compile and search little.
QUICK := tests/test_imports.py tests/theory/expressions tests/theory/settings \
	tests/theory/test_envelope.py tests/theory/methods/test_tracing.py \
	$(addprefix tests/online_convex/,data/test_libsvm.py data/test_tables.py comparator/test_lasso.py) \
	$(patsubst %,tests/verify/kernel/test_%.py,files intervals stored trusted_files interpolation lines) \
	tests/verify/kernel/proofs/test_steps.py tests/verify/prover/test_elaboration.py \
	$(patsubst %,tests/verify/analysis/test_%.py,linear_form semidefinite) \
	tests/verify/measured/test_named_comparator.py tests/paper/test_cap.py \
	tests/torch_impl/optimizers/test_follows_simulator.py \
	tests/optaudit/test_messages.py tests/optaudit/test_pages.py

.PHONY: check quick test lint bench docs notebooks notebook-outputs

check: .venv/.installed
	$(BIN)/optaudit check

quick: .venv/.installed-test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(QUICK)

test: lint
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile

lint: .venv/.installed-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/.installed-bench
	$(BIN)/python -m benchmarks

docs: .venv/.installed-docs
	$(BIN)/mkdocs build --strict

# The server's root is the checkout, so that the notebooks' links to docs/ work.
notebooks: .venv/.installed-notebooks
	$(BIN)/jupyter lab --ip 127.0.0.1 --LabApp.default_url=/lab/tree/notebooks $(LAB_OPTIONS)

notebook-outputs: .venv/.installed-notebooks
	$(BIN)/jupyter nbconvert --to notebook --execute --inplace \
		--ExecutePreprocessor.record_timing=False --CoalesceStreamsPreprocessor.enabled=True \
		notebooks/*.ipynb

$(BIN)/pip:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "optaudit needs Python 3.11 or later")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/.installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[$*]'
	touch $@
