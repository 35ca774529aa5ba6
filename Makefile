# Each target makes the virtual environment that it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PROTOC := $(VENV)/protoc/bin/python -m grpc_tools.protoc \
	-Ifedplug/serialization=proto/fedplug/v1 proto/fedplug/v1/computation.proto

.PHONY: demo test lint docs dist protos check-protos

demo: $(VENV)/.with-core
	$(BIN)/fedplug train

test: $(VENV)/.with-test
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.with-docs
	$(BIN)/mkdocs build --strict

# The wheel is built from the sdist, so a file that the sdist lacks shows in both.
dist: $(VENV)/.with-test
	rm -rf dist
	$(BIN)/python -m build

protos: $(VENV)/.protoc
	$(PROTOC) --python_out=. --pyi_out=.

check-protos: $(VENV)/.protoc
	$(PROTOC) --python_out=$(VENV)/protoc --pyi_out=$(VENV)/protoc
	diff --brief --to-file=fedplug/serialization $(VENV)/protoc/fedplug/serialization/*

# Generated code needs a protobuf at least as new as its generator, so this one is the oldest that
# we allow, in an environment of its own.
$(VENV)/.protoc: Makefile
	$(PYTHON) -m venv $(VENV)/protoc
	$(VENV)/protoc/bin/python -m pip install --quiet grpcio-tools==1.74.0
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter core,$*),,[$*])'
	touch $@
