"""Traces a Python function into a JAX payload."""

from typing import Any

from fedplug import Computation, FunctionType, StructType, TensorType, Type, ir, values
from fedplug.extend import Body, entering
from fedplug.types import STRING, leaves
from fedplug_jax import arrays, precision
from fedplug_jax.exporting import make_program
from fedplug_jax.programs import read_program, to_content


def trace(body: Body) -> Computation:
    """Runs `body` on JAX's tracers, and returns its export as a computation."""
    if body.parameter is not None:
        _check_parameter(body.parameter)
    if not (precision.in_wide_mode() or precision.is_wide(body.parameter)):
        try:
            return _trace(body, wide=False)
        except precision.TooNarrowError:
            pass
    return _trace(body, wide=True)


def _check_parameter(parameter: Type) -> None:
    for leaf in leaves(parameter):
        if not isinstance(leaf, TensorType):
            advice = (
                "Use `federated_map` to call it on a placed value, and `sequence_reduce` or "
                "`sequence_map` on a sequence."
            )
        elif leaf.dtype == STRING:
            advice = "JAX has no strings: use a TensorFlow or Python computation."
        elif leaf.shape is None:
            advice = "JAX must know each tensor's rank."
        else:
            continue
        raise TypeError(
            f"A JAX computation takes numeric tensors and structs, not {parameter}. {advice}"
        )


def _trace(body: Body, wide: bool) -> Computation:
    parameter = StructType([]) if body.parameter is None else body.parameter
    what = f"the result of {body.name}"
    result_types: list[Type] = []

    def flat_body(*tracers: Any) -> list[Any]:
        with precision.mode(wide), entering(_Context()):
            result = body(values.in_containers(iter(tracers), parameter))
            result_types.append(arrays.type_of(result, what))
            return arrays.to_arrays(result, result_types[-1], what)

    with precision.mode(wide):
        program = make_program(flat_body, parameter, body.name)
    # Later traces are for special cases, such as an empty batch, and may have narrower types.
    spec = FunctionType(body.parameter, result_types[0])
    return Computation(ir.Compiled("jax", to_content(program), spec, body.description))


class _Context:
    """The body of a JAX computation, in which another one is inlined."""

    def invoke(self, computation: Computation, argument: Any) -> Any:
        node, spec = computation.ir, computation.type_signature
        if not (isinstance(node, ir.Compiled) and node.backend == "jax"):
            raise ValueError(
                "Can only invoke JAX in the body of a JAX computation, "
                f"and this computation of type {spec} is not JAX."
            )
        program = read_program(node)
        if (program.wide or precision.is_wide(spec.result)) and not precision.in_wide_mode():
            raise precision.TooNarrowError
        given = []
        if spec.parameter is not None:
            given = arrays.to_arrays(argument, spec.parameter, "the argument")
        return values.in_containers(iter(program.inline(*given)), spec.result)

    def infer_type(self, value: Any) -> Type:
        return arrays.type_of(value, "an argument")
