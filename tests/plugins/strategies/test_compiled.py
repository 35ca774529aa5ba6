import tracemalloc

import hypothesis.strategies as st
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given

import fedplug as fp
from fedplug.extend import Pack
from tests.helpers import federated, stage_modes, tensorflow

MODEL, BATCH = "<float32[3,2],float32[2]>", "<x=float32[?,3],y=int32[?]>"


@tensorflow(f"<{MODEL},float32>", BATCH)
def step(progress, batch):
    model = list(progress[0])
    with tf.GradientTape() as tape:
        tape.watch(model)
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(
            batch.y, batch.x @ model[0] + model[1]
        )
        loss = tf.reduce_mean(losses)
    moved = tuple(w - 0.1 * g for w, g in zip(model, tape.gradient(loss, model), strict=True))
    return moved, progress[1] + tf.cast(tf.size(batch.y), tf.float32)


@federated(f"{MODEL}@SERVER", f"{{{BATCH}*}}@CLIENTS")
def fedavg(model, data):
    train = fp.federated_computation(lambda m, d: fp.sequence_reduce(d, (m, 0.0), step))
    trained = fp.federated_map(train, (fp.federated_broadcast(model), data))
    return fp.federated_mean(trained[0], trained[1]), trained[1]


WEIGHTS = (np.ones((3, 2), np.float32), np.zeros(2, np.float32))


def cohort(sizes, batch):
    rng = np.random.default_rng(0)
    clients = [(rng.normal(size=(n, 3)).astype(np.float32), rng.integers(2, size=n)) for n in sizes]
    return [
        [(x[i : i + batch], y[i : i + batch]) for i in range(0, len(x), batch)] for x, y in clients
    ]


def assert_agrees(computation, *args, **options):
    with fp.deployment(strategy="reference"):
        expected = computation(*args)
    with fp.deployment(strategy="compiled", **options), stage_modes() as modes:
        actual = computation(*args)
    tf.nest.assert_same_structure(actual, expected)
    for a, e in zip(tf.nest.flatten(actual), tf.nest.flatten(expected), strict=True):
        assert np.asarray(a).dtype == np.asarray(e).dtype
        np.testing.assert_allclose(a, e, rtol=1e-5, atol=1e-6)
    return modes


@pytest.mark.parametrize(
    ("sizes", "batch", "options", "mode"),
    [
        ([4, 0, 7, 1, 2], 3, {}, "graph"),
        ([4, 0, 7, 1, 2], 3, {"jit": True}, "jit"),
        ([4, 0, 7, 1, 2], 3, {"jit": True, "shards": 9}, "jit"),
        ([1, 2, 3, 4, 5] * 30, 3, {}, "jit"),
        ([1, 2, 3, 4, 5] * 20, 3, {"jit": False, "shards": 1}, "graph"),
        ([45] * 6, 20, {"jit": True}, "jit"),
        ([21, 22, 23, 24, 25], 20, {"jit": True}, "jit"),
        ([70, 3, 2, 5, 1], 64, {"jit": True}, "graph"),
    ],
)
def test_fedavg_is_one_stage_and_agrees_with_the_reference(sizes, batch, options, mode):
    assert assert_agrees(fedavg, WEIGHTS, cohort(sizes, batch), **options) == [mode]


def test_a_round_compiles_nothing_for_a_new_cohort_size():
    pack, traced = Pack("probe", api=1), []

    @pack.kernel("T -> T")
    def noted(xp, value):
        traced.append(value)
        return value

    shift = tensorflow("float32[1000]", BATCH)(lambda model, batch: model + tf.reduce_mean(batch.x))
    with fp.testing.plugins(pack), stage_modes() as modes:
        train = fp.federated_computation(lambda m, d: noted(fp.sequence_reduce(d, m, shift)))
        program = federated("float32[1000]@SERVER", f"{{{BATCH}*}}@CLIENTS")(
            lambda m, d: fp.federated_mean(fp.federated_map(train, (fp.federated_broadcast(m), d)))
        )
        program(np.zeros(1000, np.float32), cohort([25, 7, 13], 20))
        assert traced
        traced.clear()
        for sizes in ([33], [21, 5] * 200, [40, 3, 1, 19]):
            program(np.zeros(1000, np.float32), cohort(sizes, 20))
    assert not traced
    assert modes == ["jit"] * 4


@given(st.lists(st.integers(0, 40), min_size=1, max_size=9))
def test_uneven_clients_keep_their_order_however_they_are_shared_out(sizes):
    assert fedavg(WEIGHTS, cohort([1, *sizes], 3))[1] == [1, *sizes]


def test_a_bad_label_is_an_error_under_xla_too():
    data = cohort([4, 0, 7, 1, 2], 3)
    data[2][1][1][0] = 2
    with fp.deployment(jit=True), pytest.raises(RuntimeError, match=r"`step` .* at client 2"):
        fedavg(WEIGHTS, data)
    assert assert_agrees(fedavg, WEIGHTS, cohort([4, 0, 7, 1, 2], 3), jit=True) == ["jit"]


def asserted(x):
    with tf.control_dependencies([tf.raw_ops.Assert(condition=x > 0, data=[x])]):
        return tf.identity(x)


@pytest.mark.parametrize(
    "body",
    [
        asserted,
        lambda x: 6 // x,
        lambda x: 7 % x,
        lambda x: 2 ** (x - 1),
        lambda x: tf.gather([1, 2, 3], x - 1),
        lambda x: tf.math.unsorted_segment_sum([1], [2 - x], 2),
    ],
)
def test_checks_that_xla_would_drop_still_fail(body):
    payload = tensorflow("int32")(lambda x: body(x))
    program = federated("{int32}@CLIENTS")(lambda x: fp.federated_map(payload, x))
    assert assert_agrees(program, [1, 2], jit=True, shards=1) == ["jit"]
    with fp.deployment(jit=True, shards=1), pytest.raises(RuntimeError, match="client 1"):
        program([1, 0, 2])


@pytest.mark.parametrize(
    ("member", "body", "values", "mode"),
    [
        ("int32", lambda n: tf.reduce_sum(tf.range(n)), [3, 5], "graph"),
        (
            "float32[?,?]",
            tf.reduce_sum,
            [np.ones((2, 3)), np.ones((0, 4)), np.ones((1, 1))],
            "graph",
        ),
        (
            "float32[2,?,3]",
            lambda x: x[1, 0],
            [np.arange(6).reshape(2, 1, 3), np.ones((2, 4, 3))],
            "graph",
        ),
        ("string[?]", lambda s: tf.reduce_sum(tf.strings.length(s)), [["a\0", "bc"], []], "graph"),
        (
            "<string,float32[0]>",
            lambda s: tf.strings.length(s[0]),
            [("a\0", []), ("", [])],
            "graph",
        ),
        ("int32*", lambda data: data.reduce(0, tf.add), [[1, 2], [], [3]], "jit"),
        ("int32*", lambda data: data.take(1).reduce(0, tf.add), [[1, 2], [], [3]], "graph"),
        ("int32", tf.range, [3, 5], "interpreted"),
        ("'int32'(shape=None)", tf.rank, [1, [[2]]], "interpreted"),
        ("float32[2]", lambda x: (x[::-1], x > 1), [[1, 2], [3, 4], [5, 6]], "jit"),
    ],
)
def test_each_kind_of_client_value_runs_in_the_best_mode(member, body, values, mode):
    payload = tensorflow(member)(lambda x: body(x))
    program = federated(f"{{{member}}}@CLIENTS")(lambda x: fp.federated_map(payload, x))
    assert assert_agrees(program, values, jit=True, shards=2) == [mode]


scale = tensorflow("float32", "float32")(lambda x, by: x * by)


def test_aggregates_between_two_server_steps_share_a_stage():
    @federated("{float32}@CLIENTS")
    def program(x):
        squares = fp.federated_map(scale, (x, x))
        mean, power = fp.federated_mean(x), fp.federated_sum(squares)
        shifted = fp.federated_map(scale, (squares, fp.federated_broadcast(mean + power)))
        return fp.federated_max(shifted), fp.federated_min(x), shifted

    assert assert_agrees(program, [1, 2, 4]) == ["graph", "graph"]


@pytest.mark.parametrize("jit", [False, True])
def test_a_cohort_too_large_for_one_call_takes_several(jit):
    program = federated("{float32}@CLIENTS")(lambda x: fp.federated_map(scale, (x, x)))
    values = np.arange(40_000, dtype=np.float32) % 1000
    with fp.deployment(jit=jit, shards=1), stage_modes() as modes:
        np.testing.assert_array_equal(program(values), values**2)
    assert modes == ["jit" if jit else "graph"]


@pytest.mark.parametrize("jit", [False, True])
def test_results_outlive_the_buffers_that_fed_them(jit):
    last = (
        tensorflow("float32[?]", "float32[?]")(lambda _, x: x)
        if not jit
        else tensorflow("float32[64]", "float32[64]")(lambda _, x: x)
    )
    same = fp.federated_computation(lambda x: x)

    @federated(f"{{{last.type_signature.result}}}@CLIENTS")
    def program(x):
        first = fp.federated_aggregate(x, np.zeros(64, np.float32), last, last, same)
        again = fp.federated_map(last, (fp.federated_broadcast(first), x * 2.0))
        return first, fp.federated_aggregate(again, np.zeros(64, np.float32), last, last, same)

    assert_agrees(program, [np.ones(64, np.float32)], jit=jit)


def test_a_client_larger_than_a_call_still_fits():
    total = tensorflow("float32", "float32[1024]")(lambda s, x: s + tf.reduce_mean(x))
    program = federated("{float32[1024]*}@CLIENTS")(lambda d: fp.sequence_reduce(d, 0.0, total))
    with fp.deployment(shards=1), stage_modes() as modes:
        assert program([np.ones((5000, 1024), np.float32), np.ones((1, 1024), np.float32)]) == [
            5000,
            1,
        ]
    assert modes == ["jit"]


@given(st.lists(st.integers(0, 9), max_size=40), st.integers(1, 5))
def test_vectorised_folds_merge_in_client_order(digits, shards):
    with fp.deployment(shards=shards), stage_modes() as modes:
        assert positional(digits) == sum(d * 3**i for i, d in enumerate(reversed(digits))) % 2**64
    assert modes == ["vectorised" if len(digits) >= 8 else "interpreted"]


@federated("{uint64}@CLIENTS")
def positional(digits):
    one, three = np.uint64(1), np.uint64(3)
    merge = fp.federated_computation(lambda a, b: (a[0] * b[1] + b[0], a[1] * b[1]))
    append = fp.federated_computation(lambda a, digit: merge(a, (digit, three)))
    value = fp.federated_computation(lambda a: a[0])
    return fp.federated_aggregate(digits, (np.uint64(0), one), append, merge, value)


def test_the_zero_is_used_once_for_each_shard():
    add, same = federated("int32", "int32")(lambda a, b: a + b), federated("int32")(lambda x: x)
    program = federated("{int32}@CLIENTS")(
        lambda x: fp.federated_aggregate(x, 1000, add, add, same)
    )
    for shards in (1, 3):
        with fp.deployment(shards=shards):
            assert program([1] * 30) == 1000 * shards + 30


@pytest.mark.parametrize("backend", ["tensorflow", "kernels"])
def test_memory_does_not_grow_with_the_cohort_times_the_model(backend):
    size, clients = 100_000, 200
    update = tensorflow(f"float32[{size}]", "float32")(lambda m, x: m * x)
    update = update if backend == "tensorflow" else fp.federated_computation(lambda m, x: m * x)

    @federated(f"float32[{size}]@SERVER", "{float32}@CLIENTS")
    def program(model, x):
        everywhere = (fp.federated_broadcast(model), x)
        first = fp.federated_mean(fp.federated_map(update, everywhere))
        late = fp.federated_map(update, everywhere)
        return fp.federated_mean(late + fp.federated_broadcast(first))

    with fp.deployment(shards=2, jit=False):
        program(np.ones(size), [1.0])
        tracemalloc.start()
        result = program(np.ones(size), [2.0] * clients)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert result[0] == 4
    assert peak < clients * size * 4 / 5


def test_the_fused_program_is_portable():
    fused = fp.run_passes(fedavg, "lower-intrinsics", "fuse-client-stages")
    assert "federated_stage" in str(fused.ir)
    assert "federated_map" not in str(fused.ir)
    assert fused.type_signature == fedavg.type_signature
    assert fp.run_passes(fused, "fuse-client-stages") is fused
    assert_agrees(fp.Computation.from_proto(fused.to_proto()), WEIGHTS, cohort([4, 2], 3))


def test_another_packs_native_code_is_never_fused_away():
    pack, counts = Pack("spy", api=1), []

    @pack.implementation("federated_map")
    async def counted(context, fn, value):
        counts.append(context.clients.count)
        return await context.clients.map(fn, await context.clients.handle(value, np.float32))

    program = federated("{float32}@CLIENTS")(lambda x: fp.federated_sum(x * x))
    with fp.testing.plugins(pack):
        assert program([1, 2, 3]) == 14
        with fp.deployment(prefer=["fedplug_intrinsics"]):
            assert program([1, 2, 3]) == 14
    assert counts == [3]


def test_what_no_client_reads_is_never_packed():
    total = tensorflow("int32", "int32")(lambda s, x: s + x)
    program = federated("{<int32*,int32*,'int32'(shape=None)>}@CLIENTS")(
        lambda data: fp.sequence_reduce(data[1], 0, total)
    )
    endless = tf.data.Dataset.from_tensors(1).repeat()
    assert assert_agrees(program, [(endless, [1, 2], [[0]]), (endless, [3], 0)]) == ["graph"]


def test_a_kernel_over_a_whole_sequence_is_fused_unless_one_is_empty():
    pack = Pack("test", api=1)

    @pack.kernel("T* -> T")
    def highest(xp, rows):
        return xp.max(rows, axis=0)

    with fp.testing.plugins(pack):
        double = tensorflow("float32[2]")(lambda x: x * 2)
        program = federated("{float32[2]*}@CLIENTS")(
            lambda data: fp.federated_map(highest, fp.sequence_map(double, data))
        )
        assert assert_agrees(program, [[[1, 5], [3, 2]], [[0, -1]]], jit=True) == ["graph"]
        with pytest.raises(ValueError, match="zero-size"):
            program([[[1, 5]], []])


def test_datasets_are_read_whole_and_fused():
    def dataset(batches):
        spec = {"y": tf.TensorSpec([None], tf.int32), "x": tf.TensorSpec([None, 3])}
        items = [{"y": y, "x": x} for x, y in batches]
        return tf.data.Dataset.from_generator(lambda: items, output_signature=spec)

    data = list(map(dataset, cohort([4, 0, 7], 3)))
    assert assert_agrees(fedavg, WEIGHTS, data, jit=True) == ["jit"]
    assert assert_agrees(fedavg, WEIGHTS, [*data, *cohort([2], 3)]) == ["graph"]
    assert assert_agrees(fedavg, WEIGHTS, data[1:2] * 2 + data[:1]) == ["graph"]
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        fedavg(WEIGHTS, [data[0], data[2].map(lambda e: {**e, "y": e["y"] // 0})])
    assert caught.value.__notes__ == ["Raised at client 1."]


@pytest.mark.parametrize(
    ("body", "value"),
    [
        (lambda x: tf.reduce_max(tf.stack([x, 1.0])), np.nan),
        (lambda x: tf.clip_by_value(x, 0, 1), np.nan),
        (tf.nn.relu, np.nan),
        (lambda x: tf.cast(tf.cast(x, tf.uint8), tf.float32), 300),
        (lambda x: tf.cast(tf.cast(x, tf.int32), tf.float32), 3e9),
        (lambda x: tf.cast(tf.bitwise.left_shift(1, tf.cast(x, tf.int32)), tf.float32), 33),
    ],
)
def test_values_that_xla_treats_differently_are_kept_from_it(body, value):
    payload = tensorflow("float32")(lambda x: body(x))

    @federated("{float32}@CLIENTS")
    def program(x):
        mapped = fp.federated_map(payload, x)
        return mapped, fp.federated_max(mapped), fp.federated_min(x)

    assert_agrees(program, [1, value, 2], jit=True, shards=1)
    assert assert_agrees(program, [1, 2], jit=True, shards=1) == ["jit"]


@pytest.mark.parametrize("jit", [False, True])
def test_a_shape_that_a_payload_only_claims_is_checked(strategy, jit):
    @tensorflow("int32")
    def claims_two(n):
        ones = tf.ones([n])
        ones.set_shape([2])
        return ones

    program = federated("{int32}@CLIENTS")(
        lambda n: fp.federated_sum(fp.federated_map(claims_two, n))
    )
    with fp.deployment(**({"jit": jit} if strategy == "compiled" else {})):
        assert program([2, 2]).tolist() == [2, 2]
        with pytest.raises(RuntimeError, match=r"client 1.*float32\[2\]"):
            program([2, 1])
