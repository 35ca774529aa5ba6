import pytest

import fedplug as fp
from fedplug import ir
from tests.helpers import federated
from tests.ir.trees import AT_CLIENTS, AT_SERVER, PURE, data, fn, let, mapped, ref, struct


def strip(tree):
    return fp.run_passes(tree, "strip-placement")


def test_a_map_becomes_a_call():
    result = strip(fn("x", mapped(PURE, ref("x", AT_CLIENTS)), AT_CLIENTS))
    assert (str(result), str(result.type_signature)) == ("(x -> pure(x))", "(int32 -> int32)")


@pytest.mark.parametrize(
    ("notation", "place"), [("int32@SERVER", fp.SERVER), ("{int32}@CLIENTS", fp.CLIENTS)]
)
def test_traced_code_becomes_local(notation, place):
    seven = fp.federated_computation(lambda: 7)

    @federated(notation)
    def placed(x):
        parts = {"a": x + fp.federated_value(1, place), "b": fp.federated_eval(seven, place)}
        return fp.federated_zip(parts)

    local = strip(placed)
    assert str(local.type_signature) == "(int32 -> <a=int32,b=int32>)"
    assert local(2) == {"a": 3, "b": 7}


@pytest.mark.parametrize(
    "tree",
    [
        struct(ref("x", AT_SERVER), ref("y", AT_CLIENTS)),
        let("unused", data(spec=AT_CLIENTS), ref("x", AT_SERVER)),
        federated("{int32}@CLIENTS")(lambda x: fp.federated_sum(x)).ir,
    ],
    ids=str,
)
def test_two_placements_are_refused(tree):
    with pytest.raises(ValueError, match="multiple different placements"):
        strip(tree)


def test_a_placed_free_reference_may_be_shadowed():
    result = strip(
        let("y", ref("x", AT_SERVER), "x", data(), struct(ref("x"), ref("y", AT_SERVER)))
    )
    assert str(result) == "(let y=x,x=data in <x,y>)"
    assert ir.check_references(result) == {"x": data().type_signature}


def test_an_intrinsic_with_no_local_form_is_named():
    with pytest.raises(ValueError, match="whatever of type int32@SERVER has no local form"):
        strip(ir.Intrinsic("whatever", AT_SERVER))


def test_arithmetic_on_values_that_all_clients_share_becomes_local():
    local = strip(federated("int32@CLIENTS", "int32@CLIENTS")(lambda a, b: a * 10 + b))
    assert local(1, 2) == 12
