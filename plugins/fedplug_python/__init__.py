"""The Python backend: any callable, run once for each client."""

from fedplug.extend import Pack

pack = Pack("fedplug.python", api=1, prefix="")
pack.backend("python", "fedplug_python.backend:PythonBackend")
pack.export("python", "fedplug_python.api")
