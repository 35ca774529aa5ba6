# Each target makes the virtual environment that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint protos

demo: $(VENV)/.with-core
	$(BIN)/fedplug train

test: $(VENV)/.with-test
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Generated code needs a protobuf at least as new as its generator, so this one is the oldest that
# we allow, in an environment of its own.
protos:
	$(PYTHON) -m venv $(VENV)/protoc
	$(VENV)/protoc/bin/python -m pip install --quiet grpcio-tools==1.74.0
	$(VENV)/protoc/bin/python -m grpc_tools.protoc -Ifedplug/serialization=proto/fedplug/v1 \
		--python_out=. --pyi_out=. proto/fedplug/v1/computation.proto

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter core,$*),,[$*])'
	touch $@
