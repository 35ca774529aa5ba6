"""Defines the intrinsics that are native code over a strategy's five methods."""

import inspect
from collections.abc import Callable
from typing import Any

from fedplug.extend import Effect, IntrinsicFunction
from fedplug_intrinsics.registration import pack


def primitive(
    uri: str, signature: str | Callable[[Any], Any], **flags: bool
) -> Callable[[Callable[..., Any]], IntrinsicFunction]:
    """Declares a pure intrinsic, and makes the decorated function its implementation."""

    def define(function: Callable[..., Any]) -> IntrinsicFunction:
        pack.implementation(uri, None, exact=True, **flags)(function)
        return pack.declare(uri, signature, effect=Effect.NONE, doc=inspect.getdoc(function) or "")

    return define
