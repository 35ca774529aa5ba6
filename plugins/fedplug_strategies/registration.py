"""The pack that this plugin's modules fill."""

from fedplug.extend import Pack

pack = Pack("fedplug.strategies", api=1, prefix="")
