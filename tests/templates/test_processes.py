import re

import pytest

import fedplug as fp
from fedplug import federated_computation, parse_type, templates
from fedplug.templates import MeasuredProcessOutput as Output

STATE, VALUES = "int32@SERVER", "{int32}@CLIENTS"

zero = federated_computation(lambda: 0)
placed_zero = federated_computation(lambda: fp.federated_value(0, fp.SERVER))


def traced(function, *texts):
    return federated_computation(function, *map(parse_type, texts))


def scaler(factor):
    step = traced(lambda n, x: Output(n + 1, x * factor, fp.federated_sum(x)), STATE, VALUES)
    return templates.MeasuredProcess(placed_zero, step)


def test_an_iterative_process(strategy):
    process = templates.IterativeProcess(zero, traced(lambda n, x: (n + x, n), "int32", "int32"))
    state, before = process.next(process.next(process.initialize(), 2)[0], 3)
    assert (state, before, str(process.state_type)) == (5, 2, "int32")


def test_the_state_type_is_the_one_that_next_takes():
    start = federated_computation(lambda: fp.to_value([1], parse_type("int32[1]")))
    process = templates.IterativeProcess(start, traced(lambda state: state, "int32[?]"))
    assert str(process.state_type) == "int32[?]"


def test_an_aggregation_process(strategy):
    def step(n, x, weight=1):
        return Output(n + 1, fp.federated_sum(x * weight), fp.federated_value((), fp.SERVER))

    plain = templates.AggregationProcess(placed_zero, traced(step, STATE, VALUES))
    weighted = templates.AggregationProcess(placed_zero, traced(step, STATE, VALUES, VALUES))
    assert (plain.is_weighted, weighted.is_weighted) == (False, True)
    output = weighted.next(weighted.initialize(), [1, 2], [10, 100])
    assert isinstance(output, Output)
    assert (output.state, output.result, output.measurements) == (1, 210, ())


def test_an_estimation_process():
    add_one = traced(lambda n: n + 1, "int32")
    process = templates.EstimationProcess(zero, add_one, traced(lambda n: n * 10, "int32"))
    assert process.map(add_one).report(process.next(process.initialize())) == 11
    with pytest.raises(TypeError, match="`report_fn`"):
        templates.EstimationProcess(zero, add_one, traced(lambda n: n, "bool"))


def test_chained_processes(strategy):
    process = templates.chain_measured_processes({"b": scaler(2), "a": scaler(10)})
    output = process.next(process.initialize(), [1, 2])
    assert (output.state, output.result) == ({"b": 1, "a": 1}, [20, 40])
    assert output.measurements == {"b": 3, "a": 6}


def test_concatenated_processes(strategy):
    process = templates.concatenate_measured_processes({"b": scaler(2), "a": scaler(10)})
    output = process.next(process.initialize(), {"a": [1], "b": [3]})
    assert (output.result, output.measurements) == ({"b": [6], "a": [10]}, {"b": 3, "a": 1})


def test_composed_states_are_at_the_server():
    unplaced = templates.MeasuredProcess(zero, traced(lambda n, x: Output(n, x, x), "int32", STATE))
    with pytest.raises(TypeError, match="must all be at SERVER"):
        templates.chain_measured_processes({"a": unplaced})


@pytest.mark.parametrize(
    ("start", "step", "multi", "text"),
    [
        (lambda: 0, traced(lambda n: n, "int32"), None, "`initialize_fn` must be a Computation"),
        (zero, federated_computation(lambda n: n), None, "`next_fn` must be a Computation"),
        (traced(lambda n: n, "int32"), traced(lambda n: n, "int32"), None, "take no argument"),
        (zero, zero, None, "takes nothing"),
        (zero, traced(lambda n: n, "float32"), None, "the state that `initialize_fn` returns"),
        (zero, traced(lambda n: (0.5, n), "int32"), None, "a state that it can take again"),
        (zero, traced(lambda n: n, "int32"), True, "further arguments"),
        (zero, traced(lambda n, x: n, "int32", "int32"), False, "type <n=int32,x=int32>"),
    ],
)
def test_what_is_no_iterative_process(start, step, multi, text):
    with pytest.raises(TypeError, match=re.escape(text)):
        templates.IterativeProcess(start, step, multi)


@pytest.mark.parametrize(
    ("start", "step", "types", "text"),
    [
        (placed_zero, lambda n, x: (n, n, n), (STATE, VALUES), "a MeasuredProcessOutput"),
        (placed_zero, lambda n, x: Output(x, n, n), (STATE, VALUES), "can take again"),
        (zero, lambda n, x: Output(n, n, n), ("int32", VALUES), "The state must be"),
        (placed_zero, lambda a: Output(*[a[0]] * 3), (f"<{STATE}>",), "a state and a value"),
        (placed_zero, lambda n, x: Output(n, n, n), (STATE, STATE), "one value at CLIENTS"),
        (placed_zero, lambda n, x: Output(n, x, n), (STATE, VALUES), "The `result`"),
        (placed_zero, lambda n, x: Output(n, n, ()), (STATE, VALUES), "The `measurements`"),
        (placed_zero, lambda n, x, w: Output(n, n, n), (STATE, VALUES, "int32"), "must be placed"),
    ],
)
def test_what_is_no_aggregation_process(start, step, types, text):
    with pytest.raises(TypeError, match=text):
        templates.AggregationProcess(start, traced(step, *types))
