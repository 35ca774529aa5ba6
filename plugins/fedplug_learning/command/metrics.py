"""What is measured in a round."""

from typing import NamedTuple


class Metrics(NamedTuple):
    """One row of metrics.csv. It holds only numbers, so no spreadsheet can take it for code."""

    round: int
    examples: int | None
    train_loss: float | None
    test_loss: float
    test_accuracy: float
    train_seconds: float | None
    test_seconds: float
    clients: int | None
    non_finite_clients: int | None

    def without_cohort(self) -> "Metrics":
        """Leaves out what tells of the cohort, whose secrecy a private run's epsilon rests on."""
        return self._replace(
            examples=None,
            train_loss=None,
            train_seconds=None,
            clients=None,
            non_finite_clients=None,
        )
