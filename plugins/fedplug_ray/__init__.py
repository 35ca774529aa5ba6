"""The `ray` strategy. Loading this plugin does not import Ray.

`strategy` composes one `shard` for each of the `workers`. A shard turns each call into `steps`,
which a worker has its `actor` run, and can have another run again. `cluster` finds or starts Ray.
"""

from fedplug.extend import Pack

pack = Pack("fedplug.ray", api=1, prefix="")
pack.strategy("ray", "fedplug_ray.strategy:on_ray", extends="composing", dry_run=True)
