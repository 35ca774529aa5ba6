"""What is measured in a round."""

from typing import NamedTuple


class Metrics(NamedTuple):
    """One row of metrics.csv. It holds only numbers, so no spreadsheet can take it for code."""

    round: int
    examples: int
    train_loss: float
    test_loss: float
    test_accuracy: float
    train_seconds: float
    test_seconds: float
    clients: int
    non_finite_clients: int
