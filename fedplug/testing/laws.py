"""How a broken law is reported."""

import contextlib
from collections.abc import Iterator
from typing import NoReturn

import attrs


@attrs.frozen
class Law:
    """One thing that must be true of a plugin's intrinsic, pass or strategy, the `subject`."""

    subject: str
    text: str

    def broken(self, evidence: str, cause: BaseException | None = None) -> NoReturn:
        """Fails the check."""
        raise AssertionError(f"{self.subject} breaks the law: {self.text}. {evidence}") from cause

    def require(self, holds: object, evidence: str) -> None:
        """Fails the check unless the law `holds`."""
        if not holds:
            self.broken(evidence)

    @contextlib.contextmanager
    def on_error(self, setting: str) -> Iterator[None]:
        """Fails the check if the block raises."""
        try:
            yield
        except Exception as error:
            self.broken(f"{setting} it raised {describe(error)}", error)


def describe(error: BaseException) -> str:
    """Returns an error as part of a sentence."""
    return f"{type(error).__name__}: {error}"
