import numpy as np
import pytest

import fedplug as fp
from fedplug import ir
from fedplug.extend import Pack
from tests.helpers import federated, stage_modes, tensorflow


def modes(report):
    return [stage.mode for stage in report.stages]


def sizes(transfers):
    return [transfer.bytes for transfer in transfers]


def check_truthful(computation, *arguments):
    """Returns the modes that `explain` gives, after checking them against a real call."""
    with stage_modes() as ran:
        report = fp.explain(computation, *arguments)
        assert ran == []
        computation(*arguments)
    assert modes(report) == ran
    return ran


@pytest.fixture(scope="module")
def two_rounds():
    @federated("float32[3]@SERVER", "{float32[3]}@CLIENTS", "float32")
    def two_rounds(model, data, rate):
        step = fp.federated_computation(lambda m, x: (m + x) * rate)
        moved = fp.federated_map(step, (fp.federated_broadcast(model), data))
        mean = fp.federated_broadcast(fp.federated_mean(moved))
        add = fp.federated_computation(lambda a, b: a + b)
        return fp.federated_sum(fp.federated_map(add, (moved, mean)))

    return two_rounds


@pytest.fixture(scope="module")
def batches():
    @tensorflow("float32", "float32[?]")
    def add_first(total, batch):
        return total + batch[0]

    total = fp.federated_computation(lambda s: fp.sequence_reduce(s, np.float32(0), add_first))
    return federated("{float32[?]*}@CLIENTS")(
        lambda x: fp.federated_sum(fp.federated_map(total, x))
    )


def test_the_whole_report():
    with fp.deployment(strategy="reference", num_clients=1200):
        report = fp.explain(federated("{float32[500]}@CLIENTS")(lambda x: fp.federated_mean(x)))
    assert repr(report) == report
    assert report.splitlines() == [
        "Type: ({float32[500]}@CLIENTS -> float32[500]@SERVER)",
        "Strategy: reference",
        "Clients: 1,200",
        "Passes: none",
        "Stages: 1",
        "  1. federated_aggregate",
        "     interpreted: it runs one client at a time",
        "Each client receives 0 bytes",
        "Each client sends 2,000 bytes",
        "  2,000 bytes: float32[500], in federated_aggregate",
    ]


def test_traffic_counts_captured_values_and_not_kept_ones(two_rounds, strategy):
    report = fp.explain(two_rounds)
    assert sorted(sizes(report.received)) == [4, 12, 12]
    assert sizes(report.sent) == [12, 12]


def test_traffic_of_unknown_size_is_not_called_exact(strategy):
    report = fp.explain(federated("{<int64,string>}@CLIENTS")(lambda x: fp.federated_collect(x)))
    assert [(t.bytes, t.exact) for t in report.sent] == [(8, False)]
    assert "sends 8 bytes and more, depending on the data" in report


def test_a_select_sends_keys_and_receives_only_its_parts(strategy):
    pick = federated("float32[100]", "int32")(lambda table, key: key)
    program = federated("{int32[2]}@CLIENTS", "float32[100]@SERVER")(
        lambda keys, table: fp.federated_select(keys, fp.federated_value(9, fp.SERVER), table, pick)
    )
    report = fp.explain(program)
    assert sizes(report.sent) == [8]
    assert [str(transfer.type) for transfer in report.received] == ["int32*"]


def test_the_passes_are_the_deployments_and_run_once(two_rounds):
    pack, seen = Pack("acme", api=1), []
    pack.compiler_pass("audit")(lambda node: seen.append(node) or node)
    with fp.testing.plugins(pack), fp.deployment(passes=["+acme/audit", "-fuse-client-stages"]):
        report = fp.explain(two_rounds)
        two_rounds([0, 0, 0], [[1, 2, 3]], 1.0)
    assert list(report.passes.items())[:2] == [("acme/audit", False), ("lower-intrinsics", True)]
    assert "fuse-client-stages" not in report.passes
    assert "acme/audit (no change)" in report
    assert len(seen) == 1


def test_without_data_it_says_what_decides(two_rounds, batches):
    assert modes(fp.explain(two_rounds)) == ["vectorised or interpreted"] * 2
    assert "at least 8 clients" in fp.explain(two_rounds)
    [stage] = fp.explain(batches).stages
    assert stage.mode == "jit, graph or interpreted"
    assert "batch size" in stage.reason
    assert "add_first" in stage.operation
    with fp.deployment(jit=False):
        assert "graph: `jit` is off" in fp.explain(batches)


@pytest.mark.parametrize(("clients", "mode"), [(7, "interpreted"), (8, "vectorised")])
def test_the_number_of_clients_settles_fixed_shapes(two_rounds, clients, mode):
    assert check_truthful(two_rounds, [0, 0, 0], [[1, 2, 3]] * clients, 0.5) == [mode] * 2
    with fp.deployment(num_clients=clients):
        assert modes(fp.explain(two_rounds)) == [mode] * 2


@pytest.mark.parametrize(("steps", "mode"), [(2, "graph"), (100, "jit")])
def test_arguments_settle_a_backends_mode(batches, steps, mode):
    assert check_truthful(batches, [[np.ones(2, np.float32)] * steps] * 3) == [mode]


@pytest.mark.parametrize(("clients", "mode"), [(15, "interpreted"), (16, "graph")])
def test_a_long_stage_is_compiled_only_for_enough_clients(clients, mode):
    increment = tensorflow("int32")(lambda x: x + 1)

    @federated("{int32}@CLIENTS")
    def chain(value):
        for _ in range(100):
            value = fp.federated_map(increment, value)
        return value

    assert "batches number under 16" in fp.explain(chain)
    assert check_truthful(chain, [0] * clients) == [mode]


def test_a_zero_that_is_no_identity_is_seen():
    add, same = fp.federated_computation(lambda a, b: a + b), fp.federated_computation(lambda a: a)
    program = federated("{int32}@CLIENTS", "int32")(
        lambda x, zero: fp.federated_aggregate(x, zero, add, add, same)
    )
    assert check_truthful(program, [1] * 9, 0) == ["vectorised"]
    assert check_truthful(program, [1] * 9, 5) == ["interpreted"]
    with fp.deployment(num_clients=9):
        assert modes(fp.explain(program)) == ["vectorised or interpreted"]


def test_a_stage_with_only_shared_inputs_is_listed():
    program = federated("int32@SERVER")(lambda x: fp.federated_sum(fp.federated_broadcast(x)))
    with fp.deployment(num_clients=3):
        assert check_truthful(program, 2) == ["interpreted"]


def test_no_payload_runs():
    def refuse(*arguments):
        raise AssertionError

    payload = ir.Compiled("acme/loud", b"", fp.parse_type("(int32 -> int32)"))
    pack, loud = Pack("acme", api=1), fp.Computation.from_ir(payload)
    backend = type("Loud", (), {"call": refuse, "effect": lambda *_: fp.extend.Effect.NONE})
    pack.backend("acme/loud", backend)
    add = fp.federated_computation(lambda a, b: a + b)
    with fp.testing.plugins(pack):
        program = federated("{int32}@CLIENTS", "int32")(
            lambda x, n: fp.federated_aggregate(fp.federated_map(loud, x), loud(n), add, add, loud)
        )
        assert "interpreted: the acme/loud backend cannot be fused" in fp.explain(program, [1], 0)


def test_a_strategy_need_not_explain_itself(two_rounds):
    pack = Pack("acme", api=1)
    pack.strategy(
        "acme.mute",
        type("Mute", (), dict.fromkeys(["scatter", "replicate", "map", "fold", "gather"])),
    )
    with fp.testing.plugins(pack), fp.deployment(strategy="acme.mute"):
        assert set(modes(fp.explain(two_rounds))) == {"unknown"}


def test_it_refuses_what_a_call_would(two_rounds):
    with pytest.raises(TypeError, match="Only a computation"):
        fp.explain(fp.federated_computation(lambda x: x))
    with fp.deployment(num_clients=2), pytest.raises(ValueError, match="There are 2 clients"):
        fp.explain(two_rounds, [0, 0, 0], [[1, 2, 3]], 1.0)
    pack = Pack("acme", api=1)
    todo = pack.declare("todo", "{T}@CLIENTS -> T@SERVER")
    with fp.testing.plugins(pack), pytest.raises(NotImplementedError, match="acme/todo"):
        fp.explain(federated("{int32}@CLIENTS")(lambda x: todo(x)))
