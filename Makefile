# Each target makes its own virtual environment under .venvs/, so Python and make are all that it needs.
PYTHON ?= python3

.PHONY: demo test test-oldest lint bench configs proto clean
.PRECIOUS: .venvs/%/ready

demo: .venvs/base/ready
	.venvs/base/bin/python -m scripts.demo

test: .venvs/test/ready
	.venvs/test/bin/python -m pytest

# The tests on the oldest release series that setup.cfg allows of each library. It needs Python 3.10 or 3.11.
OLDEST = $(shell sed -n '/^install_requires/,/^$$/s/^ *\([a-z0-9-]*\)>=\([0-9.]*\).*/"\1==\2.*"/p' setup.cfg)
test-oldest:
	$(PYTHON) -m venv .venvs/oldest
	.venvs/oldest/bin/pip install -q --disable-pip-version-check -e '.[test,mpi]' $(OLDEST)
	.venvs/oldest/bin/python -m pytest

lint: .venvs/lint/ready
	.venvs/lint/bin/ruff format --check .
	.venvs/lint/bin/ruff check .
	.venvs/lint/bin/mypy
	.venvs/lint/bin/lint-imports

bench: .venvs/bench/ready
	.venvs/bench/bin/python -m scripts.benchmarks.cpu $(ARGS)

configs: .venvs/base/ready
	.venvs/base/bin/python scripts/write_configs.py

# An old compiler, because its output loads on every protobuf runtime from 4.21 on.
# It has wheels up to Python 3.11: with a newer default, run `make proto PYTHON=python3.11`.
proto:
	$(PYTHON) -m venv .venvs/proto
	.venvs/proto/bin/pip install -q grpcio-tools==1.49.1 'setuptools<80'
	.venvs/proto/bin/python -m grpc_tools.protoc -I. --python_out=. --pyi_out=. resnet_cli/config/schema.proto

clean:
	rm -rf .venvs build dist *.egg-info

# .venvs/NAME holds the package with the extra NAME; `base` has none.
.venvs/%/ready: setup.cfg
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q --disable-pip-version-check -e '.$(if $(filter base,$*),,[$*])'
	touch $@
