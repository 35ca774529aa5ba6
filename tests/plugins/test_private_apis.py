"""Each use of a library's private API that would otherwise fail in silence, or obscurely."""

import platform

import jax
import keras
import pytest
import tensorflow as tf
from jax._src.export._export import _CUSTOM_CALL_TARGETS_GUARANTEED_STABLE
from ray._private import ray_constants

from fedplug_jax import precision, safety
from fedplug_tensorflow.rewrites import onednn


@pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="built without oneDNN"
)
def test_tensorflow_still_has_its_onednn_kernels():
    assert onednn._available(), "Convolutions would fall back on kernels that take twice as long."


def test_a_session_still_makes_callables():
    assert hasattr(tf.compat.v1.Session, "_make_callable_from_options")


def test_jax_still_names_its_setting_when_it_refuses_64_bits():
    with pytest.raises(precision.TooNarrowError), precision.mode(wide=False):
        jax.numpy.zeros((), "int64")


def test_only_the_stable_custom_calls_that_carry_code_need_trust():
    stable = _CUSTOM_CALL_TARGETS_GUARANTEED_STABLE
    refused = {target for target in stable if not safety._PLAIN_TARGETS.fullmatch(target)}
    assert refused == {"mosaic_gpu_v2", "tf.call_tf_function", "tpu_custom_call"}


def test_keras_still_keeps_a_schedule_where_we_look():
    schedule = keras.optimizers.schedules.CosineDecay(1.0, 2)
    optimizer = keras.optimizers.SGD(schedule)
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    assert optimizer._learning_rate is schedule
    assert any(v for k, v in vars(optimizer).items() if k.startswith("_exclude_from_weight_decay"))


def test_ray_still_has_the_switch_that_keeps_it_on_loopback():
    assert ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR == "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
    assert isinstance(ray_constants.ENABLE_RAY_CLUSTER, bool)
