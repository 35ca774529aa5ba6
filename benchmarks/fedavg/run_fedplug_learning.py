"""Times the FedAvg of `fedplug.learning`: the port of run_tff.py.

Run it with the Python that has fedplug. After the workload, the word `tfdata` hands the
clients' batches over as datasets in place of lists.
"""

import sys

import keras
import keras_model
import tensorflow as tf
import workloads

import fedplug as fp

work = workloads.named(sys.argv[1])
datasets = work.batches(tf_data="tfdata" in sys.argv[2:])

model = fp.learning.models.from_keras_model(
    keras_model.build(work.model),
    loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    input_spec=tuple(tf.TensorSpec((None, *a.shape[1:]), a.dtype) for a in work.clients[0]),
)
process = fp.learning.algorithms.build_weighted_fed_avg(
    model, client_optimizer_fn=fp.learning.optimizers.build_sgdm(work.rate)
)
state = process.set_model_weights(
    process.initialize(), fp.learning.models.ModelWeights(work.weights(), [])
)


def run_round(cohort: list[int]) -> None:
    global state
    state = process.next(state, [datasets[i] for i in cohort]).state


workloads.measure(work, run_round, lambda: process.get_model_weights(state).trainable)
