# Everything runs in a virtual environment that these targets make themselves.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# The revision that `make diff` compares with, and more options for `rfreport build` or `diff`.
REF ?= HEAD
ARGS ?=
# The commit of version 0.1.0, beside which `make bench` measures.
RELEASE = 48b8342

INSTALL = -m pip install --quiet --disable-pip-version-check --constraint .ci/constraints.txt

.PHONY: reports check diff test lint test-pytorch test-frameworks test-install bench system clean

reports: $(VENV)/.base system
	$(BIN)/rfreport build $(ARGS)

check: $(VENV)/.base
	$(BIN)/rfreport build --check

diff: $(VENV)/.base
	$(BIN)/rfreport diff configs --against $(REF) $(ARGS)

test: $(VENV)/.test system
	$(BIN)/pytest -q $(ARGS)

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The module reader and Python models in configs, with PyTorch alone, in an environment of its own.
test-pytorch: .venv-pytorch/.installed system
	.venv-pytorch/bin/pytest -q tests/frameworks/pytorch $(ARGS)

# Against live PyTorch and TensorFlow: several GB, in an environment of their own.
test-frameworks: .venv-frameworks/.installed
	.venv-frameworks/bin/pytest -q tests/frameworks $(ARGS)

# A wheel, an sdist and a git URL, each in a clean environment outside the checkout.
test-install: system
	PYTHON=$(PYTHON) bash .ci/try-install $(or $(ARGS),wheel sdist git)

bench: $(VENV)/.base .venv-peers/.installed .venv-release/.installed system
	$(BIN)/python -m compileall -q rfreport
	$(BIN)/python -m benchmarks --peers .venv-peers/bin/python --release .venv-release/bin/python $(ARGS)

# Without the libraries, CSV and HTML can still be made, so this never stops the build.
system: $(VENV)/.base
	@bash .ci/system-libraries $(BIN)/python || true

clean:
	rm -rf .venv .venv-* reports/.rfreport reports/index.* reports/*/report.*

$(VENV)/.base: pyproject.toml .ci/constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV) || (bash .ci/system-libraries --venv && $(PYTHON) -m venv $(VENV))
	$(BIN)/python $(INSTALL) --editable .
	$(BIN)/python -m compileall -q rfreport
	@touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.%: $(VENV)/.base
	$(BIN)/python $(INSTALL) --editable '.[$*]'
	@touch $@

.venv-frameworks/.installed: pyproject.toml tests/frameworks/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python $(INSTALL) --editable '.[torch]' --requirement tests/frameworks/requirements.txt
	@touch $@

.venv-pytorch/.installed: pyproject.toml tests/frameworks/pytorch/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python $(INSTALL) --editable . --requirement tests/frameworks/pytorch/requirements.txt
	@touch $@

# rfreport is installed beside them, since reading a module needs their torch.
.venv-peers/.installed: benchmarks/requirements.txt pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python $(INSTALL) --editable . --requirement $<
	$(@D)/bin/python $(INSTALL) --no-deps --ignore-requires-python rfa-toolbox==1.7.0
	@touch $@

.venv-release/.installed: .ci/constraints.txt
	$(PYTHON) -m venv --clear $(@D)
	git archive --output $(@D)/source.tar.gz --prefix rfreport/ $(RELEASE)
	$(@D)/bin/python $(INSTALL) $(@D)/source.tar.gz
	@touch $@
