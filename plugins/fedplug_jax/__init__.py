"""The JAX backend. Loading this plugin does not import JAX."""

from fedplug.extend import Pack
from fedplug_jax.optional import load

pack = Pack("fedplug.jax", api=1, prefix="")
pack.backend("jax", lambda: load("fedplug_jax.backend:JaxBackend")())
pack.backend("xla", lambda: load("fedplug_jax.hlo:HloBackend")())
pack.export("jax", "fedplug_jax.api")
