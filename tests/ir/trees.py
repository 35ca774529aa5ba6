"""Shorthand for building small trees."""

import numpy as np

import fedplug as fp
from fedplug import ir
from fedplug.extend import Effect, Pack, call_intrinsic

INT = fp.TensorType(np.int32)
UNARY = fp.FunctionType(INT, INT)
AT_CLIENTS = fp.FederatedType(INT, fp.CLIENTS)
AT_SERVER = fp.FederatedType(INT, fp.SERVER)

# One function for each effect, which need no backend.
pack = Pack("effects", api=1, prefix="")
pack.declare("pure", "int32 -> int32", effect=Effect.NONE)
pack.declare("random", "int32 -> int32", effect=Effect.RANDOM)
pack.declare("log", "int32 -> int32", effect=Effect.UNKNOWN)
PURE, RANDOM, LOG = (ir.Intrinsic(uri, UNARY) for uri in ("pure", "random", "log"))


def ref(name, spec=INT):
    return ir.Reference(name, spec)


def data(uri="data", spec=INT):
    return ir.Data(uri, spec)


def let(*parts):
    """`let("x", value, "y", value, result)`."""
    return ir.Block(zip(parts[:-1:2], parts[1::2], strict=True), parts[-1])


def fn(name, result, spec=INT):
    return ir.Lambda(name, spec, result)


def struct(*elements):
    return ir.Struct(elements)


def at(source, index):
    return ir.Selection(source, index=index)


def mapped(function, value):
    return call_intrinsic("federated_map", function, value)


def chain(length, *, nested):
    """Returns a lambda of chained maps that each add 1, as nested calls or as one flat block."""
    add_one = ir.Intrinsic("tensor_add", fp.FunctionType([INT, INT], INT))
    step = fn("n", ir.Call(add_one, struct(ref("n"), ir.Literal(1))))
    value, bound = ref("x", AT_CLIENTS), []
    intrinsic = mapped(step, value).function
    for index in range(length):
        value = ir.Call(intrinsic, struct(step, value))
        if not nested:
            bound.append((f"v{index}", value))
            value = ref(f"v{index}", AT_CLIENTS)
    return fn("x", ir.let(bound, value), AT_CLIENTS)
