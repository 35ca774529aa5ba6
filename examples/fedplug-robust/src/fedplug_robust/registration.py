"""The pack that the other modules fill."""

from fedplug.extend import Pack

pack = Pack("robust", api=1)
