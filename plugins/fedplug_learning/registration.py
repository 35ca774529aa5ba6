"""The pack that the other modules add to."""

from fedplug.extend import Pack

pack = Pack("fedplug.learning", api=1, prefix="")
