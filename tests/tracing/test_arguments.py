import collections
import functools

import numpy as np
import pytest

from fedplug import federated_computation

Swapped = collections.namedtuple("Swapped", "y x")


def digits(x, y):
    """Joins two digits."""
    return x * 10 + y


class Joiner:
    def method(self, x, y):
        return digits(x, y)

    __call__ = method


@pytest.mark.parametrize("function", [digits, Joiner().method, Joiner()])
@pytest.mark.parametrize("types", [(int, int), ((int, int),), ({"x": int, "y": int},)])
def test_every_way_to_call(function, types):
    join = federated_computation(function, *types)
    assert str(join.type_signature) == "(<x=int32,y=int32> -> int32)"
    calls = [
        lambda: join(1, 2),
        lambda: join(1, y=2),
        lambda: join(y=2, x=1),
        lambda: join([1, 2]),
        lambda: join({"y": 2, "x": 1}),
        lambda: join(Swapped(y=2, x=1)),
    ]
    assert [call() for call in calls] == [12] * 6
    assert [federated_computation(call)() for call in calls] == [12] * 6


def test_a_named_type_is_spread_by_name():
    join = federated_computation(digits, Swapped(int, int))
    assert join(2, 1) == 12


def test_one_parameter_takes_several_types_as_a_struct():
    assert federated_computation(lambda pair: pair[1], int, float)(1, 2.5) == 2.5


def test_a_decorated_function_keeps_its_name_and_doc():
    for join in (federated_computation(int, int)(digits), federated_computation(digits)):
        assert (join.__name__, join.__doc__) == ("digits", "Joins two digits.")


def test_partial_functions():
    assert federated_computation(functools.partial(digits, 1), int)(2) == 12
    assert federated_computation(functools.partial(digits, y=2), int)(1) == 12
    bound = federated_computation(functools.partial(digits, x=1, y=2))
    assert (str(bound.type_signature), bound()) == ("( -> int32)", 12)


def test_a_parameter_without_a_type_keeps_its_default():
    def scaled(x, by=2, *, plus=0):
        return x * by + plus

    assert federated_computation(scaled, int)(5) == 10
    assert federated_computation(scaled, int, int)(5, by=3) == 15
    polymorphic = federated_computation(scaled)
    assert (polymorphic(5), polymorphic(5, 3), polymorphic(5, plus=1)) == (10, 15, 11)
    with pytest.raises(TypeError, match="one type for each parameter"):
        federated_computation(scaled, int, int, int)


def test_variadic_functions():
    gather = federated_computation(lambda *args, **kwargs: (args, kwargs))
    assert gather(1, 2, self=3) == ((1, 2), {"self": 3})
    assert gather((1, 2)) == (((1, 2),), {})


def test_a_class_can_be_traced():
    assert federated_computation(int, int)(Swapped)(1, 2).x == 2


@pytest.mark.parametrize(
    ("args", "kwargs", "text"),
    [
        ((1, 2, 3), {}, "got 3 arguments"),
        ((1,), {"x": 1}, "'x' was given twice"),
        ((1,), {"z": 1}, "'z' is not expected"),
        ((), {"x": 1}, "'y' is missing"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(args, kwargs, text):
    with pytest.raises(TypeError, match=text):
        federated_computation(digits, int, int)(*args, **kwargs)


def test_no_parameter_is_not_an_empty_struct():
    assert str(federated_computation(lambda: 1, None).type_signature) == "( -> int32)"
    assert str(federated_computation(lambda: 1, ()).type_signature) == "(<> -> int32)"
    with pytest.raises(TypeError, match="takes no argument"):
        federated_computation(lambda: 1)(1)


def test_a_polymorphic_function_is_traced_once_for_each_type():
    seen = []

    @federated_computation
    def join(x, y):
        seen.append(str(x.type_signature))
        return digits(x, y)

    assert seen == []
    assert [join(0, 1), join(y=3, x=2), join(0.0, 0.5), join(np.int64(1), np.int64(1))] == [
        1,
        23,
        0.5,
        11,
    ]
    assert seen == ["int32", "float32", "int64"]


def test_a_function_of_no_parameters_is_traced_at_once():
    seen = []
    constant = federated_computation(lambda: seen.append("traced") or (0, 0.0, "", True))
    assert seen == ["traced"]
    assert str(constant.type_signature) == "( -> <int32,float32,string,bool>)"
