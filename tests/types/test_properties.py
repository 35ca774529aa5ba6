from hypothesis import given
from hypothesis import strategies as st

import fedplug as fp
from tests.types.generators import any_types


def _loosened(draw, spec, wider=True):
    """Returns a type that accepts `spec` or, if not `wider`, one that `spec` accepts."""
    change = draw(st.booleans())
    match spec:
        case fp.TensorType(shape=shape) if change:
            if wider:
                return fp.TensorType(
                    spec.dtype, [None] * len(shape) if shape and all(shape) else None
                )
            return fp.TensorType(spec.dtype, [1 if size is None else size for size in shape or ()])
        case fp.StructType() if change:
            names = [(name or f"n{i}") if wider else None for i, name in enumerate(spec.names)]
            spec = fp.StructType(zip(names, spec, strict=True))
        case fp.FederatedType() if change:
            spec = fp.FederatedType(spec.member, spec.placement, not wider)
        case fp.FunctionType():
            parameter = spec.parameter and _loosened(draw, spec.parameter, not wider)
            return fp.FunctionType(parameter, _loosened(draw, spec.result, wider))
    return spec.with_children([_loosened(draw, child, wider) for child in spec.children()])


@given(any_types)
def test_the_notation_round_trips(spec):
    for text in (spec.compact_representation(), spec.formatted_representation()):
        assert fp.parse_type(text) == spec
        assert hash(fp.parse_type(text)) == hash(spec)


@given(any_types, st.data())
def test_assignability_is_a_partial_order(low, data):
    middle = _loosened(data.draw, low)
    high = _loosened(data.draw, middle)
    assert low.is_assignable_from(fp.parse_type(str(low)))
    assert middle.is_assignable_from(low)
    assert high.is_assignable_from(middle)
    assert high.is_assignable_from(low)
    assert low.is_assignable_from(high) == (low == high) == low.is_equivalent_to(high)
