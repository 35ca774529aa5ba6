"""A Griffe extension that shows a native intrinsic as it is called, and not as it is written."""

import griffe


class NativeIntrinsics(griffe.Extension):
    def on_function_instance(self, *, func, **_):
        if any(decorator.callable_path.endswith(".primitive") for decorator in func.decorators):
            del func.parameters["context"]
            func.labels.discard("async")
            func.returns = "Value"
