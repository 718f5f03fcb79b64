# Every target needs only Python 3.11 or later, and creates the environment that it uses.
# ARGS goes to the command, as in: make test ARGS="-k drift"

PYTHON ?= python3
WORKERS ?= 2

# The tests start hundreds of processes, and without cached bytecode each takes twice as long to start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo test test-slow lint faults bench

help:
	@echo "make demo       Kafka, the service and generated traffic, in this terminal"
	@echo "make test       the quick tests, on real Kafka"
	@echo "make test-slow  the other tests: faults, clusters, older releases"
	@echo "make lint       ruff and mypy"
	@echo "make faults     the long fault suite"
	@echo "make bench      the benchmarks, beside the peers"

demo: .venv/has-broker
	@.venv/bin/streamnb demo $(ARGS)

test: .venv/has-test
	.venv/bin/python -m pytest -n $(WORKERS) --dist loadfile -m "not slow" $(ARGS)

test-slow: .venv/has-test
	.venv/bin/python -m pytest -n $(WORKERS) --dist loadfile -m slow $(ARGS)

lint: .venv/has-test .venv/has-lint
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

faults: .venv/has-test
	STREAMNB_TEST_FAULTS=long .venv/bin/python -m pytest tests/e2e/faults $(ARGS)

# Quix Streams pins an older confluent-kafka, so it is kept apart.
bench: .venv/has-bench .venv-quix/has-quix
	.venv/bin/python -m benchmarks $(ARGS)

.venv/has-%: pyproject.toml | .venv/bin/pip
	$(install)

.venv-quix/has-%: pyproject.toml | .venv-quix/bin/pip
	$(install)

# The newest numba has no wheel for Intel Macs, and --prefer-binary takes the last one that does.
define install
@echo "Installing streamnb with its $* extra in $(@D)"
@$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile \
	--prefer-binary --editable ".[$*]"
@touch $@
endef

.venv/bin/pip .venv-quix/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "streamnb needs Python 3.11 or later, and $(PYTHON) is older or missing:" \
			"name another, as in make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	@$(PYTHON) -m venv $(@:/bin/pip=)
