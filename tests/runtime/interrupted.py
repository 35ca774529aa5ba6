"""Interrupts an endless call of each kind that is named, and then calls again.

It prints each name once that has passed. Then it is interrupted once more, and does not catch it.
"""

import asyncio
import contextlib
import faulthandler
import os
import signal
import sys
import threading
import time

import jax
import numpy as np
import tensorflow as tf

import fedplug as fp


def at_clients(payload, notation="int32"):
    spec = fp.FederatedType(fp.parse_type(notation), fp.CLIENTS)
    return fp.federated_computation(lambda x: fp.federated_sum(fp.federated_map(payload, x)), spec)


# Each of these gives the number of its clients at once for 0, and never ends for 1.
tensorflow_loop = at_clients(
    fp.tensorflow.computation(
        lambda x: tf.while_loop(lambda y: y > 0, lambda y: [y * y], [x])[0] + tf.Variable(1)
    )
)
jax_loop = at_clients(
    fp.jax.computation(lambda x: jax.lax.while_loop(lambda y: y > 0, lambda y: y * y, x) + 1)
)
sleep = at_clients(
    fp.python.computation(lambda x: time.sleep(1e6 * int(x)) or 1, np.int32, result_type=np.int32)
)
reduce = at_clients(fp.tensorflow.computation(lambda data: data.reduce(1, tf.add)), "int32*")
fold = at_clients(fp.federated_computation(lambda data: fp.sequence_sum(data) + 1), "int32*")


def data(x):
    return tf.data.Dataset.from_tensors(0).repeat(-1 if x else 1)


CALLS = {
    "tensorflow": lambda x: tensorflow_loop([x, x]) / 2,
    "jax": lambda x: jax_loop([x]),
    "fused-jax": lambda x: jax_loop([x] + [0] * 299) / 300,
    "python": lambda x: sleep([x]),
    "reduce": lambda x: reduce([data(x)]),
    "fold": lambda x: fold([data(x), data(x)]) / 2,
}


def interrupt_soon():
    faulthandler.dump_traceback_later(60, exit=True)
    threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()


def is_idle():
    used = time.process_time()
    time.sleep(0.05)
    return time.process_time() - used < 0.002


async def in_a_notebook(call):
    call(1)


signal.signal(signal.SIGINT, signal.default_int_handler)
for case in sys.argv[1:]:
    strategy, kind, *in_a_loop = case.split("/")
    with fp.deployment(strategy=strategy):
        call = CALLS[kind]
        assert call(0) == 1
        with contextlib.suppress(KeyboardInterrupt):
            interrupt_soon()
            sys.exit(f"It gave {asyncio.run(in_a_notebook(call)) if in_a_loop else call(1)}.")
        assert call(0) == 1
    while "jax" not in kind and not is_idle():  # Nothing can stop XLA.
        pass
    print(case, flush=True)
assert CALLS["jax"](0) == 1
interrupt_soon()
CALLS["jax"](1)
