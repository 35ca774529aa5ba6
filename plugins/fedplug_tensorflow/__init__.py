"""The TensorFlow backend. Loading this plugin does not import TensorFlow."""

from fedplug import ir
from fedplug.extend import Pack

pack = Pack("fedplug.tensorflow", api=1, prefix="")
pack.backend("tensorflow", "fedplug_tensorflow.backend:TensorFlowBackend")
pack.export("tensorflow", "fedplug_tensorflow.api")


@pack.compiler_pass(
    "compile-to-tensorflow",
    phase="optimize",
    after=["fuse-federated-maps", "merge-aggregations", "remove-lambdas-and-blocks"],
)
def compile_to_tensorflow(node: ir.Node) -> ir.Node:
    """Turns local code into one TensorFlow payload of the same type."""
    from fedplug_tensorflow import compiling  # It imports TensorFlow.

    return compiling.compile_to_tensorflow(node)
