"""A Griffe extension that shows how a thing is called, where its source says otherwise."""

import inspect
import sys

import attrs
import griffe


class Signatures(griffe.Extension):
    def on_function_instance(self, *, func, **_):
        """A native intrinsic is written as its implementation, which also takes a context."""
        if any(decorator.callable_path.endswith(".primitive") for decorator in func.decorators):
            del func.parameters["context"]
            func.labels.discard("async")
            func.returns = "Value"

    def on_class_members(self, *, cls, **_):
        """attrs writes constructors at run time. api_pages.py has imported the public classes."""
        real = getattr(sys.modules.get(cls.module.path), cls.name, None)
        if real is None or not attrs.has(real):
            return
        for attribute in cls.attributes.values():
            if attribute.name in attrs.fields_dict(real):
                attribute.value = None
        if "__init__" not in cls.members:
            given = inspect.signature(real.__init__).parameters.values()
            parameters = griffe.Parameters(*map(_parameter, given))
            cls.set_member("__init__", griffe.Function("__init__", parameters=parameters))


def _parameter(given):
    default = "..." if given.default is attrs.NOTHING else repr(given.default)
    return griffe.Parameter(
        given.name,
        kind=griffe.ParameterKind[given.kind.name.lower()],
        default=None if given.default is given.empty else default,
    )
