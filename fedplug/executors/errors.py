"""The error for a payload that fails."""

from fedplug import ir


class PayloadError(RuntimeError):
    """A backend failed to run a payload. The backend's own error is the cause."""

    def __init__(self, name: str, detail: str, client: int | None = None) -> None:
        super().__init__(name, detail, client)

    @classmethod
    def of(cls, payload: ir.Compiled, error: Exception) -> "PayloadError":
        """Describes a backend's error. A lazy result, which fails after its call, raises this."""
        name = payload.name or f"{payload} of type {payload.type_signature}"
        # Indented lines are a backend's own stack trace, which the cause still has.
        text = [*str(error).splitlines(), *getattr(error, "__notes__", ())]
        lines = [line for line in text if line[:1].strip()]
        return cls(name, f"{type(error).__name__}: {' '.join(lines)}")

    def __str__(self) -> str:
        name, detail, client = self.args
        place = "" if client is None else f" at client {client}"
        return f"The computation {name} failed{place}: {detail}"
