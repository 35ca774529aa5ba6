"""Starts TensorFlow and Keras without their log lines, and whatever the user's Keras settings."""

import contextlib
import logging
import os
import tempfile
from collections.abc import Iterator

from fedplug.extend.quiet import quiet_start


def start_frameworks() -> None:
    """Imports Keras on TensorFlow. Errors are exceptions, so only fatal log lines are kept."""
    with _default_keras_settings(), quiet_start():
        import keras
        import matplotlib  # noqa: F401  It must load before MPLBACKEND is back.
        import tensorflow as tf

        tf.constant(0)  # The first op looks for GPUs, and CUDA reports on that.
    tf.get_logger().setLevel(logging.ERROR)
    if (backend := keras.config.backend()) != "tensorflow":
        raise ValueError(
            f"This process has already imported Keras on {backend}, and training needs it on "
            "TensorFlow. Run the command in a process of its own."
        )


@contextlib.contextmanager
def _default_keras_settings() -> Iterator[None]:
    """Keras reads keras.json and its variables on import, and fails on those it cannot honour."""
    # Keras imports Matplotlib, which fails on a notebook's backend if that is not installed.
    names = [name for name in os.environ if name.startswith("KERAS_") or name == "MPLBACKEND"]
    saved = {name: os.environ.pop(name) for name in names}
    try:
        with tempfile.TemporaryDirectory() as empty:
            os.environ["KERAS_HOME"] = empty
            yield
    finally:
        os.environ.pop("KERAS_HOME", None)
        os.environ.update(saved)
