"""The mode `lockstep`, which is asked for here so that it runs on any device."""

import hypothesis.strategies as st
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import example, given, settings

import fedplug as fp
from fedplug.extend import Pack, current_draws
from tests.helpers import federated, stage_modes


def in_jax(*notations):
    return fp.jax.computation(*map(fp.parse_type, notations))


def agreeing_modes(computation, *args, **options):
    with fp.deployment(strategy="reference", seed=1):
        expected = computation(*args)
    with fp.deployment(strategy="compiled", seed=1, **options), stage_modes() as modes:
        actual = computation(*args)
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for a, e in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert a.dtype == e.dtype
        if a.dtype.kind == "f":
            np.testing.assert_allclose(a, e, rtol=1e-5, atol=1e-6)
        else:
            np.testing.assert_array_equal(a, e)
    return modes


# It depends on the order of the batches and on each one's size, and padding would change it.
@in_jax("<float32[2],int32>", "<float32[?,2],int32[?]>")
def step(state, batch):
    x, y = batch
    return state[0] / 2 + (x * y[:, None]).mean(0) + x[-1], 3 * state[1] + y.shape[0]


# Affine maps, composed: it is associative, and does not commute.
@in_jax("<int32,int32>", "<int32,int32>")
def compose(first, second):
    return first[0] * second[0] % 1009, (first[1] * second[0] + second[1]) % 1009


@federated("float32[2]@SERVER", "{<float32[?,2],int32[?]>*}@CLIENTS", "{int32}@CLIENTS")
def training(model, data, factors):
    train = fp.federated_computation(lambda m, d: fp.sequence_reduce(d, (m, 0), step))
    trained = fp.federated_map(train, (fp.federated_broadcast(model), data))
    maps, same = fp.federated_zip((factors, trained[1])), fp.federated_computation(lambda x: x)
    composed = fp.federated_aggregate(maps, (1, 0), compose, compose, same)
    return fp.federated_mean(trained[0]), composed, trained


def cohort(batch_sizes):
    rng = np.random.default_rng(0)
    data = [
        [(rng.normal(size=(n, 2)), rng.integers(5, size=n)) for n in own] for own in batch_sizes
    ]
    return np.float32([1, 2]), data, list(range(2, len(data) + 2))


@settings(max_examples=15)
@given(st.lists(st.lists(st.integers(1, 3), max_size=4), max_size=20), st.integers(1, 3))
@example([[]] * 9, 1)
def test_ragged_clients_agree_with_the_reference(batch_sizes, shards):
    arguments = cohort([*batch_sizes, [3, 2, 1]])
    assert agreeing_modes(training, *arguments, lockstep=4, shards=shards) == ["lockstep"]


def test_a_new_cohort_size_compiles_nothing(caplog):
    with fp.deployment(lockstep=4), stage_modes() as modes:
        training(*cohort([[3, 2, 1]]))
        with jax.log_compiles():
            for count in (2, 7, 30):
                training(*cohort([[3, 2, 1]] + [[3]] * count))
            assert "Compiling" not in caplog.text
            jax.jit(lambda: 1)()
    assert "Compiling" in caplog.text
    assert modes == ["lockstep"] * 4


def test_chunks_end_where_their_data_fills_them():
    add = in_jax("int64", "int32[?]")(lambda total, batch: total + batch.sum())
    own = federated("int32[?]*")(lambda data: fp.sequence_reduce(data, np.int64(0), add))
    program = federated("{int32[?]*}@CLIENTS")(lambda data: fp.federated_map(own, data))
    # Two lanes hold 8 MiB, and each batch has 1 MiB.
    data = [[np.full(1 << 18, n, np.int32)] * n for n in (7, 5, 1, 6, 0, 3, 7)]
    assert agreeing_modes(program, data, lockstep=2) == ["lockstep"]


def test_a_fold_within_a_fold_agrees():
    shift_in = in_jax("int32", "int32")(lambda state, n: 3 * state + n)
    negate = in_jax("int32")(jnp.negative)

    @federated("int32*", "int32*")
    def own(outer, inner):
        epoch = federated("int32", "int32")(lambda s, n: fp.sequence_reduce(inner, s + n, shift_in))
        return fp.sequence_reduce(fp.sequence_map(negate, outer), 1, epoch)

    program = federated("{<int32*,int32*>}@CLIENTS")(lambda data: fp.federated_map(own, data))
    data = [([1, 2], [3]), ([], [1]), ([5], []), ([4, 5, 6], [7, 8]), ([], [])]
    assert agreeing_modes(program, data, lockstep=8) == ["lockstep"]


def convolved(x):
    def loss(kernel, x):
        y = jax.lax.conv_general_dilated(x, kernel, (2, 1), "SAME", feature_group_count=2)
        return jnp.tanh(y).mean()

    kernel = np.arange(24, dtype=np.float32).reshape(4, 1, 3, 2) / 24
    of_kernel, of_x = jax.grad(loss, (0, 1))(kernel, x)
    return of_kernel, of_x.sum(0)


def sized(x):
    rows = jax.lax.scan(lambda total, row: (total / 2 + row, total.sum()), x[0], x)[1]
    noise = jax.random.uniform(jax.random.key(x.shape[0]), rows.shape)
    chosen = jax.lax.cond(rows.sum() > 0, jnp.sort, jnp.cumsum, jax.nn.relu(rows) + noise)
    return (chosen * jnp.arange(x.shape[0])).mean(), x.reshape(-1).argmax() / 2


@pytest.mark.parametrize("body", [convolved, sized])
def test_a_payload_means_the_same_at_each_batch_size(body):
    with jax.default_matmul_precision("highest"):
        payload = in_jax("float32[?,2,5,3]")(body)
    own = federated("float32[?,2,5,3]*")(lambda d: fp.sequence_sum(fp.sequence_map(payload, d)))
    program = federated("{float32[?,2,5,3]*}@CLIENTS")(lambda data: fp.federated_map(own, data))
    rng = np.random.default_rng(0)
    data = [[rng.normal(size=(n, 2, 5, 3)) for n in own] for own in ([2, 1], [2], [1])]
    assert agreeing_modes(program, data, lockstep=2) == ["lockstep"]


def test_each_client_and_step_draws_its_own_numbers():
    pack = Pack("draws", api=1)

    @pack.intrinsic("uint32[2] -> uint32[2]")
    def fresh_key(key):
        return key

    @pack.implementation(fresh_key, traceable=True)
    def _draw(context, key):
        return current_draws().key(0, context.engine.xp).astype(np.uint32)

    @in_jax("float32", "uint32[2]")
    def add_noise(total, key):
        return total + jax.random.uniform(jax.random.wrap_key_data(key))

    with fp.testing.plugins(pack):
        noisy = federated("float32", "uint32[2]")(lambda t, key: add_noise(t, fresh_key(key)))
        own = federated("uint32[2]*")(lambda keys: fp.sequence_reduce(keys, 0.0, noisy))
        program = federated("{uint32[2]*}@CLIENTS")(lambda keys: fp.federated_map(own, keys))
        data = [[np.zeros(2, np.uint32)] * n for n in (2, 2, 1, 3, 2)]
        assert agreeing_modes(program, data, lockstep=2) == ["lockstep"]
        with fp.deployment(lockstep=2):
            assert len(set(program(data))) == len(data)


def test_a_payload_is_not_traced_again():
    scale = 2
    scaled = in_jax("int32", "int32[?]")(lambda total, batch: total + scale * batch.sum())
    scale = 3
    own = federated("int32[?]*")(lambda data: fp.sequence_reduce(data, 0, scaled))
    program = federated("{int32[?]*}@CLIENTS")(lambda data: fp.federated_map(own, data))
    with fp.deployment(lockstep=2), stage_modes() as modes:
        assert program([[[1, 2]], [[3, 4], [5, 6]]]) == [6, 36]
    assert modes == ["lockstep"]


def halvings(n):
    return jax.lax.while_loop(lambda s: s[0] != 1, lambda s: (s[0] // 2, s[1] + 1), (n, 0))[1]


def total_of(body, zero=0):
    add, same = in_jax("int32", "int32")(jnp.add), fp.federated_computation(lambda x: x)
    payload = in_jax("int32")(body)
    return federated("{int32}@CLIENTS")(
        lambda n: fp.federated_aggregate(fp.federated_map(payload, n), zero, add, add, same)
    )


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: total_of(lambda n: n + 1, zero=100), "not the identity"),
        (lambda: total_of(halvings), "length is not fixed"),
        (lambda: fp.Computation.from_proto(total_of(lambda n: n * 7).to_proto()), "loaded"),
    ],
)
def test_what_lanes_cannot_do_runs_in_another_mode(make, reason):
    program, numbers = make(), [1, 9, 4, 70, 5]
    assert agreeing_modes(program, numbers, lockstep=True, shards=2, jit=True) == ["jit"]
    with fp.deployment(lockstep=True):
        assert reason in " ".join(str(fp.explain(program, numbers)).split())


def test_it_is_the_default_only_on_an_accelerator(monkeypatch):
    program, numbers = total_of(lambda n: n - 1), list(range(200))
    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")
    assert agreeing_modes(program, numbers) == ["jit"]
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    assert agreeing_modes(program, numbers) == ["lockstep"]
    assert agreeing_modes(program, numbers, lockstep=False) == ["jit"]
    assert agreeing_modes(program, numbers, jit=False) == ["interpreted"]


def test_explain_names_it_without_the_data():
    with fp.deployment(lockstep=True):
        assert "lockstep" in str(fp.explain(training))
    with fp.deployment(lockstep=False):
        assert "lockstep" not in str(fp.explain(training))


@pytest.mark.parametrize("lockstep", [0, 3, -2, 2.0, "on"])
def test_a_bad_option_is_refused(lockstep):
    with pytest.raises(ValueError, match="power of 2"), fp.deployment(lockstep=lockstep):
        training(*cohort([[1]]))
