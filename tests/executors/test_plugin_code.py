"""What the executors promise to code that plugins bring."""

import numpy as np
import pytest

import fedplug as fp
from fedplug.extend import Pack
from tests.helpers import federated


@pytest.fixture
def pack():
    return Pack("test", api=1)


def test_a_kernel_that_writes_to_its_operand_changes_nothing_else(strategy, pack):
    @pack.kernel("T -> T")
    def bump(xp, x):
        x += 1
        return x

    zeros = np.zeros(2, np.float32)
    with fp.testing.plugins(pack), fp.deployment(num_clients=3):
        program = federated("float32[2]@SERVER")(
            lambda x: fp.federated_map(bump, fp.federated_broadcast(x))
        )
        assert np.array(program(zeros)).tolist() == [[1, 1]] * 3
    assert zeros.tolist() == [0, 0]


def test_an_operand_may_have_a_default(strategy, pack):
    @pack.kernel("<T,float32> -> T")
    def scale(xp, x, by=2.0):
        return x * by

    @pack.intrinsic("<T,float32> -> T")
    def scaled(x, by=4.0):
        return scale(x, by)

    @pack.kernel("T -> T")
    def shift(xp, x, by=1):
        return x + by

    with fp.testing.plugins(pack):
        program = federated("float32")(lambda x: (scale(x), scale(x, 3.0), scaled(x), shift(x)))
        assert program(1) == (2, 3, 4, 2)


@pytest.mark.parametrize(
    ("notation", "returned", "expected"),
    [
        ("<a=int32,b=float32>@SERVER", {"b": 1, "a": 2}, {"a": np.int32(2), "b": np.float32(1)}),
        ("int32", 7, np.int32(7)),
        ("int32", 2.5, TypeError),
        ("int32", None, TypeError),
        ("int32[2]", 7, TypeError),
    ],
)
def test_a_native_result_is_converted_or_refused(strategy, pack, notation, returned, expected):
    native = pack.declare("native", f"( -> {notation})")
    pack.implementation(native)(lambda context: returned)
    with fp.testing.plugins(pack):
        program = fp.federated_computation(lambda: native())
        if expected is TypeError:
            with pytest.raises(TypeError, match="result of test/native by test"):
                program()
        else:
            assert repr(program()) == repr(expected)


def test_passes_of_one_pack_are_ordered_by_their_short_names(pack):
    ran = []
    for name, order in (("a", {}), ("b", {"before": "a"})):
        pack.compiler_pass(name, **order)(lambda node, name=name: ran.append(name) or node)
    with fp.testing.plugins(pack), fp.deployment(passes=["+test/a", "+test/b"]):
        federated("int32")(lambda x: x)(1)
    assert ran == ["b", "a"]


def test_a_native_value_may_have_a_field_named_result(pack):
    pair = pack.declare("pair", "<result=int32,parameter=int32>")
    pack.implementation(pair)(lambda context: (1, 2 if context.parameter_type is None else 0))
    with fp.testing.plugins(pack):
        assert federated()(lambda: pair())() == {"result": 1, "parameter": 2}


@pytest.mark.parametrize(("signature", "limits"), [("int32", {}), ("T", {"T": "integer"})])
def test_a_value_has_only_the_types_that_its_signature_allows(pack, signature, limits):
    seven = pack.declare("seven", signature, **limits)
    pack.implementation(seven)(lambda context: 7)
    by_hand = fp.ir.Lambda(None, None, fp.ir.Intrinsic(seven.uri, np.float32))
    with fp.testing.plugins(pack):
        assert federated()(lambda: seven(np.int32))() == 7
        with pytest.raises(TypeError, match="float32"):
            federated()(lambda: seven(np.float32))
        with pytest.raises(TypeError, match="cannot have the type float32"):
            fp.Computation.from_ir(by_hand)()
