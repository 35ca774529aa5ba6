import gc
import tracemalloc

import keras
import numpy as np
import pytest
import tensorflow as tf

import fedplug as fp
from fedplug.extend import Pack
from tests.helpers import stage_modes

learning, aggregators = fp.learning, fp.aggregators
algorithms, sgd = learning.algorithms, learning.optimizers.build_sgdm
START = np.array([0.5, -1.0], np.float32)
MODEL = learning.models.FunctionalModel(
    initial_weights=({"w": START}, ()),
    predict_on_batch_fn=lambda weights, x, training: tf.reduce_sum(x * weights[0]["w"], 1),
    loss_fn=lambda output, label, sample_weight: tf.reduce_mean((output - label) ** 2),
    input_spec=(tf.TensorSpec([None, 2]), tf.TensorSpec([None])),
)

pack = Pack("test", api=1)


@pack.kernel("T* -> T")
def middle(xp, rows):
    ranked, count = xp.sort(rows, axis=0), rows.shape[0]
    return (ranked[(count - 1) // 2] + ranked[count // 2]) / 2


@pack.intrinsic("{T}@CLIENTS -> T@SERVER")
def median(value):
    return fp.federated_map(middle, fp.federated_collect(value))


def client(*sizes):
    random = np.random.default_rng(sizes)
    return [tuple(random.normal(size=s).astype(np.float32) for s in ((n, 2), n)) for n in sizes]


CLIENTS, SIZES = [client(3, 2), client(1), client(3, 3, 1)], [5, 1, 7]
BROKEN = [[(np.full((3, 2), bad, np.float32), np.ones(3, np.float32))] for bad in (np.nan, 1e30)]


def gradient(w, x, y):
    return 2 * x.T @ (x @ w - y) / len(y)


def trained(start, batches, pull=0.0, momentum=0.0, rate=0.1):
    w, velocity = start, 0
    for x, y in batches:
        velocity = momentum * velocity + gradient(w, x, y) + pull * (w - start)
        w = w - rate * velocity
    return w


def averaged(start, weights=SIZES, **options):
    return np.average([trained(start, c, **options) for c in CLIENTS], 0, weights)


def pooled(clients):
    return [np.concatenate(part) for part in zip(*(b for c in clients for b in c), strict=True)]


def run(process, *cohorts, state=None):
    state = state or process.initialize()
    for cohort in cohorts:
        state, metrics = process.next(state, cohort)
    return process.get_model_weights(state).trainable["w"], metrics


def close(array):
    return pytest.approx(array, rel=1e-4, abs=1e-6)


@pytest.fixture(scope="module")
def fed_avg():
    return algorithms.build_weighted_fed_avg(lambda: MODEL, sgd(0.1))


def test_fed_avg_and_the_layout_of_its_metrics(fed_avg, strategy):
    weights, metrics = run(fed_avg, [*CLIENTS, []])
    assert weights == close(averaged(START))
    errors = [x @ trained(START, c[:i]) - y for c in CLIENTS for i, (x, y) in enumerate(c)]
    train = {"loss": close(np.mean(np.hstack(errors) ** 2)), "num_examples": 13, "num_batches": 6}
    assert metrics == {
        "distributor": (),
        "client_work": {"train": train, "non_finite_clients": 0},
        "aggregator": {"mean_value": (), "mean_weight": ()},
        "finalizer": {"update_non_finite": 0},
    }


def test_datasets_serve_as_clients(fed_avg):
    x, y = pooled(CLIENTS)
    weights, _ = run(fed_avg, [tf.data.Dataset.from_tensor_slices((x, y)).batch(8)])
    assert weights == close(trained(START, [(x[:8], y[:8]), (x[8:], y[8:])]))


def test_the_server_keeps_its_momentum_and_clients_start_afresh():
    process = algorithms.build_unweighted_fed_avg(
        MODEL, lambda: keras.optimizers.SGD(0.1, 0.5), sgd(0.7, 0.9)
    )
    w, velocity = START, 0
    for _ in range(3):
        velocity = 0.9 * velocity + w - averaged(w, None, momentum=0.5)
        w = w - 0.7 * velocity
    assert run(process, *[CLIENTS] * 3)[0] == close(w)


def test_fed_prox():
    process = algorithms.build_weighted_fed_prox(MODEL, 2.0, sgd(0.1))
    assert run(process, CLIENTS, CLIENTS)[0] == close(averaged(averaged(START, pull=2), pull=2))


def test_unweighted_fed_prox():
    process = algorithms.build_unweighted_fed_prox(MODEL, 2.0, sgd(0.1))
    assert run(process, CLIENTS)[0] == close(averaged(START, None, pull=2))


def test_fed_sgd_is_a_step_on_the_pooled_examples():
    weights, _ = run(algorithms.build_fed_sgd(MODEL), [*CLIENTS, [], BROKEN[0]])
    assert weights == close(START - 0.1 * gradient(START, *pooled(CLIENTS)))


def test_evaluation_reports_each_round_and_all_rounds():
    process = algorithms.build_fed_eval(MODEL)
    state = process.set_model_weights(process.initialize(), ({"w": [1, 2]}, ()))
    weights, metrics = run(process, CLIENTS[:1], CLIENTS[1:], state=state)
    assert weights.tolist() == [1, 2]
    for name, clients in [("current_round", CLIENTS[1:]), ("total_rounds", CLIENTS)]:
        x, y = pooled(clients)
        measured = metrics["client_work"]["eval"][f"{name}_metrics"]
        assert measured["loss"] == close(np.mean((x @ [1, 2] - y) ** 2))
        assert measured["num_examples"] == len(y)


def test_learning_rates_can_change_between_rounds(fed_avg):
    state = fed_avg.initialize()
    hparams = fed_avg.get_hparams(state)
    assert hparams["finalizer"] == {"learning_rate": 1}
    hparams["client_work"]["learning_rate"], hparams["finalizer"]["learning_rate"] = 0.2, 0.5
    weights, _ = run(fed_avg, CLIENTS, state=fed_avg.set_hparams(state, hparams))
    assert weights == close((START + averaged(START, rate=0.2)) / 2)


def test_a_client_that_is_not_finite_is_left_out_and_counted(fed_avg, strategy):
    weights, metrics = run(fed_avg, [BROKEN[0], *CLIENTS, BROKEN[1]])
    assert weights == close(averaged(START))
    train = run(fed_avg, CLIENTS)[1]["client_work"]["train"]
    assert metrics["client_work"] == {"train": close(train), "non_finite_clients": 2}


@pytest.mark.parametrize("cohort", [[], [[]], BROKEN], ids=["nobody", "no data", "all left out"])
def test_a_round_with_nothing_to_learn_changes_nothing(fed_avg, cohort):
    weights, metrics = run(fed_avg, cohort)
    assert weights.tolist() == START.tolist()
    assert metrics["client_work"]["train"] == {"loss": 0, "num_examples": 0, "num_batches": 0}


@pytest.mark.parametrize(
    ("make", "summary"),
    [
        (lambda: None, np.mean),
        (lambda: "federated_mean", np.mean),
        (lambda: aggregators.clipping_factory(9.0, aggregators.UnweightedMeanFactory()), np.mean),
        (lambda: aggregators.UnweightedMeanFactory(aggregators.SecureSumFactory(9.0)), np.mean),
        (lambda: "test/median", np.median),
    ],
    ids=["default", "intrinsic", "clipped", "secure", "median"],
)
def test_a_client_that_is_left_out_sways_no_unweighted_aggregate(make, summary):
    with fp.testing.plugins(pack):
        process = algorithms.build_unweighted_fed_avg(MODEL, sgd(0.1), model_aggregator=make())
        expected = summary([trained(START, c) for c in CLIENTS], axis=0)
        assert run(process, [*BROKEN, *CLIENTS])[0] == close(expected)
        assert run(process, BROKEN)[0] == close(START)


class CountingMean(aggregators.WeightedAggregationFactory):
    def create(self, value_type, weight_type):
        def step(state, value, weight):
            count = fp.federated_sum(fp.federated_value(1, fp.CLIENTS))
            return fp.templates.MeasuredProcessOutput(
                state, fp.federated_mean(value, weight), count
            )

        start = fp.federated_computation(lambda: fp.federated_value((), fp.SERVER))
        members = (fp.FederatedType(spec, fp.CLIENTS) for spec in (value_type, weight_type))
        traced = fp.federated_computation(step, start.type_signature.result, *members)
        return fp.templates.AggregationProcess(start, traced)


def test_a_client_that_is_left_out_is_absent_from_a_weighted_mean_of_ones_own():
    process = algorithms.build_weighted_fed_avg(MODEL, sgd(0.1), model_aggregator=CountingMean())
    weights, metrics = run(process, [*BROKEN, *CLIENTS])
    assert (weights, metrics["aggregator"]) == (close(averaged(START)), len(CLIENTS))
    assert run(process, BROKEN)[0] == close(START)


def test_a_private_mean_keeps_its_fixed_divisor():
    private = aggregators.DifferentiallyPrivateFactory.gaussian_fixed(0.0, 5, 9.0)
    process = algorithms.build_unweighted_fed_avg(MODEL, sgd(0.1), model_aggregator=private)
    weights, _ = run(process, [*BROKEN, *CLIENTS])
    assert weights == close(START + (averaged(START, None) - START) * 3 / 5)


def test_the_server_refuses_a_step_that_is_not_finite():
    process = algorithms.build_fed_sgd(MODEL, sgd(3e38, 0.9))
    before = process.initialize()
    after, metrics = process.next(before, [[([[9, 0]], [0])]])
    assert metrics["finalizer"] == {"update_non_finite": 1}
    np.testing.assert_equal(after, before)


def test_a_distributor_and_a_metrics_aggregator_of_ones_own():
    @fp.federated_computation
    def start():
        return fp.federated_value(0, fp.SERVER)

    @fp.federated_computation(
        start.type_signature.result, fp.FederatedType(MODEL.weights_type, fp.SERVER)
    )
    def send_doubled(rounds, weights):
        sent = fp.federated_broadcast(weights + weights)
        return fp.templates.MeasuredProcessOutput(rounds + 1, sent, rounds)

    def greatest(finalize, tally_type):
        own = fp.tensorflow.computation(finalize, tally_type)
        return lambda tallies: fp.federated_max(fp.federated_map(own, tallies))

    distributor = fp.templates.MeasuredProcess(start, send_doubled)
    process = algorithms.build_fed_sgd(MODEL, None, distributor, None, greatest)
    assert run(process, CLIENTS)[0] == close(START - 0.1 * gradient(2 * START, *pooled(CLIENTS)))
    _, metrics = run(process, CLIENTS, CLIENTS)
    assert (metrics["distributor"], metrics["client_work"]["train"]["num_examples"]) == (1, 7)


def test_a_saved_round_runs_when_loaded(fed_avg):
    fp.save(fed_avg.initialize, "initialize.pb")
    fp.save(fed_avg.next, "next.pb")
    output = fp.load("next.pb")(fp.load("initialize.pb")(), CLIENTS)
    assert output["state"]["global_model_weights"]["trainable"]["w"] == close(averaged(START))


def test_a_keras_classifier_is_one_stage_under_xla():
    layers = [keras.layers.Dense(4, "relu"), keras.layers.BatchNormalization()]
    network = keras.Sequential([keras.Input((2,)), *layers, keras.layers.Dense(3, "softmax")])
    model = learning.models.from_keras_model(
        network,
        keras.losses.SparseCategoricalCrossentropy(),
        (tf.TensorSpec([None, 2]), tf.TensorSpec([None], tf.int32)),
        metrics=[keras.metrics.SparseCategoricalAccuracy()],
    )
    process = algorithms.build_weighted_fed_avg(model, sgd(0.1, 0.9))
    clients = [[(x, [0, 1, 2])] * 2 for x, _ in client(3, 3)]
    with fp.deployment(strategy="reference"):
        expected = process.next(process.initialize(), clients)
    with fp.deployment(jit=True), stage_modes() as modes:
        output = process.next(process.initialize(), clients)
    assert modes == ["jit"]
    for got, wanted in zip(tf.nest.flatten(output), tf.nest.flatten(expected), strict=True):
        assert got == pytest.approx(wanted, abs=1e-4)


def test_memory_is_flat_over_rounds_with_cohorts_of_changing_size(fed_avg):
    def held_after(rounds):
        run(fed_avg, *((CLIENTS * 20)[: 1 + number % 60] for number in rounds))
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    with fp.deployment(jit=False):
        run(fed_avg, CLIENTS)
        tracemalloc.start()
        try:
            early, late = held_after(range(10)), held_after(range(10, 60))
        finally:
            tracemalloc.stop()
    assert late - early < 50_000


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"model_fn": keras.Sequential}, TypeError, "from_keras_model"),
        ({"proximal_strength": -1}, ValueError, "proximal_strength"),
        ({"client_optimizer_fn": 0.1}, TypeError, "client_optimizer_fn"),
        ({"client_weighting": "uniform"}, TypeError, "ClientWeighting"),
        ({"model_aggregator": np.median}, TypeError, "aggregation factory"),
    ],
)
def test_a_wrong_argument_is_explained(change, error, message):
    arguments = {"model_fn": MODEL, "proximal_strength": 0, "client_optimizer_fn": sgd(), **change}
    with pytest.raises(error, match=message):
        algorithms.build_weighted_fed_prox(**arguments)


def test_a_learning_process_checks_that_its_parts_agree(fed_avg):
    build, get = learning.templates.LearningProcess, fed_avg.get_model_weights
    own = build(fed_avg.initialize, fed_avg.next, get, fed_avg.set_model_weights)
    assert own.get_hparams(own.initialize()) == {}
    with pytest.raises(TypeError, match="set_model_weights"):
        build(fed_avg.initialize, fed_avg.next, get, get)
    bare = fp.federated_computation(lambda state, _: state, *fed_avg.next.type_signature.parameter)
    with pytest.raises(TypeError, match="LearningProcessOutput"):
        build(fed_avg.initialize, bare, get, fed_avg.set_model_weights)


def test_an_update_that_overflows_when_it_is_weighed_is_left_out():
    huge = [(np.full((100, 2), 2e18, np.float32), np.full(100, 1e18, np.float32))]
    process = algorithms.build_weighted_fed_avg(MODEL, sgd(1.0))
    weights, metrics = run(process, [*CLIENTS, huge])
    assert metrics["client_work"]["non_finite_clients"] == 1
    np.testing.assert_allclose(weights, averaged(START, rate=1.0), rtol=1e-4)


@pytest.mark.parametrize("jit", [False, True])
def test_an_update_is_left_out_exactly_if_its_weighed_form_is_not_finite(jit):
    # The loss is 0 at the start, and a client's update is its first row.
    model = learning.models.FunctionalModel(
        initial_weights=({"w": np.zeros(2, np.float32)}, ()),
        predict_on_batch_fn=lambda weights, x, training: x * weights[0]["w"],
        loss_fn=lambda output, label, sample_weight: tf.reduce_sum(output[0]),
        input_spec=MODEL.input_spec,
    )
    process = algorithms.build_weighted_fed_avg(model, sgd(1.0))
    firsts = [[1.5e38, 1.5e38], [0, 2e38], [-2e38, 2e38], [np.inf, 0], [0, np.nan]]
    clients = [[([first, [0, 0]], [0, 0])] for first in firsts]
    with fp.deployment(jit=jit), stage_modes() as modes:
        weights, metrics = run(process, clients)
    assert modes == ["jit" if jit else "graph"]
    assert metrics["client_work"]["non_finite_clients"] == 4
    assert weights == close([-1.5e38, -1.5e38])


def normalizing():
    inputs = keras.Input((2,))
    hidden = keras.layers.BatchNormalization()(inputs)
    outputs = [keras.layers.Dense(1, name=name)(hidden) for name in "ba"]
    spec = tf.TensorSpec([None, 2]), {"a": tf.TensorSpec([None]), "b": tf.TensorSpec([None])}
    losses = {"a": "mse", "b": "mae"}
    return learning.models.from_keras_model(keras.Model(inputs, outputs), losses, spec)


def test_an_empty_batch_changes_nothing_and_losses_go_by_name():
    process = algorithms.build_weighted_fed_avg(normalizing(), sgd(0.1))
    full, empty = ((x, {"a": y, "b": -y}) for x, y in client(4, 0))
    plain, padded = (process.next(process.initialize(), [c]) for c in ([full], [empty, full]))
    assert (
        padded.metrics["client_work"]["train"]["loss"]
        == plain.metrics["client_work"]["train"]["loss"]
    )
    tf.nest.map_structure(
        np.testing.assert_array_equal, *(o.state.global_model_weights for o in (plain, padded))
    )


def test_noise_cannot_make_a_variance_negative():
    private = aggregators.DifferentiallyPrivateFactory.gaussian_fixed(100.0, 1, 1.0)
    process = algorithms.build_unweighted_fed_avg(normalizing(), sgd(0.1), model_aggregator=private)
    data = [[(x, {"a": y, "b": y}) for x, y in client(4)]]
    with fp.deployment(seed=0):
        states = [process.next(process.initialize(), data).state for _ in range(4)]
    assert min(state.global_model_weights.non_trainable[1].min() for state in states) == 0
