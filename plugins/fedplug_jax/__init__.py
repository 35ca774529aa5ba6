"""The JAX backend. Loading this pack does not import JAX."""

from fedplug.extend import Pack

pack = Pack("fedplug.jax", api=1, prefix="")
