"""Draws a run's learning curve."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path

from fedplug_learning.command.metrics import Metrics

_LONGEST_TITLE = 80
_MOST_MARKED_ROUNDS = 30


def plot_learning_curve(history: Sequence[Metrics], title: str, path: Path) -> None:
    """Writes a PNG of the accuracy and the losses by round."""
    # It logs that it builds its font cache, and warns of each letter that its font lacks.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    from matplotlib import figure, style, ticker

    rounds = [row.round for row in history]
    marker = "." if len(rounds) <= _MOST_MARKED_ROUNDS else None
    # A user's settings could send the title through TeX.
    with style.context("default"), warnings.catch_warnings(action="ignore"):
        drawing = figure.Figure(figsize=(9, 3.6), layout="constrained")
        drawing.suptitle(_printable(title), parse_math=False)
        accuracy, loss = drawing.subplots(1, 2)
        accuracy.plot(rounds, [row.test_accuracy for row in history], marker=marker)
        accuracy.yaxis.set_major_formatter(ticker.PercentFormatter(1))
        loss.plot(rounds, [row.test_loss for row in history], marker=marker, label="test")
        if any(row.examples for row in history):
            training = [(row.train_loss or 0) if row.examples else float("nan") for row in history]
            loss.plot(rounds, training, marker=marker, label="training")
        loss.legend(loc="upper right")
        for axes, label in ((accuracy, "Test accuracy"), (loss, "Loss")):
            axes.set(xlabel="Round", ylabel=label)
            axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
            axes.grid(alpha=0.3)
        drawing.savefig(path, format="png", dpi=120)


def _printable(title: str) -> str:
    text = "".join(letter if letter.isprintable() else "?" for letter in title)
    return text if len(text) <= _LONGEST_TITLE else f"...{text[-_LONGEST_TITLE:]}"
