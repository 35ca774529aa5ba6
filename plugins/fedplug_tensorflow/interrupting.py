"""Lets Ctrl-C cancel a running graph."""

import re
from collections.abc import Callable
from typing import Any

from tensorflow.python.eager.cancellation import CancellationManager  # It has no public name.

from fedplug.extend import Interruptible
from fedplug_tensorflow.graph_edits import bodies

# The ops that repeat, or that wait for something else.
_LOOPS = re.compile(
    r"(Stateless)?While|For|LoopCond|MutexLock|\w*(Dataset|Iterator|Queue|PyFunc)\w*"
)


def has_loop(graph: Any, outermost: bool = True) -> bool:
    """Tells whether an op could run for ever, in a graph's functions or its `outermost` body."""
    searched = list(bodies(graph.as_graph_def()))[0 if outermost else 1 :]
    return any(_LOOPS.fullmatch(node.op) for body in searched for node in body)


def cancellable(function: Any) -> Callable[..., Any]:
    """Returns a concrete function as one that Ctrl-C stops."""
    waiting = Interruptible(lambda: has_loop(function.graph))

    def call(*tensors: Any) -> Any:
        manager = CancellationManager()
        run = manager.get_cancelable_function(lambda: function(*tensors))
        return waiting.run(run, manager.start_cancel)

    return call
