import keras
import numpy as np
import pytest
import tensorflow as tf

import fedplug as fp

optimizers = fp.learning.optimizers
START = np.array([1.0, -2.0], np.float32)


def steps_of(optimizer):
    """Minimises half the squared norm, whose gradient is the weights."""
    state, weights = optimizer.initialize({"w": tf.TensorSpec([2])}), {"w": START}
    for _ in range(3):
        state, weights = optimizer.next(state, weights, weights)
    return weights["w"]


def descend(optimizer):
    return steps_of(optimizer).numpy()


@pytest.mark.parametrize("momentum", [None, 0.9])
def test_sgdm(momentum):
    w, velocity = START, 0
    for _ in range(3):
        velocity = (momentum or 0) * velocity + w
        w = w - 0.1 * velocity
    np.testing.assert_allclose(descend(optimizers.build_sgdm(0.1, momentum)), w, rtol=1e-5)


def test_adam():
    w, first, second = START, 0, 0
    for t in (1, 2, 3):
        first, second = 0.8 * first + 0.2 * w, 0.9 * second + 0.1 * w**2
        w = w - 0.1 * np.sqrt(1 - 0.9**t) / (1 - 0.8**t) * first / (np.sqrt(second) + 0.01)
    np.testing.assert_allclose(descend(optimizers.build_adam(0.1, 0.8, 0.9, 0.01)), w, rtol=1e-5)


def test_adamw():
    w, first, second = START, 0, 0
    for t in (1, 2, 3):
        first, second = 0.8 * first + 0.2 * w, 0.9 * second + 0.1 * w**2
        w = w - 0.1 * (np.sqrt(1 - 0.9**t) / (1 - 0.8**t) * first / (second**0.5 + 0.01) + 0.3 * w)
    np.testing.assert_allclose(descend(optimizers.build_adamw(0.1, 0.8, 0.9, 0.01, 0.3)), w, 1e-5)


def test_yogi():
    w, first, second = START, 0, 2
    for t in (1, 2, 3):
        first, second = 0.8 * first + 0.2 * w, second + 0.1 * np.sign(w**2 - second) * w**2
        w = w - 0.1 * np.sqrt(1 - 0.9**t) / (1 - 0.8**t) * first / (np.sqrt(second) + 0.01)
    np.testing.assert_allclose(descend(optimizers.build_yogi(0.1, 0.8, 0.9, 0.01, 2)), w, 1e-5)


def test_rmsprop():
    w, squares = START, 0
    for _ in range(3):
        squares = 0.8 * squares + 0.2 * w**2
        w = w - 0.1 * w / (np.sqrt(squares) + 0.01)
    np.testing.assert_allclose(descend(optimizers.build_rmsprop(0.1, 0.8, 0.01)), w, rtol=1e-5)


@pytest.mark.parametrize("build", [optimizers.build_yogi, optimizers.build_rmsprop])
def test_an_optimizer_steps_the_same_in_a_computation(build):
    optimizer = build(0.1)
    traced = fp.tensorflow.computation(lambda: steps_of(optimizer))
    np.testing.assert_allclose(traced(), descend(optimizer), rtol=1e-6)


def test_an_optimizer_can_be_made_in_a_computation_and_used_in_a_tf_function(monkeypatch):
    monkeypatch.setenv("AUTOGRAPH_STRICT_CONVERSION", "1")  # Its warnings become errors.
    traced = fp.tensorflow.computation(lambda: tf.function(steps_of)(optimizers.build_adam(0.1)))
    np.testing.assert_allclose(traced(), descend(optimizers.build_adam(0.1)), rtol=1e-6)


def test_the_rate_can_be_an_argument_of_a_computation():
    traced = fp.tensorflow.computation(
        lambda rate: tf.function(steps_of)(optimizers.build_sgdm(rate)), np.float64
    )
    np.testing.assert_allclose([traced(0.5), traced(0.25)], [START / 8, START * 0.75**3])
    np.testing.assert_allclose(descend(optimizers.build_sgdm(tf.constant(0.5))), START / 8)
    with pytest.raises(TypeError, match="`learning_rate` must be a scalar"):
        fp.tensorflow.computation(lambda rate: optimizers.build_adam(rate), tf.TensorSpec([2]))


def test_adagrad():
    w, squares = START, 0.5
    for _ in range(3):
        squares = squares + w**2
        w = w - 0.1 * w / np.sqrt(squares + 0.01)
    np.testing.assert_allclose(descend(optimizers.build_adagrad(0.1, 0.5, 0.01)), w, rtol=1e-5)


def test_the_rate_is_part_of_the_state():
    optimizer = optimizers.build_sgdm(0.5)
    state = optimizer.initialize([tf.TensorSpec([2])])
    assert optimizer.get_hparams(state) == {"learning_rate": 0.5}
    state = optimizer.set_hparams(state, {"learning_rate": 0.25})
    np.testing.assert_allclose(optimizer.next(state, [START], [START])[1][0], 0.75 * START)
    with pytest.raises(KeyError, match="momentum"):
        optimizer.set_hparams(state, {"momentum": 0.5})


def test_sparse_and_missing_gradients():
    optimizer = optimizers.build_sgdm(1)
    state = optimizer.initialize([tf.TensorSpec([2])] * 2)
    sparse = tf.IndexedSlices(tf.constant([3.0]), tf.constant([1]), tf.constant([2]))
    with pytest.warns(UserWarning, match="Gradients do not exist"):
        _, weights = optimizer.next(state, [START, START], [sparse, None])
    np.testing.assert_array_equal(weights, [[1, -5], [1, -2]])


class Halving(keras.optimizers.schedules.LearningRateSchedule):
    def __call__(self, step):
        return 0.2 * 0.5 ** tf.cast(step, tf.float32)

    def get_config(self):
        return {}


@pytest.mark.parametrize(
    "make",
    [
        lambda: keras.optimizers.SGD(Halving(), 0.5, nesterov=True, global_clipnorm=1.0),
        lambda: keras.optimizers.AdamW(0.1, weight_decay=0.3, amsgrad=True),
        lambda: keras.optimizers.RMSprop(0.1, momentum=0.5, centered=True),
    ],
    ids=["sgd", "adamw", "rmsprop"],
)
def test_a_keras_optimizer_steps_as_in_keras(make):
    variable, reference = keras.Variable(START), make()
    model = fp.learning.models.FunctionalModel(
        initial_weights=([START], []),
        predict_on_batch_fn=lambda weights, x, training: x * weights[0][0],
        loss_fn=lambda output, label, sample_weight: tf.reduce_sum(output**2) / 2,
        input_spec=(tf.TensorSpec([1, 2]), tf.TensorSpec([1])),
    )
    process = fp.learning.algorithms.build_fed_sgd(model, make())
    state = process.initialize()
    for _ in range(3):
        state = process.next(state, [[([[1, 1]], [0])]]).state
        reference.apply([tf.identity(variable)], [variable])
    np.testing.assert_allclose(state.global_model_weights.trainable[0], variable, rtol=1e-5)


@pytest.mark.parametrize(
    ("build", "name"),
    [
        (lambda: optimizers.build_sgdm(-1), "learning_rate"),
        (lambda: optimizers.build_sgdm(float("nan")), "learning_rate"),
        (lambda: optimizers.build_sgdm(1, 2), "momentum"),
        (lambda: optimizers.build_adam(1, beta_2=1.5), "beta_2"),
        (lambda: optimizers.build_adagrad(1, epsilon=-1), "epsilon"),
    ],
)
def test_a_setting_out_of_range_is_named(build, name):
    with pytest.raises(ValueError, match=name):
        build()
