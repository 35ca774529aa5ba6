"""Runs a folder of conformance cases on fedplug: check.py [--cases DIR] [STRATEGY ...]."""

import argparse
import json
import pathlib
import re
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

import fedplug

CASES = sorted((pathlib.Path(__file__).parent / "cases").glob("*.json"))

# What a refused call may raise. Anything else, or no error, fails the case.
REFUSALS = (TypeError, ValueError, IndexError, OverflowError, RuntimeError)


def leaves(value: Any, text: bool) -> Any:
    """Turns JSON tensor elements into Python ones."""
    if isinstance(value, list):
        return [leaves(item, text) for item in value]
    if isinstance(value, dict):
        return complex(float(value["re"]), float(value["im"]))
    if isinstance(value, str):
        return value.encode() if text else float(value)
    return value


def decode(value: Any, spec: Any) -> Any:
    """Builds the Python value that the JSON `value` of type `spec` stands for."""
    if isinstance(spec, fedplug.FederatedType):
        if spec.all_equal:
            return decode(value, spec.member)
        return [decode(member, spec.member) for member in value]
    if isinstance(spec, fedplug.SequenceType):
        return [decode(element, spec.element) for element in value]
    if isinstance(spec, fedplug.StructType):
        return tuple(decode(v, t) for v, t in zip(value, spec, strict=True))
    text = np.dtype(spec.dtype).kind in "OSUT"
    dtype = object if text else spec.dtype
    if isinstance(value, dict) and "shape" in value:
        return np.empty(value["shape"], dtype)
    try:
        return np.array(leaves(value, text), dtype)[()]
    except ValueError:  # A deliberately wrong argument: fedplug must be the one to refuse it.
        return value


def compare(actual: Any, expected: Any, spec: Any) -> None:
    """Raises unless `actual` has the structure, dtypes, shapes and values of `expected`."""
    if isinstance(spec, fedplug.FederatedType) and spec.all_equal:
        compare(actual, expected, spec.member)
    elif isinstance(spec, fedplug.FederatedType | fedplug.SequenceType):
        inner = spec.member if isinstance(spec, fedplug.FederatedType) else spec.element
        for a, e in zip(actual, expected, strict=True):
            compare(a, e, inner)
    elif isinstance(spec, fedplug.StructType):
        elements = actual.values() if isinstance(actual, Mapping) else actual
        for a, e, t in zip(elements, expected, spec, strict=True):
            compare(a, e, t)
    elif np.dtype(spec.dtype).kind in "OSUT":
        assert np.asarray(actual, object).tolist() == np.asarray(expected, object).tolist()
    else:
        actual, expected = np.asarray(actual), np.asarray(expected)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), (actual, expected)
        if expected.dtype.kind in "biu":
            np.testing.assert_array_equal(actual, expected)
        else:
            wide = np.complex128 if expected.dtype.kind == "c" else np.float64
            rtol = 1e-2 if expected.dtype.itemsize == 2 else 1e-4
            np.testing.assert_allclose(actual.astype(wide), expected.astype(wide), rtol, 1e-5)


def calls_of(path: pathlib.Path) -> list[dict[str, Any]]:
    """Returns the calls of the case whose description is at `path`."""
    return json.loads(path.read_text())["calls"]


def check_calls(computation: Any, path: pathlib.Path, **deployment: Any) -> None:
    """Runs every call of a case on `computation`."""
    signature = computation.type_signature
    for call in calls_of(path):
        args = [] if signature.parameter is None else [decode(call["arg"], signature.parameter)]
        try:
            with fedplug.deployment(num_clients=call["num_clients"], **deployment):
                result = computation(*args)
        except REFUSALS as error:
            if "error" in call and not isinstance(error, NotImplementedError):
                continue
            raise
        assert "error" not in call, f"not refused: {call['error']}"
        compare(result, decode(call["result"], signature.result), signature.result)


def check(path: pathlib.Path, strategy: str, **options: Any) -> None:
    """Loads the case whose description is at `path`, and checks its type and its calls."""
    computation = fedplug.load(path.with_suffix(".pb"))
    types = str(computation.type_signature), json.loads(path.read_text())["type_signature"]
    # TFF 0.87 prints `str` where fedplug prints `string`.
    printed = {re.sub(r"\bstr\b", "string", text) for text in types}
    assert len(printed) == 1, printed
    check_calls(computation, path, strategy=strategy, **options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("strategies", nargs="*", default=["reference", "compiled"])
    parser.add_argument(
        "--cases", type=pathlib.Path, default=pathlib.Path(__file__).parent / "cases"
    )
    options = parser.parse_args()
    runs = [(p, s) for s in options.strategies for p in sorted(options.cases.glob("*.json"))]
    failed = 0
    for path, strategy in runs:
        try:
            check(path, strategy)
        except Exception as error:
            failed += 1
            print(f"FAILED {path.stem} on {strategy}: {type(error).__name__}: {str(error)[:400]}")
    print(f"conformance: {len(runs) - failed} passed, {failed} failed")
    sys.exit(1 if failed or not runs else 0)


if __name__ == "__main__":
    main()
