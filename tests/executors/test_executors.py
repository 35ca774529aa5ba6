import asyncio
import weakref

import numpy as np
import pytest

import fedplug as fp
from fedplug import ir
from fedplug.executors import FederatingExecutor, LocalExecutor, ReferenceResolvingExecutor
from fedplug.extend import Pack, registry
from tests.helpers import federated, tensorflow

run = asyncio.run
INT = fp.TensorType(np.int32)
add_one = tensorflow("int32")(lambda x: x + 1)


def embed_and_compute(executor, value, spec=None):
    return run(run(executor.create_value(value, spec)).compute())


def test_create_value_takes_python_values_nodes_messages_and_computations(strategy):
    executor = fp.create_executor()
    ten = run(executor.create_value(10, np.int32))
    assert ten.type_signature == INT
    for form in (add_one, add_one.ir, add_one.to_proto()):
        function = run(executor.create_value(form))
        assert str(function.type_signature) == "(int32 -> int32)"
        assert run(run(executor.create_call(function, ten)).compute()) == 11


def test_create_value_gives_the_type_that_was_asked_for(strategy):
    executor, wider = fp.create_executor(), fp.parse_type("<a=int32[?]>")
    node = ir.Struct([ir.Literal(np.int32([1, 2]))])
    assert run(executor.create_value(node, wider)).type_signature == wider
    assert embed_and_compute(executor, node, wider)["a"].tolist() == [1, 2]
    with pytest.raises(TypeError):
        run(executor.create_value(node, np.int32))


def test_an_unregistered_uri_is_refused_with_near_matches(strategy):
    node = ir.Intrinsic("federated_summ", fp.parse_type("{int32}@CLIENTS -> int32@SERVER"))
    for form in (node, fp.serialization.to_proto(node), fp.Computation.from_ir(node)):
        with pytest.raises(ValueError, match=r"'federated_summ'.*'federated_sum'"):
            run(fp.create_executor().create_value(form))


@pytest.fixture
def unimplemented():
    pack = Pack("test", api=1)
    pack.declare("constant", "int32")
    ran = []

    @pack.implementation(pack.declare("note", "T -> T"))
    def note(context, value):
        ran.append(value)
        return value

    todo = pack.declare("todo", "T -> T")

    @pack.intrinsic("T -> T")
    def uses_todo(value):
        return todo(value)

    with fp.testing.plugins(pack):
        yield ran


def test_a_declared_intrinsic_embeds_but_cannot_be_called(strategy, unimplemented):
    executor = fp.create_executor()
    constant = run(executor.create_value(ir.Intrinsic("test/constant", np.int32)))
    with pytest.raises(NotImplementedError, match="test/constant"):
        run(executor.create_call(constant))
    function = run(executor.create_value(ir.Intrinsic("test/todo", fp.FunctionType(INT, INT))))
    with pytest.raises(NotImplementedError, match="test/todo"):
        run(executor.create_call(function, run(executor.create_value(1))))


@pytest.mark.parametrize(
    ("uri", "error"),
    [
        ("test/todo", NotImplementedError),
        ("test/uses_todo", NotImplementedError),
        ("no", ValueError),
    ],
)
def test_a_computation_fails_before_any_of_it_runs(strategy, unimplemented, uri, error):
    unary, x = fp.FunctionType(INT, INT), ir.Reference("x", INT)
    body = ir.Call(ir.Intrinsic(uri, unary), ir.Call(ir.Intrinsic("test/note", unary), x))
    with pytest.raises(error, match=uri):
        fp.Computation.from_ir(ir.Lambda("x", INT, body))(1)
    assert unimplemented == []


def test_an_intrinsic_that_claims_a_wrong_type_is_refused(strategy):
    node = ir.Intrinsic("federated_sum", fp.parse_type("{int32}@CLIENTS -> float32@SERVER"))
    with pytest.raises(TypeError, match="federated_sum cannot have the type"):
        fp.Computation.from_ir(node)([1])


def test_an_unbound_reference_is_refused(strategy):
    with pytest.raises(ValueError, match="refers to y"):
        fp.Computation.from_ir(ir.Lambda("x", INT, ir.Reference("y", INT)))(1)


@pytest.mark.parametrize("make", [fp.create_executor, FederatingExecutor])
def test_generic_zero_is_a_value_held_as_its_definition(strategy, make):
    zero = run(make().create_value(ir.Intrinsic("generic_zero", np.int32)))
    assert zero.type_signature == INT
    assert zero.internal_representation is registry().intrinsics["generic_zero"]
    assert run(zero.compute()) == 0


def test_generic_zero_works_for_structs_and_placed_types(strategy):
    spec = fp.parse_type("<a=float32[2],b=int32@SERVER,c={int64}@CLIENTS>")
    zero = embed_and_compute(fp.create_executor(num_clients=2), ir.Intrinsic("generic_zero", spec))
    assert (zero["a"].tolist(), zero["b"], zero["c"]) == ([0, 0], 0, [0, 0])


def test_a_value_intrinsic_can_be_an_argument(strategy):
    executor = fp.create_executor()
    zero = run(executor.create_value(ir.Intrinsic("generic_zero", np.int32)))
    assert run(run(executor.create_call(run(executor.create_value(add_one)), zero)).compute()) == 1


def test_an_embedded_struct_computation_is_placed_at_the_server(strategy):
    executor, ten = fp.create_executor(), ir.Call(fp.tensorflow.constant(10.0).ir)
    pair = run(executor.create_value(ir.Struct([ten, ten])))
    spec = fp.parse_type("<float32,float32> -> <float32,float32>@SERVER")
    place = run(executor.create_value(ir.Intrinsic("federated_value_at_server", spec)))
    placed = run(executor.create_call(place, pair))
    assert str(placed.type_signature) == "<float32,float32>@SERVER"
    assert run(placed.compute()) == (10.0, 10.0)


@pytest.mark.parametrize(
    "make", [lambda: ReferenceResolvingExecutor(LocalExecutor()), fp.create_executor]
)
def test_references_resolve_with_each_step_under_its_own_loop(strategy, make):
    spec = fp.parse_type("<f=(int32 -> int32),x=int32>")
    a, f, x = ir.Reference("a", spec), ir.Reference("f", spec.f), ir.Reference("x", INT)
    bound = [("f", ir.Selection(a, name="f")), ("x", ir.Selection(a, name="x"))]
    twice = ir.Lambda("a", spec, ir.Block(bound, ir.Call(f, ir.Call(f, x))))
    assert str(twice) == "(a -> (let f=a.f,x=a.x in f(f(x))))"
    executor = make()
    elements = [("f", run(executor.create_value(add_one))), ("x", run(executor.create_value(10)))]
    argument = run(executor.create_struct(elements))
    result = run(executor.create_call(run(executor.create_value(twice)), argument))
    assert run(result.compute()) == 12
    for selected in ({"name": "x"}, {"index": 1}):
        assert run(run(executor.create_selection(argument, **selected)).compute()) == 10


def test_a_lambda_handed_to_an_intrinsic_keeps_what_it_captured(strategy):
    @federated("int32", "{int32}@CLIENTS")
    def shifted(shift, values):
        return fp.federated_map(federated("int32")(lambda x: add_one(x + shift)), values)

    assert shifted(10, [1, 2]) == [12, 13]
    assert shifted(20, [1, 2]) == [22, 23]


def test_no_parameter_is_not_an_empty_struct(strategy):
    executor = fp.create_executor()
    thunk = run(executor.create_value(ir.Lambda(None, None, ir.Literal(1))))
    of_empty = run(executor.create_value(ir.Lambda("x", (), ir.Literal(1))))
    empty = run(executor.create_struct([]))
    assert run(run(executor.create_call(thunk)).compute()) == 1
    assert run(run(executor.create_call(of_empty, empty)).compute()) == 1
    for function, argument in ((thunk, empty), (of_empty, None)):
        with pytest.raises(TypeError):
            run(executor.create_call(function, argument))


def test_a_thunks_body_runs_at_each_call(strategy, unimplemented):
    note = ir.Intrinsic("test/note", fp.FunctionType(INT, INT))
    executor = fp.create_executor()
    thunk = run(executor.create_value(ir.Lambda(None, None, ir.Call(note, ir.Literal(7)))))
    assert unimplemented == []
    for _ in range(2):
        run(executor.create_call(thunk))
    assert unimplemented == [7, 7]


def test_a_rebound_name_is_not_captured(strategy):
    a, b = ir.Reference("a", INT), ir.Reference("b", INT)
    subtract = tensorflow("int32", "int32")(lambda x, y: x - y).ir
    curried = ir.Lambda("a", INT, ir.Lambda("b", INT, ir.Call(subtract, ir.Struct([a, b]))))
    program = ir.Lambda("b", INT, ir.Call(ir.Call(curried, b), ir.Literal(3)))
    assert fp.Computation.from_ir(program)(10) == 7


def test_functions_go_in_and_come_out(strategy):
    @federated("(int32 -> int32)", "int32")
    def adder(f, x):
        start = f(x)
        return federated("int32")(lambda y: start + y)

    assert adder(add_one, 10)(100) == 111


def test_a_deep_program_needs_no_python_stack(strategy):
    node, step = ir.Reference("x", INT), federated("int32")(lambda x: x + 1).ir
    for _ in range(3000):
        node = ir.Call(step, node)
    assert fp.Computation.from_ir(ir.Lambda("x", INT, node))(0) == 3000


@pytest.mark.parametrize("is_read", [True, False])
def test_a_value_is_dropped_once_nothing_will_read_it(is_read):
    pack, made = Pack("acme", api=1), []
    make, alive = pack.declare("make", "-> float32[2]"), pack.declare("alive", "-> bool")

    @pack.implementation(make, exact=True)
    def _(context):
        made.append(weakref.ref(array := np.zeros(2, np.float32)))
        return array

    pack.implementation(alive)(lambda context: made[0]() is not None)

    def program():
        array = make()
        doubled = array + array if is_read else ()
        return doubled, fp.to_value(1) + 1, alive()

    with fp.testing.plugins(pack), fp.deployment(strategy="reference"):
        assert not fp.federated_computation(program)()[-1]
