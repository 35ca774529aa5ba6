import operator

import pytest

import fedplug as fp


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("aggregators.secure_quantized_sum", "SecureSumFactory"),
        ("learning.compression_aggregator", "UnweightedAggregationFactory"),
        ("learning.from_keras_model", "learning.models"),
        ("learning.metrics", "Keras metrics"),
        ("learning.algorithms.build_fed_recon", "federated_computation"),
        ("learning.models.load", "checkpoints"),
        ("learning.optimizers.build_adafactor", "keras.optimizers.Adafactor"),
        ("learning.templates.FinalizerProcess", "MeasuredProcess"),
        ("simulation.run_training_process", "process.next"),
        ("simulation.datasets.emnist", "from_sqlite"),
    ],
)
def test_a_name_of_tff_that_is_missing_says_what_to_use(name, advice):
    module = name.rpartition(".")[0]
    with pytest.raises(AttributeError, match=f"'fedplug.{module}'.*TensorFlow Federated.*{advice}"):
        operator.attrgetter(name)(fp)


def test_any_other_name_is_just_missing():
    with pytest.raises(AttributeError, match=r"has no attribute 'build'\.$"):
        _ = fp.learning.optimizers.build
