"""JAX computations whose parameters have unknown sizes."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import fedplug as fp

ROW = fp.TensorType(np.float32, [None])


def test_unrelated_sizes_may_differ_or_be_zero() -> None:
    join = fp.jax.computation(lambda a, b: (jnp.concatenate([a, b]), a.shape[0]), ROW, ROW)
    assert str(join.type_signature.result) == "<float32[?],int32>"
    for computation in (join, fp.Computation.from_proto(join.to_proto())):
        for a, b in (([1], [2, 3]), ([], [4]), ([], [])):
            joined, size = computation(np.float32(a), np.float32(b))
            assert (joined.tolist(), size) == (a + b, len(a))


def test_images_and_labels_share_a_size_that_may_be_zero() -> None:
    @fp.jax.computation(fp.TensorType(np.float32, [None, 2]), fp.TensorType(np.int32, [None]))
    def picked(x: Any, y: Any) -> Any:
        return jnp.take_along_axis(x, y[:, None], 1).sum()

    x, y = np.float32([[1, 2], [10, 20], [100, 200]]), np.int32([1, 0, 1])
    loaded = fp.Computation.from_proto(picked.to_proto())
    assert [loaded(x[:n], y[:n]) for n in (0, 1, 3)] == [0, 2, 212]
    with pytest.raises(RuntimeError, match=r"but got \[3, 2\], \[2\]"):
        picked(x, y[:2])


def test_indexing_by_an_unrelated_size_refuses_an_empty_tensor() -> None:
    lookup = fp.jax.computation(lambda x, y: x[y].sum(), ROW, fp.TensorType(np.int32, [None]))
    assert lookup([1, 10], [1, 1, 0]) == 21
    with pytest.raises(RuntimeError, match=r"but got \[2\], \[0\]"):
        lookup([1, 10], [])


def test_only_the_sizes_that_must_be_equal_are_tied() -> None:
    pair = (ROW, ROW)
    dots = fp.jax.computation(lambda p, q: p[0] @ p[1] + q[0] @ q[1], pair, pair)
    assert dots((np.ones(2), np.ones(2)), (np.ones(3), np.ones(3))) == 5
    extra = fp.jax.computation(lambda a, b, c: a @ c + b.sum(), ROW, ROW, ROW)
    assert extra(np.ones(2), np.ones(5), np.ones(2)) == 7
    trace = fp.jax.computation(lambda m: (m @ m).sum(), fp.TensorType(np.float32, [None, None]))
    assert trace(np.ones((2, 2))) == 8


def test_an_empty_tensor_is_refused_where_it_has_no_result() -> None:
    largest = fp.jax.computation(lambda x: x.max(), ROW)
    assert largest([1, 5, 2]) == 5
    with pytest.raises(RuntimeError, match=r"but got \[0\].*empty tensor"):
        largest(np.float32([]))


def test_code_that_needs_a_known_size_says_so() -> None:
    with pytest.raises(TypeError, match=r"unknown sizes in float32\[\?\]. Give those sizes"):
        fp.jax.computation(lambda x: sum(x[i] for i in range(len(x))), ROW)


def test_an_inner_computation_of_unknown_size_has_a_gradient() -> None:
    norm = fp.jax.computation(lambda x: (x * x).sum(), ROW)
    assert fp.jax.computation(lambda x: jax.grad(norm)(x), ROW)([1, 2]).tolist() == [2, 4]


def test_a_lookup_gives_a_row_for_each_example_even_of_none() -> None:
    @fp.jax.computation(fp.TensorType(np.int32, [None, 2]))
    def largest(x: Any) -> Any:
        return jnp.take_along_axis(x, x.argmax(1, keepdims=True), 1), x.sum()

    for x in (np.zeros((0, 2), np.int32), np.int32([[1, 2]]), np.int32([[4, 3], [5, 6]])):
        rows, total = largest(x)
        np.testing.assert_array_equal(rows, x.max(1, keepdims=True), strict=True)
        assert total == x.sum()
