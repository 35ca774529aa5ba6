import keras
import numpy as np
import pytest
import tensorflow as tf

import fedplug as fp

models, algorithms = fp.learning.models, fp.learning.algorithms
sgd = fp.learning.optimizers.build_sgdm
layers = keras.layers
SPEC = (tf.TensorSpec([None, 3]), tf.TensorSpec([None, 1]))


def batch(rows, seed=0):
    random = np.random.default_rng(seed)
    return tuple(random.normal(1, 1, (rows, width)).astype(np.float32) for width in (3, 1))


def one_round(model, clients, rate=0.1):
    process = algorithms.build_weighted_fed_avg(model, sgd(rate))
    state, metrics = process.next(process.initialize(), clients)
    return process.get_model_weights(state), metrics["client_work"]["train"]


def assert_weights(weights, keras_model):
    expected = tf.nest.flatten(models.ModelWeights.from_model(keras_model))
    for got, wanted in zip(tf.nest.flatten(weights), expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-6)


def assert_trains_as_in_keras(network, batches, spec, loss, loss_weights=None):
    weights, _ = one_round(models.from_keras_model(network, loss, spec, loss_weights), [batches])
    network.compile(keras.optimizers.SGD(0.1), loss, loss_weights, run_eagerly=True)
    for x, y in batches:
        network.train_on_batch(x, y)
    assert_weights(weights, network)


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.hidden = layers.Dense(4, "tanh", kernel_regularizer="l2", activity_regularizer="l1")
        self.norm = layers.BatchNormalization(momentum=0.5)
        self.last = layers.Dense(1, kernel_constraint=keras.constraints.MaxNorm(0.5))

    def call(self, x, training=False):
        self.add_loss(tf.reduce_sum(self.hidden(x)) / 10)
        return self.last(self.norm(self.hidden(x)))


def test_an_unbuilt_subclassed_model_with_penalties_and_constraints():
    assert_trains_as_in_keras(Subclassed(), [batch(4), batch(3, 1)], SPEC, "mse")


def test_several_inputs_and_outputs():
    inputs = {"b": keras.Input((3,), name="b"), "a": keras.Input((1,), name="a")}
    joined = layers.Concatenate()([inputs["a"], inputs["b"]])
    network = keras.Model(inputs, [layers.Dense(1)(joined), layers.Dense(3)(joined)])
    wide, narrow = batch(4)
    spec = ({"b": SPEC[0], "a": SPEC[1]}, SPEC[::-1])
    losses = [keras.losses.Huber(), keras.losses.MeanSquaredError()]
    data = [({"a": narrow, "b": wide}, (narrow, wide))]
    assert_trains_as_in_keras(network, data, spec, losses, [2.0, 0.5])


def test_an_embedding_and_a_recurrent_layer_with_masks():
    network = keras.Sequential(
        [layers.Embedding(5, 2, mask_zero=True), layers.GRU(5, return_sequences=True)]
    )
    words = np.array([[1, 2, 0], [4, 0, 0]], np.int32)
    spec = (tf.TensorSpec([None, None], tf.int32),) * 2
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    assert_trains_as_in_keras(network, [(words, words)], spec, loss)


def test_statistics_are_averaged_and_frozen_weights_keep_their_bits(strategy):
    frozen = [layers.Dense(3, trainable=False), layers.BatchNormalization(trainable=False)]
    network = keras.Sequential(
        [keras.Input((3,)), layers.BatchNormalization(momentum=0.5), *frozen, layers.Dense(1)]
    )
    frozen[0].bias.assign([-0.0, 0.1, 1e-40])
    before = models.ModelWeights.from_model(network)
    process = algorithms.build_weighted_fed_avg(
        models.from_keras_model(network, "mse", SPEC),
        sgd(0.1),
        keras.optimizers.AdamW(0.1, weight_decay=0.5),
    )
    small, large = batch(2), batch(6, 1)
    state = process.next(process.initialize(), [[small], [large]]).state
    mean, variance, *kept = process.get_model_weights(state).non_trainable
    np.testing.assert_allclose(mean, np.vstack([small[0], large[0]]).mean(0) / 2, rtol=1e-5)
    within = (2 * small[0].var(0) + 6 * large[0].var(0)) / 8
    np.testing.assert_allclose(variance, (1 + within) / 2, rtol=1e-5)
    assert [w.tobytes() for w in kept] == [w.tobytes() for w in before.non_trainable[2:]]
    assert_weights(before, network)


def test_dropout_differs_by_batch_client_and_round_and_follows_the_seed():
    network = keras.Sequential(
        [keras.Input((64,)), layers.Dropout(0.5, seed=1), layers.Dense(1, use_bias=False)]
    )
    spec = (tf.TensorSpec([None, 64]), tf.TensorSpec([None]))
    model = models.from_keras_model(network, lambda label, output: output, spec)
    assert model.initial_weights.non_trainable == []
    process = algorithms.build_fed_sgd(model, sgd(1))
    start = process.set_model_weights(process.initialize(), ([np.zeros((64, 1))], []))
    ones = (np.ones((1, 64)), [0])

    def kept(*clients):
        """The share of the batches in which each input was kept."""
        weights = process.next(start, clients).state.global_model_weights
        return (weights.trainable[0][:, 0] / -2).tolist()

    with fp.deployment(seed=3):
        first, second = kept([ones]), kept([ones])
        assert set(kept([ones], [ones])) == set(kept([ones, ones])) == {0, 0.5, 1}
    assert set(first) == {0, 1}
    assert first != second
    with fp.deployment(seed=3, strategy="reference"):
        assert kept([ones]) == first

    evaluation = algorithms.build_fed_eval(model)
    metrics = evaluation.next(evaluation.initialize(), [[ones]]).metrics["client_work"]["eval"]
    assert metrics["current_round_metrics"]["loss"] == pytest.approx(
        network.get_weights()[0].sum(), abs=1e-5
    )


def test_metrics_are_those_of_the_pooled_examples():
    def make_metrics():
        return {"auc": keras.metrics.AUC(), "f1": keras.metrics.F1Score("micro", 0.5)}

    network = keras.Sequential([keras.Input((3,)), layers.Dense(1, "sigmoid")])
    x, y = batch(20)
    y = (y > 1).astype(np.float32)
    spec = {"y": SPEC[1], "x": SPEC[0]}
    model = models.functional_model_from_keras(
        lambda: network, keras.losses.BinaryCrossentropy(), spec, make_metrics
    )
    clients = [[{"x": x[part], "y": y[part]}] for part in (slice(3), slice(3, None))]
    _, metrics = one_round(model, clients, rate=0)
    expected = {name: float(metric(y, network(x))) for name, metric in make_metrics().items()}
    expected["loss"] = float(keras.losses.BinaryCrossentropy()(y, network(x)))
    assert metrics == pytest.approx({**expected, "num_examples": 20, "num_batches": 2}, rel=1e-5)
    np.testing.assert_allclose(model.predict_on_batch(model.initial_weights, x), network(x))


@pytest.mark.parametrize(
    ("width", "loss", "labels", "other"),
    [
        (1, "binary_crossentropy", np.arange(8) % 3 % 2, "AUC"),
        (3, "sparse_categorical_crossentropy", np.arange(8) % 3, "SparseTopKCategoricalAccuracy"),
        (3, "CategoricalCrossentropy", np.eye(3)[np.arange(8) % 3], "mae"),
    ],
)
def test_names_of_losses_and_metrics_mean_what_they_do_in_keras(width, loss, labels, other):
    network = keras.Sequential([keras.Input((3,)), layers.Dense(width, "sigmoid")])
    x, y = batch(8)[0], labels.astype(np.float32)
    spec = (SPEC[0], tf.TensorSpec([None, *y.shape[1:]]))
    model = models.from_keras_model(network, loss, spec, metrics=["accuracy", other])
    _, metrics = one_round(model, [[(x, y)]])
    network.compile(loss=loss, metrics=["accuracy", other], run_eagerly=True)
    expected = network.test_on_batch(x, y, return_dict=True)
    assert metrics == pytest.approx({**expected, "num_examples": 8, "num_batches": 1}, rel=1e-5)


def test_accuracy_is_binary_for_an_output_of_one_axis():
    network = keras.Sequential([keras.Input((1,)), layers.Reshape(())])
    spec = (tf.TensorSpec([None, 1]), tf.TensorSpec([None]))
    process = algorithms.build_fed_eval(models.from_keras_model(network, "mse", spec, None, "acc"))
    output = process.next(process.initialize(), [[([[0.9], [0.1], [0.2], [0.3]], [1.0, 0, 0, 1])]])
    assert output.metrics["client_work"]["eval"]["current_round_metrics"]["acc"] == 0.75


@pytest.mark.parametrize(("outputs", "labels"), [((), (1,)), ((1,), ())])
def test_a_loss_function_pairs_each_output_with_its_own_label(outputs, labels):
    network = keras.Sequential([keras.Input((1,)), layers.Reshape(outputs)])
    spec = (tf.TensorSpec([None, 1]), tf.TensorSpec([None, *labels]))
    model = models.from_keras_model(network, lambda y, p: (y - p) ** 2, spec)
    x = np.float32([[1], [2], [4]])
    assert model.loss(network(x), x.reshape(-1, *labels) + 1) == 1


@pytest.mark.parametrize(
    ("loss", "label", "message"),
    [
        ("mse", {"a": 1.0, "b": 1.0}, "several outputs"),
        (["mse", "mse"], {"a": 1.0, "b": 1.0}, r"has \[0, 1\], but the model's outputs are \['a'"),
        ({"a": "mse", "c": "mse"}, {"a": 1.0, "b": 1.0}, r"has \['c'\]"),
        ({"a": "mse", "b": "mse"}, np.ones((2, 1)), "but the labels are"),
    ],
)
def test_losses_that_do_not_match_the_outputs_are_explained(loss, label, message):
    x = keras.Input((3,))
    network = keras.Model(x, {name: layers.Dense(1, name=name)(x) for name in "ab"})
    with pytest.raises((TypeError, ValueError), match=message):
        models.from_keras_model(network, loss, SPEC).loss(network(batch(2)[0]), label)


def test_wrapping_a_model_in_a_computation_says_what_to_do():
    def make():
        network = keras.Sequential([keras.Input((3,)), layers.Dense(1)])
        return models.from_keras_model(network, "mse", SPEC).initial_weights

    with pytest.raises(fp.ContextError, match="Wrap it outside"):
        fp.tensorflow.computation(make)


def test_weights_go_back_into_keras_whole_or_not_at_all():
    network = keras.Sequential([keras.Input((3,)), layers.Dense(1)])
    weights = models.ModelWeights([np.ones((3, 1)), np.ones(1)], [])
    weights.assign_weights_to(network)
    with pytest.raises(ValueError, match="shapes"):
        models.ModelWeights([np.zeros((3, 1)), np.zeros(2)], []).assign_weights_to(network)
    assert_weights(weights, network)
    with pytest.raises(TypeError, match="the Keras model itself"):
        weights.assign_weights_to(models.from_keras_model(network, "mse", SPEC))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"keras_model": "model.keras"}, TypeError, "Keras model"),
        ({"input_spec": SPEC[0]}, ValueError, "element_spec"),
        ({"input_spec": {"a": SPEC[0], "b": SPEC[1]}}, ValueError, "'x' and 'y'"),
        ({"loss": None}, TypeError, "Keras loss"),
        ({"loss_weights": [1, 2]}, ValueError, "one weight for each loss"),
        ({"metrics": [0.5]}, TypeError, "Keras metric"),
        ({"metrics": ["acuracy"]}, ValueError, "acuracy"),
        ({"loss": "msee"}, ValueError, "msee"),
        ({"metrics": [keras.metrics.Mean] * 2}, ValueError, "name"),
    ],
)
def test_a_wrong_argument_is_explained(change, error, message):
    network = keras.Sequential([keras.Input((3,)), layers.Dense(1)])
    arguments = {"keras_model": network, "loss": "mse", "input_spec": SPEC, **change}
    with pytest.raises(error, match=message):
        models.from_keras_model(**arguments)
