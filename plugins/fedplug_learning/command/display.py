"""What a run prints: a heading, its progress, and a summary."""

import contextlib
import statistics
from collections.abc import Callable, Iterator

from rich import progress
from rich.console import Console

from fedplug_learning.command.choices import ALGORITHMS
from fedplug_learning.command.metrics import Metrics
from fedplug_learning.command.options import Options
from fedplug_learning.command.privacy import Guarantee
from fedplug_learning.command.run_folder import RunFolder
from fedplug_learning.data.examples import Population

_PLAIN_PROGRESS_LINES = 10
# Leaves room for the scores on a terminal of 80 columns.
_BAR_WIDTH = 16


class Display:
    """Draws a bar on a terminal, and prints a few plain lines to a pipe or a file."""

    def __init__(self, options: Options) -> None:
        self._options = options
        # Paths are printed as they are, whatever brackets or colons they have.
        self._console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)

    def heading(self, population: Population, strategy: str) -> None:
        """Says what is about to be trained."""
        options, examples = self._options, sum(len(labels) for _, labels in population.shares)
        sizes = (population.width, *options.hidden, population.classes)
        model = options.model or f"dense, {'-'.join(map(str, sizes))}"
        aggregator = "" if options.aggregator == "mean" else f", aggregator {options.aggregator}"
        self._console.print(
            f"Data     {population.name}: {examples:,} examples on {options.clients:,} clients, "
            f"{len(population.test[1]):,} to test\n"
            f"Model    {model}\n"
            f"{ALGORITHMS[options.algorithm].title:8} cohort {options.cohort}, "
            f"batch {options.batch}, rate {options.rate:g}, "
            f"{'no seed' if options.seed is None else f'seed {options.seed}'}, "
            f"strategy {strategy}{aggregator}"
        )

    def resuming(self, done: int) -> None:
        """Says where a resumed run goes on from."""
        self._console.print(f"Resume   after round {done}")

    def privacy(self, guarantee: Guarantee) -> None:
        """Says what the rounds spend."""
        self._console.print(
            f"Privacy  epsilon {guarantee.epsilon:.4g} at delta {guarantee.delta:g} "
            f"after round {guarantee.rounds}, with Poisson sampling"
            + (", but none against whoever knows the seed" if guarantee.seeded else "")
        )

    @contextlib.contextmanager
    def progress(self, done: int) -> Iterator[Callable[[Metrics], None]]:
        """Yields the function to call after each round."""
        if not self._console.is_interactive:
            yield self._print_round
            return
        with progress.Progress(
            progress.TextColumn("Round   "),
            progress.MofNCompleteColumn(),
            progress.BarColumn(bar_width=_BAR_WIDTH),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            progress.TextColumn("{task.description}"),
            console=self._console,
            refresh_per_second=4,
        ) as bar:
            task = bar.add_task("starting", total=self._options.rounds, completed=done)
            yield lambda metrics: bar.update(task, advance=1, description=_scores(metrics))

    def _print_round(self, metrics: Metrics) -> None:
        rounds = self._options.rounds
        stride = -(-rounds // _PLAIN_PROGRESS_LINES)
        if metrics.round in (1, rounds) or metrics.round % stride == 0:
            self._console.print(f"Round    {metrics.round}/{rounds}: {_scores(metrics)}")

    def summary(self, folder: RunFolder) -> None:
        """Says how far the run got, and where its files are."""
        history, last = folder.history, folder.history[-1]
        if left_out := sum(metrics.non_finite_clients or 0 for metrics in history):
            self._console.print(f"Warning  {left_out:,} updates were not finite, and were left out")
        self._console.print(
            f"Result   test accuracy {last.test_accuracy:.2%} after round {last.round}"
        )
        training = [row.train_seconds for row in history if row.train_seconds is not None]
        if training:
            testing = [row.test_seconds for row in history]
            self._console.print(
                f"Time     {sum(training) + sum(testing):.1f} s; a median round trains in "
                f"{statistics.median(training):.3f} s "
                f"and tests in {statistics.median(testing):.3f} s"
            )
        self._console.print(
            f"Wrote    {folder.metrics_path}, {folder.model_path} and {folder.plot_path}"
        )


def _scores(metrics: Metrics) -> str:
    return f"test accuracy {metrics.test_accuracy:.2%}, loss {metrics.test_loss:.4g}"
