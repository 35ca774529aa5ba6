import itertools

import pytest

import fedplug as fp
from fedplug import ir
from fedplug.extend import registry
from fedplug.testing import check_pass
from tests.helpers import federated

# These two take only some programs.
PARTICULAR = ("compile-to-tensorflow", "split-by-intrinsic")


@federated("{float32}@CLIENTS")
def total(values):
    return fp.federated_sum(values)


@pytest.mark.parametrize("name", [name for name in registry().passes if name not in PARTICULAR])
def test_our_passes_keep_the_laws(name):
    check_pass(name)


def test_our_passes_that_take_only_some_programs_keep_the_laws():
    check_pass("split-by-intrinsic", total, uris=["federated_sum"])
    check_pass("compile-to-tensorflow", federated("float32")(lambda x: x * x + x))


def everywhere(change):
    return lambda node: ir.transform_postorder(node, change)


@everywhere
def sum_to_max(node):
    if isinstance(node, ir.Intrinsic) and node.uri == "federated_sum":
        return ir.Intrinsic("federated_max", node.type_signature)
    return node


@everywhere
def drop_locals(node):
    return node.result if isinstance(node, ir.Block) else node


@everywhere
def drop_unused_locals(node):
    return ir.prune_locals(node) if isinstance(node, ir.Block) else node


@everywhere
def inline_everything(node):
    if not isinstance(node, ir.Block):
        return node
    result = node.result
    for name, value in reversed(node.locals):
        result = ir.substitute(result, {name: value})
    return result


@everywhere
def misspell(node):
    return ir.Intrinsic("summ", node.type_signature) if isinstance(node, ir.Intrinsic) else node


def unsteady(node, names=itertools.count()):  # noqa: B008
    return ir.Block([(f"unused{next(names)}", ir.Literal(0))], node)


def refuse(node):
    raise ValueError("No.")


@pytest.mark.parametrize(
    ("function", "says"),
    [
        (lambda node: None, "returns a node.*NoneType"),
        (lambda node: ir.Literal(1), "of the same type"),
        (drop_locals, "nothing binds"),
        (misspell, "summ"),
        (sum_to_max, "keeps a program's results"),
        (drop_unused_locals, "keeps calls that have effects"),
        (inline_everything, "keeps calls that have effects"),
        (unsteady, "same program each time"),
        (lambda node: node.missing, "takes a valid program.*AttributeError"),
        (refuse, "takes some program"),
    ],
)
def test_a_wrong_pass_is_caught(function, says):
    with pytest.raises(AssertionError, match=says):
        check_pass(function)


@pytest.mark.parametrize("programs", [total, total.ir, [total, total], (total, [1.0, 2.0])])
def test_programs_can_be_given_in_many_ways(programs):
    check_pass("inline-locals", programs)
    with pytest.raises(AssertionError, match="keeps a program's results"):
        check_pass(sum_to_max, programs=[programs])


def test_a_pass_may_be_meant_to_change_results():
    check_pass(sum_to_max, same_results=False)


def test_a_given_program_may_not_be_refused():
    with pytest.raises(AssertionError, match="takes a valid program"):
        check_pass(refuse, total)


def test_a_program_that_cannot_run_is_still_checked():
    check_pass("inline-locals", ir.Reference("free", int), ir.Data("somewhere", int))
