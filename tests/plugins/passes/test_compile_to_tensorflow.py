import numpy as np
import pytest

import fedplug as fp
from fedplug import ir
from tests.helpers import federated, tensorflow
from tests.ir.trees import INT, UNARY, at, fn, let, ref, struct

x, PAIR = ref("x"), fp.StructType([INT, INT])
IDENTITY = fp.tensorflow.identity(np.int32).ir
ADD_ONE = tensorflow("int32")(lambda x: x + 1).ir


def compiled(tree):
    result = fp.run_passes(tree, "compile-to-tensorflow")
    assert result.type_signature == tree.type_signature
    return result


@pytest.mark.parametrize(
    ("tree", "argument", "expected"),
    [
        (fn("x", x), 3, 3),
        (fn("x", let("x", ir.Call(ADD_ONE, x), let("x", ir.Call(ADD_ONE, x), x))), 3, 5),
        (fn("p", struct(at(ref("p", PAIR), 1), at(ref("p", PAIR), 0)), PAIR), (1, 2), (2, 1)),
        (let("y", ir.Literal(8), fn("x", struct(x, ref("y")))), 3, (3, 8)),
        (let("y", ir.Literal(8), ADD_ONE), 3, 4),
    ],
)
def test_a_function_becomes_one_payload(tree, argument, expected):
    result = compiled(tree)
    assert isinstance(result, ir.Compiled)
    assert fp.Computation.from_ir(result)(argument) == expected
    assert compiled(result) is result


def chained(source):
    first, second = ir.Call(IDENTITY, source), ir.Call(IDENTITY, ref("q"))
    return let("q", first, "r", second, struct(ref("r"), ref("r")))


def test_a_block_becomes_one_call_on_its_free_reference():
    call = compiled(chained(x))
    assert isinstance(call.function, ir.Compiled)
    assert call.argument == x
    assert [list(fp.Computation.from_ir(call.function)(n)) for n in (1, 0)] == [[1, 1], [0, 0]]
    assert compiled(call) is call


def test_a_closed_block_becomes_one_call_with_no_argument():
    call = compiled(chained(ir.Call(fp.tensorflow.constant(np.int32(1)).ir)))
    assert call.argument is None
    assert fp.Computation.from_ir(call.function)() == (1, 1)


def test_several_free_references_are_passed_as_a_struct():
    call = compiled(struct(ir.Call(ADD_ONE, x), ref("y")))
    assert str(call.argument) == "<x,y>"
    assert fp.Computation.from_ir(call.function)(1, 5) == (2, 5)


def test_a_block_that_returns_an_uncalled_payload_is_refused():
    with pytest.raises(ValueError, match="never calls"):
        compiled(let("f", IDENTITY, ref("f", UNARY)))


def test_sequences_and_kernels_are_compiled():
    digits = federated("int32", "<b=int32,a=int32>")(lambda total, row: total * 10 + row.b)
    swap = federated("<b=int32,a=int32>")(lambda row: {"b": row.a, "a": row.b})

    @federated("<b=int32,a=int32>*")
    def local(rows):
        swapped = fp.sequence_map(swap, rows)
        return fp.sequence_reduce(swapped, 0, digits), swapped

    result = compiled(local)
    assert isinstance(result.ir, ir.Compiled)
    number, rows = result([(1, 2), (3, 4)])
    assert (number, list(rows)) == (24, [{"b": 2, "a": 1}, {"b": 4, "a": 3}])


def test_a_federated_program_has_its_local_functions_compiled(strategy):
    square = federated("int32")(lambda x: x * x + 1)
    result = compiled(federated("{int32}@CLIENTS")(lambda x: fp.federated_map(square, x)))
    assert "generic" not in str(result.ir)
    assert result([2, 3]) == [5, 10]


def test_another_backend_is_left_alone():
    negate = fp.python.computation(lambda x: -x, np.int32, result_type=np.int32)
    program = federated("int32")(lambda x: negate(x))
    assert compiled(program) is program
