"""The one source of the noise that differential privacy rests on."""

from typing import Any

import tensorflow as tf

import fedplug as fp


def noised(value: Any, stddev: Any) -> Any:
    """Adds independent Gaussian noise to each number of a float64 struct.

    The op is stateful and has no seed, so fedplug keys it: with fresh entropy, unless the
    deployment has a seed. No key is kept in a process's state, where a checkpoint would publish it.
    """
    return fp.structure.map_structure(
        lambda x: x + stddev * tf.random.normal(x.shape, dtype=tf.float64), value
    )
