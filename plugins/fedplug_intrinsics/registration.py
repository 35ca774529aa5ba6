"""The pack that this plugin's modules fill."""

from fedplug.extend import Pack

pack = Pack("fedplug.intrinsics", api=1, prefix="")
