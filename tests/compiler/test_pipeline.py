import re

import pytest

import fedplug as fp
from fedplug import ir
from fedplug.extend import Pack, call_intrinsic
from tests.helpers import federated
from tests.ir.trees import AT_CLIENTS, data, fn, ref


@pytest.fixture
def acme():
    return Pack("acme", api=1)


def run_with(pack, *edits):
    with fp.testing.plugins(pack), fp.deployment(passes=edits):
        return federated("int32")(lambda x: x)(1)


def test_passes_sort_by_phase_then_constraints_then_name(acme):
    order = []
    places = {"a": {"phase": "optimize"}, "b": {"after": "acme/d"}, "c": {}, "d": {}}
    for name, place in places.items():
        acme.compiler_pass(name, **place)(lambda node, name=name: order.append(name) or node)
    assert run_with(acme, *(f"+acme/{name}" for name in places)) == 1
    assert order == ["c", "d", "b", "a"]


def test_a_cycle_names_its_passes_and_their_owner(acme):
    acme.compiler_pass("hen", before="acme/egg")(lambda node: node)
    acme.compiler_pass("egg", before="acme/hen")(lambda node: node)
    with pytest.raises(ValueError, match="cannot be put in order") as caught:
        run_with(acme, "+acme/hen", "+acme/egg")
    assert set(re.findall(r"(\S+) of acme", str(caught.value))) == {"acme/hen", "acme/egg"}


def test_an_unknown_pass_is_named_with_the_nearest(acme):
    acme.compiler_pass("audit")(lambda node: node)
    with pytest.raises(ValueError, match=r"the pass 'acme/audti'\. Did you mean 'acme/audit'"):
        run_with(acme, "+acme/audti")
    with pytest.raises(ValueError, match="No installed plugin registers the pass 'nothing'"):
        fp.run_passes(data(), "nothing")


def test_an_unknown_default_pass_is_named_with_its_strategy_and_owner(acme):
    acme.strategy("odd", "fedplug_strategies.reference:Reference", passes=["lost"])
    with fp.testing.plugins(acme), fp.deployment(strategy="odd"):
        identity = federated("int32")(lambda x: x)
        with pytest.raises(ValueError, match=r"strategy 'odd' of acme.* the pass 'lost'"):
            identity(1)
        with fp.deployment(passes=["-lost"]):
            assert identity(1) == 1


@pytest.mark.parametrize(
    ("result", "error"),
    [(ir.Literal(1.0), TypeError), (None, TypeError), (fn("x", ref("y")), ValueError)],
    ids=["another type", "no node", "a free name"],
)
def test_a_faulty_pass_is_named_with_its_owner(acme, result, error):
    acme.compiler_pass("faulty")(lambda node: result)
    with pytest.raises(error, match="the pass 'acme/faulty' of acme"):
        run_with(acme, "+acme/faulty")


def test_a_pass_may_declare_that_it_changes_the_type(acme):
    acme.compiler_pass("constant", changes_type=True)(lambda node: ir.Literal(1.5))
    with fp.testing.plugins(acme):
        assert fp.run_passes(data(), "acme/constant") == ir.Literal(1.5)


def test_a_pipeline_runs_once_for_a_computation_and_deployment(acme):
    seen = []
    acme.compiler_pass("count")(lambda node: seen.append(node) or node)
    identity = federated("int32")(lambda x: x)
    with fp.testing.plugins(acme), fp.deployment(passes=["+acme/count"]):
        assert [identity(1), identity(2)] == [1, 2]
    assert seen == [identity.ir]


def test_an_unknown_option_is_refused():
    with pytest.raises(TypeError, match=r"'uri'.*Did you mean 'uris'"):
        fp.run_passes(data(), "split-by-intrinsic", uri="federated_sum")


def test_a_builder_types_the_call_of_an_intrinsic():
    total = call_intrinsic("federated_sum", data(spec=AT_CLIENTS))
    assert (str(total), str(total.type_signature)) == ("federated_sum(data)", "int32@SERVER")
    with pytest.raises(TypeError, match="federated_sum: "):
        call_intrinsic("federated_sum", data())
