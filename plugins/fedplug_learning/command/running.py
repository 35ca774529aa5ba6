"""A run from start to end, with all that can be refused ahead of TensorFlow's slow import."""

from typing import TYPE_CHECKING, Any

from fedplug.extend import registry
from fedplug_learning.command.display import Display
from fedplug_learning.command.frameworks import start_frameworks
from fedplug_learning.command.interruption import Interruption
from fedplug_learning.command.model_checks import check_model
from fedplug_learning.command.options import Options
from fedplug_learning.command.plot import plot_learning_curve
from fedplug_learning.command.population import load_population, settled
from fedplug_learning.command.privacy import guarantee
from fedplug_learning.command.resuming import Journal
from fedplug_learning.command.run_folder import RunFolder, write_json
from fedplug_learning.files import written_whole

if TYPE_CHECKING:
    from fedplug_learning.command.training import Training


def run(options: Options, folder: RunFolder, interruption: Interruption) -> None:
    """Trains, and however that ends saves the model of the last round in metrics.csv."""
    population, strategy = load_population(options), registry().strategy
    options = settled(options, population)
    check_model(options, population)
    journal, planned = (
        Journal(options, population, strategy, folder),
        guarantee(options, options.rounds),
    )
    display, done = Display(options), len(journal.earlier)
    display.heading(population, strategy)
    if planned:
        display.privacy(planned)
    if done:
        display.resuming(done)
    try:
        with display.progress(done) as show:
            # An exception in the middle of a native module's import can abort the process.
            with interruption.deferred():
                start_frameworks()
            from fedplug_learning.command.training import Training

            training = Training(options, population)
            initial = training.initial_state()
            with interruption.deferred():
                state = journal.restore(initial)
            for number in range(done + 1, options.rounds + 1):
                following, metrics = training.run_round(state, number)
                with interruption.deferred():
                    journal.record(metrics)
                    state = following
                    journal.checkpoint(state, only_if_due=True)
                show(metrics)
    finally:
        if folder.history:
            with interruption.deferred():
                journal.checkpoint(state)
                _write_results(training, state, folder, population.name)
                if spent := guarantee(options, len(folder.history)):
                    write_json(folder.privacy_path, spent._asdict())
                    display.privacy(spent)
                display.summary(folder)


def _write_results(training: "Training", state: Any, folder: RunFolder, title: str) -> None:
    with written_whole(folder.model_path) as partial:
        training.save(state, partial)
    with written_whole(folder.plot_path) as partial:
        plot_learning_curve(folder.history, title, partial)
