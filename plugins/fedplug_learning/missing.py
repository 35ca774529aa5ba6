"""What to use in place of the names of TensorFlow Federated's libraries that these lack."""

from collections.abc import Callable
from typing import NoReturn

from fedplug.types.spellings import no_attribute

_OWN_ALGORITHM = "an algorithm written with `fedplug.federated_computation`"
_OWN_FACTORY = "a subclass of `fedplug.aggregators.UnweightedAggregationFactory`"

# For each module: what to use, and the names that it stands in for.
_INSTEAD = {
    "aggregators": {
        _OWN_FACTORY: """
            DiscreteFourierTransformFactory EncodedSumFactory HadamardTransformFactory
            UnweightedReservoirSamplingFactory add_measurements concat_factory
            """,
        "`SecureSumFactory`": "secure_quantized_sum",
        "`fedplug.federated_collect`": "federated_sample",
        "`fedplug.federated_secure_modular_sum`": "SecureModularSumFactory",
    },
    "learning": {
        _OWN_FACTORY: """
            add_debug_measurements add_debug_measurements_with_mixed_dtype compression_aggregator
            ddp_secure_aggregator
            """,
        "a loop over `process.next`, with `learning.checkpoints`": "programs",
        "Keras metrics, which are summed over clients and then finalized": "metrics",
        "nothing: the strategy chooses how to loop": "LoopImplementation",
        "`learning.algorithms.build_weighted_fed_avg`": "build_federated_averaging_process",
        "`learning.algorithms.build_fed_eval`": "build_federated_evaluation",
        "`learning.dp_aggregator` and the other presets": "model_update_aggregator",
        "the same name in `learning.models`": "ModelWeights from_keras_model",
    },
    "learning.algorithms": {
        _OWN_ALGORITHM: """
            build_fed_kmeans build_fed_recon build_fed_recon_eval
            build_mime_lite_with_optimizer_schedule build_personalization_eval_computation
            build_unweighted_mime_lite build_weighted_mime_lite
            """,
        "`set_hparams` between rounds": "build_weighted_fed_avg_with_optimizer_schedule",
    },
    "learning.models": {
        _OWN_ALGORITHM: "ReconstructionDatasetSplitFn ReconstructionModel",
        "the model's `weights_type`": "weights_type_from_model",
        "the `FunctionalModel` itself": "model_from_functional",
        "`ModelWeights.assign_weights_to` and a Keras file, or `learning.checkpoints`": """
            load load_functional_model save save_functional_model
            """,
    },
    "learning.optimizers": {
        "`keras.optimizers.Adafactor`": "build_adafactor",
        "a Keras optimizer with a schedule, or `set_hparams`": "schedule_learning_rate",
        "the string 'learning_rate'": "LEARNING_RATE_KEY",
        "`tf.nest.assert_same_structure`": "check_weights_gradients_match",
        "`tf.convert_to_tensor`": "handle_indexed_slices_gradients",
    },
    "learning.templates": {
        _OWN_ALGORITHM: """
            ClientResult build_apply_optimizer_finalizer build_functional_model_delta_client_work
            build_model_delta_client_work compose_learning_process reject_non_finite_update
            """,
        "`fedplug.templates.MeasuredProcess`": """
            ClientWorkProcess DistributionProcess FinalizerProcess build_broadcast_process
            """,
    },
    "simulation": {
        "a loop over `process.next`": "run_training_process",
        "a Keras model of your own": "baselines models",
        "`ClientData.reference`, which loads data where the client runs": """
            compose_dataset_computation_with_computation
            compose_dataset_computation_with_iterative_process
            compose_dataset_computation_with_learning_process
            """,
    },
    "simulation.datasets": {
        "`ClientData.from_sqlite` or `ClientData.from_arrays`, on data that you download": """
            celeba cifar100 emnist flair gldv2 inaturalist shakespeare stackoverflow
            """,
        "`ClientData.from_clients_and_tf_fn`": "FilePerUserClientData TransformingClientData",
        "`split_evenly`": "build_synthethic_iid_datasets",
        "`tf.data`": "build_dataset_mixture build_single_label_dataset",
    },
}


def explaining(module: str) -> Callable[[str], NoReturn]:
    """Returns the `__getattr__` of the module that users know as `fedplug.<module>`."""

    def refuse(name: str) -> NoReturn:
        hints = [
            f"fedplug lacks TensorFlow Federated's `{name}`. Use {instead}."
            for instead, names in _INSTEAD[module].items()
            if name in names.split()
        ]
        raise no_attribute(f"fedplug.{module}", name, "".join(hints))

    return refuse
