"""Starts TensorFlow and Keras without their log lines, and whatever the user's Keras settings."""

import contextlib
import logging
import os
import sys
import tempfile
from collections.abc import Iterator

_STDERR = 2


def start_frameworks() -> None:
    """Imports Keras on TensorFlow. Errors are exceptions, so only fatal log lines are kept."""
    # Parts of TensorFlow load late, and each reads this for itself.
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    with _default_keras_settings(), _stderr_shown_only_on_failure():
        import keras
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
    saved = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("KERAS_")}
    try:
        with tempfile.TemporaryDirectory() as empty:
            os.environ["KERAS_HOME"] = empty
            yield
    finally:
        os.environ.pop("KERAS_HOME", None)
        os.environ.update(saved)


@contextlib.contextmanager
def _stderr_shown_only_on_failure() -> Iterator[None]:
    """Native code writes straight to the descriptor, and some does so before it reads any level."""
    if sys.stderr is None:
        yield
        return
    sys.stderr.flush()
    with tempfile.TemporaryFile() as held, os.fdopen(os.dup(_STDERR), "wb") as original:
        os.dup2(held.fileno(), _STDERR)
        try:
            yield
        except Exception:
            held.seek(0)
            original.write(held.read())
            raise
        finally:
            sys.stderr.flush()
            os.dup2(original.fileno(), _STDERR)
