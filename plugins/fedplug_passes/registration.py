"""The pack that this plugin's modules fill."""

from fedplug.extend import Pack

pack = Pack("fedplug.passes", api=1, prefix="")
