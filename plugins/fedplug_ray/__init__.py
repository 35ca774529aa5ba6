"""The `ray` strategy. Loading this plugin does not import Ray."""

from fedplug.extend import Pack

pack = Pack("fedplug.ray", api=1, prefix="")
pack.strategy(
    "ray",
    "fedplug_ray.strategy:on_ray",
    passes=["lower-intrinsics", "remove-lambdas-and-blocks", "fuse-client-stages"],
)
