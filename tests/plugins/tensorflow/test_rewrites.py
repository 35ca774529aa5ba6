"""Rewritten graphs must agree with the originals, and the rewrites must fire where they can."""

import collections
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pytest
import tensorflow as tf

import fedplug as fp
from fedplug_tensorflow.graph_edits import all_nodes
from fedplug_tensorflow.graphs import runnable_program
from fedplug_tensorflow.rewrites import onednn, rewrite
from tests.helpers import federated, stage_modes

Layer = Callable[[Any], Any]
Model = Callable[["Net"], Sequence[Layer]]

needs_onednn = pytest.mark.skipif(not onednn._available(), reason="built without oneDNN")


@pytest.fixture(autouse=True)
def default_environment(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("TF_ENABLE_ONEDNN_OPTS", raising=False)


@pytest.fixture(params=["1", "0"], ids=["onednn", "portable"])
def either_kernels(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", request.param)


class Net:
    """A model's graph, whose outputs are its result and the gradients of all its inputs."""

    def __init__(
        self, model: Model, image: Sequence[int | None] = (14, 14, 2), dtype: Any = tf.float32
    ) -> None:
        self.dtype = dtype
        self.filters = 4
        self.inputs: list[Any] = []
        self.extras: list[Any] = []
        with tf.Graph().as_default() as self.graph, tf.GradientTape() as self.tape:
            x = self.input(None, *image)
            for layer in model(self):
                x = layer(x)
            # Unequal slopes, so that a gradient sent to the wrong place shows.
            loss = tf.reduce_sum(tf.reshape(x, [-1]) * tf.cast(tf.range(tf.size(x)) % 5 - 2, dtype))
            with self.tape.stop_recording():
                gradients = self.tape.gradient(loss, self.inputs)
        self.outputs = [t.name for t in (x, *gradients, *self.extras) if t is not None]

    def input(self, *shape: int | None) -> Any:
        self.inputs.append(tf.compat.v1.placeholder(self.dtype, shape))
        self.tape.watch(self.inputs[-1])
        return self.inputs[-1]

    def conv(self, size: tuple[int, int] = (3, 3), groups: int = 1, **options: Any) -> Layer:
        options = {"strides": 1, "padding": "VALID"} | options
        return lambda x: tf.nn.conv2d(
            x, self.input(*size, x.shape[3] // groups, self.filters), **options
        )

    def bias(self, x: Any) -> Any:
        return tf.nn.bias_add(x, self.input(x.shape[3]))

    def block(self, size: tuple[int, int] = (3, 3), **options: Any) -> list[Layer]:
        return [self.conv(size, **options), self.bias, tf.nn.relu]

    def dense(self, x: Any) -> Any:
        width = x.shape[1:].num_elements()
        return tf.reshape(x, (-1, width)) @ self.input(width, 3)

    def expose(self, x: Any) -> Any:
        self.extras.append(x)
        return x

    def branch(self, x: Any) -> Any:
        self.extras.append(x + 1)
        return x

    def expose_gradient(self, x: Any) -> Any:
        """Makes the gradient of `x` an output, without adding to the ops that read it."""
        self.inputs.append(x)
        return x

    def rewritten(self) -> Any:
        return rewrite(self.graph.as_graph_def(), self.outputs)

    def check(self, batch: int = 3, add_shapes: bool = False) -> Any:
        """Compares results exactly, on small integers, which also make ties common."""
        rng = np.random.default_rng(0)
        feeds = {
            t.name: rng.integers(
                -1, 2, [batch, *(n or 9 for n in t.shape[1:])] if i == 0 else t.shape
            )
            for i, t in enumerate(self.inputs)
            if t.op.type == "Placeholder"
        }
        original = self.graph.as_graph_def(add_shapes=add_shapes)
        rewritten = rewrite(original, self.outputs)
        assert original == self.graph.as_graph_def(add_shapes=add_shapes)
        results = (run(g, feeds, self.outputs) for g in (rewritten, original))
        for actual, expected in zip(*results, strict=True):
            np.testing.assert_array_equal(actual, expected, strict=True)
        return rewritten


def run(graph_def: Any, feeds: dict[str, Any], outputs: Sequence[str]) -> Any:
    """Runs the graph in a functional branch, where TensorFlow keeps its default kernels."""
    with tf.Graph().as_default() as graph:
        dtypes = {f"{n.name}:0": n.attr["dtype"].type for n in graph_def.node if "dtype" in n.attr}
        inputs = {
            name: tf.compat.v1.placeholder(dtypes[name], v.shape) for name, v in feeds.items()
        }

        def body() -> Any:
            mapped = {name: tf.identity(tensor) for name, tensor in inputs.items()}
            return tf.import_graph_def(graph_def, mapped, outputs)

        results = tf.cond(tf.compat.v1.placeholder_with_default(True, ()), body, body)
    # In the calling thread, as stages run: nested branches would block a pool's threads.
    config = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=-1)
    config.experimental.executor_type = "SINGLE_THREADED_EXECUTOR"
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.compat.v1.Session(graph=graph, config=config) as session:
        return session.run(results, {inputs[name]: value for name, value in feeds.items()})


def pool(size: Any = 2, strides: Any = 2, padding: str = "VALID") -> Layer:
    return lambda x: tf.nn.max_pool2d(x, size, strides, padding)


def ops(graph_def: Any) -> collections.Counter[str]:
    return collections.Counter(node.op for node in graph_def.node)


def two_blocks(net: Net) -> list[Layer]:
    return [*net.block(), pool(), *net.block(), pool(), net.dense]


def after_noop(layer: Layer) -> Layer:
    def apply(x: Any) -> Any:
        with tf.control_dependencies([tf.no_op()]):
            return layer(x)

    return apply


def transposed_conv(net: Net) -> Layer:
    return lambda x: tf.nn.conv2d_transpose(
        x, net.input(3, 3, 5, 2), [tf.shape(x)[0], 32, 33, 5], 2
    )


MODELS: dict[str, Model] = {
    "two blocks": two_blocks,
    "same": lambda n: [*n.block(padding="SAME"), pool(), *n.block(padding="SAME"), pool()],
    "same then valid": lambda n: [*n.block(padding="SAME"), *n.block((4, 3)), pool()],
    "same pool": lambda n: [*n.block(), pool(3, 2, "SAME"), *n.block((1, 1)), pool(2, 2, "SAME")],
    "strided": lambda n: [
        *n.block((2, 3), strides=(2, 1)),
        *n.block((1, 1), strides=2),
        pool(3, 3),
    ],
    "overlapping pool": lambda n: [*n.block(), pool(3, 2)],
    "sparse pool": lambda n: [*n.block(), pool((2, 1), (5, 3))],
    "bare": lambda n: [n.conv(), pool(), pool()],
    "no relu": lambda n: [n.conv(), n.bias, pool()],
    "relu last": lambda n: [n.conv(), n.bias, pool(), tf.nn.relu],
    "broadcast bias": lambda n: [n.conv(), lambda x: x + n.input(1, 1, 1, 4), tf.nn.relu, pool()],
    "frozen": lambda n: [*n.block(), tf.stop_gradient, *n.block(), pool()],
    "forward only": lambda n: [*two_blocks(n), tf.stop_gradient],
    "two pools": lambda n: [*n.block(), lambda x: pool()(x) + pool(3, 2, "SAME")(x[:, :, 1:])],
    "transposed": lambda n: [transposed_conv(n), n.bias, tf.nn.relu, pool()],
    "control input": lambda n: [n.conv(), n.bias, after_noop(tf.nn.relu), after_noop(pool())],
    "library": lambda n: [tf.function(tf.abs, autograph=False), *n.block(), pool()],
}


@pytest.mark.usefixtures("either_kernels")
@pytest.mark.parametrize("name", MODELS)
def test_results_agree(name: str) -> None:
    Net(MODELS[name], (16, 17, 2)).check()


@pytest.mark.parametrize("batch", [0, 1, 40])
def test_any_batch_size(batch: int) -> None:
    Net(two_blocks, (16, 16, 1)).check(batch)


@pytest.mark.usefixtures("either_kernels")
def test_recorded_shapes_stay_true() -> None:
    net = Net(two_blocks, (16, 17, 2))
    with tf.Graph().as_default():
        results = tf.import_graph_def(net.check(add_shapes=True), return_elements=net.outputs)
    expected = [net.graph.get_tensor_by_name(name).shape for name in net.outputs]
    assert [result.shape for result in results] == expected


@pytest.mark.parametrize("position", range(1, 8))
@pytest.mark.parametrize("observer", ["expose", "branch", "expose_gradient"])
def test_observed_intermediates_keep_their_values(observer: str, position: int) -> None:
    def model(net: Net) -> list[Layer]:
        layers = two_blocks(net)
        layers.insert(position, getattr(net, observer))
        return layers

    Net(model, (16, 16, 1)).check()


def test_crop_reaches_the_input(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "0")
    graph_def = Net(two_blocks, (28, 28, 1)).rewritten()
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def)

    def sides(op: str) -> list[int]:
        return sorted(o.inputs[0].shape[1] for o in graph.get_operations() if o.type == op)

    assert sides("Conv2D") == sides("Conv2DBackpropFilter") == [12, 26]
    assert sides("ReluGrad") == sides("BiasAddGrad") == [5, 12]
    assert sides("Pad") == [26]
    assert not any(op.startswith("_") for op in ops(graph_def))


@needs_onednn
def test_onednn_takes_every_heavy_op() -> None:
    counts = ops(Net(two_blocks).rewritten())
    assert counts["_MklNativeFusedConv2D"] == counts["_MklNativeMaxPool"] == 2
    assert not any(op.startswith(("Conv2D", "MaxPool", "MatMul")) for op in counts)
    assert counts["BiasAdd"] == counts["Relu"] == 0


def test_onednn_avoids_strided_pointwise_convolutions() -> None:
    counts = ops(Net(lambda n: [n.conv((1, 1), strides=(2, 1))], (24, 22, 3)).check())
    assert not any(op.startswith("_") for op in counts)


@needs_onednn
def test_keras_layers() -> None:
    def layer(net: Net, kind: Any) -> Layer:
        def apply(x: Any) -> Any:
            weights = [net.input(*w.shape) for w in kind.weights]
            return kind.stateless_call(weights, [], x)[0]

        return apply

    conv = tf.keras.layers.Conv2D(4, 3, activation="relu")
    conv.build((None, 13, 13, 2))
    net = Net(lambda n: [layer(n, conv), tf.keras.layers.MaxPooling2D()], (13, 13, 2))
    counts = ops(net.check())
    assert counts["_MklNativeFusedConv2D"] == counts["Slice"] == 1


def unsupported() -> Iterator[Net]:
    yield Net(lambda n: [n.conv(dilations=2)])
    yield Net(lambda n: [n.conv(groups=2)])
    yield Net(lambda n: [n.conv(padding=[[0, 0], [1, 0], [0, 2], [0, 0]])])
    yield Net(lambda n: [n.conv(data_format="NCHW")], (4, 9, 4))
    yield Net(lambda n: [lambda x: tf.nn.max_pool(x, [1, 1, 1, 2], [1, 1, 1, 2], "VALID")])
    yield Net(lambda n: [*n.block(), pool()], (None, None, 2))
    yield Net(lambda n: [*n.block(), pool()], (13, 13, 2), tf.float64)


def test_unsupported_ops_are_left_alone() -> None:
    for net in unsupported():
        before = {node.name: node for node in net.graph.as_graph_def().node}
        assert {node.name: node for node in net.rewritten().node} == before


def test_other_graphs_are_returned_at_once() -> None:
    net = Net(lambda n: [n.dense])
    graph_def = net.graph.as_graph_def()
    assert rewrite(graph_def, net.outputs) is graph_def


@pytest.mark.usefixtures("either_kernels")
def test_the_step_of_a_fold_is_rewritten_with_its_variables() -> None:
    @tf.function
    def train(kernel: Any, images: Any) -> Any:
        for batch in tf.data.Dataset.from_tensor_slices(images).batch(2):
            with tf.GradientTape() as tape:
                features = pool()(tf.nn.relu(tf.nn.conv2d(batch, kernel, 1, "VALID")))
            kernel.assign_sub(tape.gradient(features, kernel))
        return kernel.read_value()

    @fp.tensorflow.computation(fp.TensorType(np.float32, [3, 7, 7, 1]))
    def work(images: Any) -> Any:
        return train(tf.Variable(images[:, :3, :1, None, 0]), images)

    images = np.random.default_rng(0).integers(-1, 2, (3, 7, 7, 1)).astype(np.float32)
    program = federated("{float32[3,7,7,1]}@CLIENTS")(lambda x: fp.federated_map(work, x))
    with stage_modes() as modes:
        np.testing.assert_array_equal(program([images]), [work(images)])
    assert modes == ["graph"]
    graph = runnable_program(work.ir.content)
    assert "Slice" in {node.op for node in all_nodes(rewrite(graph.graph_def, graph.outputs))}
