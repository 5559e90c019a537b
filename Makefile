# Each target makes its own virtual environment under .venvs/, so Python and make are all that it needs.
PYTHON ?= python3
# The demo deletes nothing: if runs/demo is there, it takes runs/demo2, and so on.
DEMO := runs/demo$(shell n=; while [ -e runs/demo$$n ]; do n=$$(($${n:-1} + 1)); done; echo $$n)

.PHONY: demo test lint bench configs proto clean
.PRECIOUS: .venvs/%/ready

demo: .venvs/base/ready
	.venvs/base/bin/resnet gen-net demo -out $(DEMO)
	.venvs/base/bin/resnet train -solver $(DEMO)/solver.cfg
	.venvs/base/bin/resnet test $(DEMO)

test: .venvs/test/ready
	.venvs/test/bin/python -m pytest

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
