"""What holds for all passes: on generated programs, on TFF's programs, and at any depth."""

import hypothesis
import pytest

import fedplug as fp
from fedplug import ir
from tests.conformance.check import CASES, check_calls
from tests.ir.trees import chain, data
from tests.programs import programs

REWRITES = [
    "dedupe-calls",
    "fuse-client-stages",
    "fuse-federated-maps",
    "inline-locals",
    "lift-folds",
    "lower-intrinsics",
    "merge-aggregations",
    "remove-lambdas-and-blocks",
    "remove-unused-locals",
    "uniquify-names",
]
TYPE_KEEPING = [*REWRITES, "compile-to-tensorflow"]


@pytest.mark.parametrize("name", [*TYPE_KEEPING, "split-by-intrinsic", "strip-placement"])
def test_none_is_refused(name):
    with pytest.raises(TypeError):
        fp.run_passes(None, name)


@pytest.mark.parametrize("name", [*TYPE_KEEPING, "strip-placement"])
def test_no_change_gives_the_same_object(name):
    for program in (data(), fp.Computation.from_ir(ir.Lambda(None, None, data()))):
        assert fp.run_passes(program, name) is program


@hypothesis.settings(max_examples=20)
@hypothesis.given(programs())
def test_passes_keep_types_scopes_results_and_draws(program):
    expected, node = program.run(strategy="reference"), program.computation.ir
    for name in TYPE_KEEPING:
        # The body alone, so that the pass also meets a free variable.
        body = fp.run_passes(node.result, name)
        assert body.type_signature == node.result.type_signature, name
        assert ir.check_references(body).keys() <= {"p"}, name
        program.check(program.run(strategy="reference", passes=[f"+{name}"]), expected)
    everything = [f"+{name}" for name in TYPE_KEEPING]
    program.check(program.run(strategy="compiled", passes=everything), expected)


@hypothesis.settings(max_examples=15)
@hypothesis.given(programs(random=False, placements=[fp.SERVER]))
def test_stripped_code_gives_the_same_members(program):
    local = fp.run_passes(program.computation, "strip-placement")
    assert "@" not in str(local.type_signature)
    program.check(program.run(local, strategy="reference"), program.run(strategy="reference"))


@hypothesis.settings(max_examples=20)
@hypothesis.given(programs(random=False))
def test_split_halves_compose_to_the_original(program):
    node = ir.uniquify_names(program.computation.ir)
    try:
        before, after = fp.run_passes(
            node, "split-by-intrinsic", uris="federated_broadcast"
        ).children
    except ValueError:
        hypothesis.reject()
    parameter = ir.Reference("p", node.parameter_type)
    sent = ir.Call(before, parameter)

    def broadcast(value):
        spec = value.type_signature
        if isinstance(spec, fp.StructType):
            return ir.Struct(broadcast(ir.element(value, index)) for index in range(len(spec)))
        return fp.extend.call_intrinsic("federated_broadcast", value)

    body = ir.Call(after, ir.Struct([parameter, broadcast(sent)]))
    joined = fp.Computation.from_ir(ir.Lambda("p", node.parameter_type, body))
    program.check(program.run(joined, strategy="reference"), program.run(strategy="reference"))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_each_pass_keeps_the_results_of_a_conformance_case(path):
    original = fp.load(path.with_suffix(".pb"))
    checked = [original]
    for name in TYPE_KEEPING:
        rewritten = fp.run_passes(original, name)
        assert rewritten.ir.type_signature == original.ir.type_signature, name
        if rewritten not in checked:
            checked.append(rewritten)
            check_calls(rewritten, path, strategy="reference")


@pytest.mark.parametrize("nested", [False, True], ids=["flat", "nested"])
def test_no_pass_recurses(nested):
    node = chain(1100, nested=nested)
    for name in [*TYPE_KEEPING, "strip-placement"]:
        result = fp.Computation.from_ir(fp.run_passes(node, name))
        placed = name != "strip-placement"
        with fp.deployment(strategy="reference"):
            assert result([1] if placed else 1) == ([1101] if placed else 1101), name
