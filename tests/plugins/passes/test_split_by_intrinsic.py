import numpy as np
import pytest

import fedplug as fp
from fedplug import ir
from fedplug.extend import call_intrinsic
from tests.helpers import federated, tensorflow
from tests.ir.trees import AT_CLIENTS, LOG, PURE, RANDOM, data, fn, let, mapped, ref, struct

pytestmark = pytest.mark.usefixtures("effects")

X, Y = ref("x", AT_CLIENTS), ref("y", AT_CLIENTS)


def split(program, *uris):
    return fp.run_passes(program, "split-by-intrinsic", uris=uris or ["federated_sum"])


def total(value):
    return call_intrinsic("federated_sum", value)


def over_clients(body):
    return fn("x", body, AT_CLIENTS)


def composed(computation, *intrinsics):
    """Splits at `intrinsics`, named in the order of their calls, and joins the halves again."""
    halves = split(fp.run_passes(computation, "uniquify-names"), *intrinsics)
    assert halves.type_signature.names == ("before", "after")
    before, after = halves.children
    assert not set(intrinsics) & set(map(ir.called_uri, ir.walk(halves)))
    parameter = ref("p", computation.type_signature.parameter)
    arguments = ir.Call(before, parameter)
    results = [call_intrinsic(uri, ir.element(arguments, i)) for i, uri in enumerate(intrinsics)]
    body = ir.Call(after, struct(parameter, ir.Struct(results)))
    return fp.Computation.from_ir(fn("p", body, parameter.type_signature))


def test_one_call_is_bare():
    halves = split(over_clients(struct(total(mapped(PURE, X)), X)))
    assert str(halves) == (
        "<before=(x -> (let _var1=federated_map(<pure,x>) in _var1)),"
        "after=(arg -> (let _var2=arg[0],_var3=arg[1] in <_var3,_var2>))>"
    )
    assert str(halves.type_signature.after.parameter) == "<{int32}@CLIENTS,int32@SERVER>"


def test_independent_chains_share_one_cut(strategy):
    @federated("float32@SERVER", "float32@SERVER", "{float32}@CLIENTS")
    def two_means(a, b, values):
        times = federated("float32", "float32")(lambda p, q: p * q)
        return [
            fp.federated_mean(fp.federated_map(times, (fp.federated_broadcast(scale), values)))
            for scale in (a, b)
        ]

    assert composed(two_means, "federated_mean", "federated_mean")(2, 3, [1, 3]) == [4, 6]


def test_a_round_of_federated_averaging_is_cut_at_its_aggregations(strategy):
    import tensorflow as tf

    @tensorflow("<float32[2],float32,float32>", "<float32[?,2],float32[?]>")
    def step(state, batch):
        (weights, loss_sum, count), (features, labels) = state, batch
        with tf.GradientTape() as tape:
            tape.watch(weights)
            loss = tf.reduce_sum((tf.linalg.matvec(features, weights) - labels) ** 2)
        size = tf.cast(tf.size(labels), tf.float32)
        return weights - 0.1 * tape.gradient(loss, weights) / size, loss_sum + loss, count + size

    @federated("float32[2]", "<float32[?,2],float32[?]>*")
    def train(weights, batches):
        trained, loss, count = fp.sequence_reduce(batches, (weights, 0.0, 0.0), step)
        return trained + weights * -1.0, loss, count

    @federated("float32[2]@SERVER", "{<float32[?,2],float32[?]>*}@CLIENTS")
    def one_round(weights, datasets):
        change, loss, count = fp.federated_map(train, (fp.federated_broadcast(weights), datasets))
        return weights + fp.federated_mean(change, count), fp.federated_sum(loss)

    datasets = [[([[1, 0]], [1])], [([[0, 1], [0, 1], [0, 1]], [2, 2, 2])]]
    joined = composed(one_round, "federated_weighted_mean", "federated_sum")
    for program in (one_round, joined):
        weights, loss = program([0, 0], datasets)
        np.testing.assert_allclose([*weights, loss], [0.05, 0.3, 13], rtol=1e-6)


def test_io_stays_on_its_side_of_the_cut():
    tree = let(
        "u", ir.Call(LOG, data("a")), "s", total(mapped(LOG, X)), "v", ir.Call(LOG, data("b")), X
    )
    before, after = map(str, split(over_clients(tree)).children)
    assert "log(a)" in before
    assert "log(b)" not in before
    assert [after.count("log"), after.count("log(b)")] == [1, 1]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (let("x", X, total(X)), "more than one meaning"),
        (X, "no call"),
        (total(call_intrinsic("federated_broadcast", total(X))), "depends on"),
        (fn("y", total(Y), AT_CLIENTS), "inside a function"),
        (let("y", mapped(RANDOM, X), struct(total(Y), Y)), "cannot run twice"),
        (let("y", mapped(LOG, X), struct(total(mapped(LOG, X)), Y)), "cannot run twice"),
    ],
)
def test_what_cannot_be_cut(body, message):
    with pytest.raises(ValueError, match=message):
        split(over_clients(body))


def test_only_a_lambda_is_cut():
    with pytest.raises(TypeError, match="lambda"):
        split(total(X))
