"""`fedplug.python.computation`."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pytest

import fedplug as fp

VECTOR = fp.TensorType(np.float32, [2])


class Pair(NamedTuple):
    name: Any
    counts: Any


@pytest.fixture(params=["reference", "compiled"], autouse=True)
def _strategy(request: pytest.FixtureRequest) -> Iterator[None]:
    with fp.deployment(strategy=request.param):
        yield


def at_clients(function: fp.Computation) -> fp.Computation:
    spec = fp.FederatedType(function.type_signature.parameter, fp.CLIENTS)
    return fp.federated_computation(lambda values: fp.federated_map(function, values), spec)


def test_values_arrive_as_numpy_in_their_containers() -> None:
    seen = []

    @fp.python.computation(
        Pair(str, fp.SequenceType(int)), VECTOR, result_type={"n": int, "s": str}
    )
    def describe(pair: Pair, vector: Any) -> Any:
        seen.extend([pair, type(pair.counts[0]), vector.dtype])
        return {"s": pair.name + b"\0", "n": sum(pair.counts)}

    assert not seen
    assert describe(("a", iter([1, 2])), vector=[1, 2]) == {"n": 3, "s": b"a\0"}
    assert seen == [Pair(b"a", [1, 2]), np.int32, np.float32]


def test_any_callable_will_do() -> None:
    @dataclasses.dataclass
    class Scale:  # It cannot be hashed.
        factor: int

        def __call__(self, n: int) -> int:
            return self.factor * n

    assert at_clients(fp.python.computation(Scale(3), int, result_type=int))([1, 2]) == [3, 6]
    assert fp.python.computation(max, int, int, result_type=int)(3, 4) == 4
    assert fp.python.computation(float, result_type=float)(np.sqrt)(4.0) == 2
    assert fp.python.computation(result_type=int)(lambda: 7)() == 7
    assert fp.python.computation(lambda x: x.size, result_type=int)(np.ones(5)) == 5


def test_a_sequence_result_may_be_a_generator() -> None:
    count = fp.python.computation(
        lambda n: (i for i in range(n)), int, result_type=fp.SequenceType(int)
    )
    assert at_clients(count)([0, 3]) == [[], [0, 1, 2]]


def test_it_runs_once_for_each_client_in_order_even_if_unused() -> None:
    seen: list[int] = []
    log = fp.python.computation(seen.append, int, result_type=())

    @fp.federated_computation(fp.FederatedType(int, fp.CLIENTS))
    def twice(values: Any) -> Any:
        fp.federated_map(log, values)
        fp.federated_map(log, values)
        return ()

    twice([3, 1, 2])
    assert seen == [3, 1, 2, 3, 1, 2]


def test_writing_to_an_argument_harms_nobody() -> None:
    @fp.python.computation(VECTOR, fp.SequenceType(VECTOR), result_type=VECTOR)
    def train(model: Any, data: list[Any]) -> Any:
        model += data[0]
        data.pop()[:] = 0
        return model

    @fp.federated_computation(
        fp.FederatedType(VECTOR, fp.SERVER), fp.FederatedType(fp.SequenceType(VECTOR), fp.CLIENTS)
    )
    def one_round(model: Any, data: Any) -> Any:
        return fp.federated_map(train, (fp.federated_broadcast(model), data))

    model, batch = np.float32([1, 2]), np.float32([10, 20])
    assert np.array(one_round(model, [[batch]] * 2)).tolist() == [[11, 22]] * 2
    assert (model.tolist(), batch.tolist()) == ([1, 2], [10, 20])


def test_a_result_buffer_may_be_reused() -> None:
    buffer = np.zeros(2, np.float32)

    @fp.python.computation(float, result_type=VECTOR)
    def fill(value: float) -> Any:
        buffer[:] = value
        return buffer

    assert np.array(at_clients(fill)([1, 2])).tolist() == [[1, 1], [2, 2]]


def test_a_wrong_result_names_the_client_the_field_and_both_types() -> None:
    @fp.python.computation(int, result_type={"w": VECTOR})
    def ones(n: int) -> Any:
        return {"w": np.ones(n, np.float32)}

    message = (
        r"`ones` .*test_computation.py:\d+. failed at client 1"
        r".*at \.w: expected float32\[2\], but got float32\[3\]"
    )
    with pytest.raises(RuntimeError, match=message):
        at_clients(ones)([2, 3])


def test_an_exception_is_the_cause() -> None:
    invert = fp.python.computation(lambda n: 1 / int(n), int, result_type=float)
    with pytest.raises(RuntimeError, match="at client 2") as caught:
        at_clients(invert)([1, 2, 0])
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_it_may_call_computations() -> None:
    total = fp.federated_computation(fp.federated_sum, fp.FederatedType(int, fp.CLIENTS))
    silo = fp.python.computation(lambda data: total(data), fp.SequenceType(int), result_type=int)
    assert at_clients(silo)([[1, 2, 3], [4]]) == [6, 4]


def test_placed_types_are_refused() -> None:
    placed = fp.FederatedType(int, fp.CLIENTS)
    for parameter, result in ((placed, int), (int, placed)):
        with pytest.raises(TypeError, match=r"not \{int32\}@CLIENTS"):
            fp.python.computation(lambda x: x, parameter, result_type=result)


def test_it_cannot_be_saved() -> None:
    @fp.python.computation(int, result_type=int)
    def same(n: int) -> int:
        return n

    with pytest.raises(TypeError, match=r"`same` .* cannot be saved: the python backend"):
        at_clients(same).to_proto()
