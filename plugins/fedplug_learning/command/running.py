"""A run from start to end, with all that can be refused ahead of TensorFlow's slow import."""

import functools

from fedplug.extend import registry
from fedplug_learning.command.display import Display
from fedplug_learning.command.frameworks import start_frameworks
from fedplug_learning.command.interruption import Interruption
from fedplug_learning.command.options import Options
from fedplug_learning.command.population import check_model_fits, load_population
from fedplug_learning.command.run_folder import RunFolder


def run(options: Options, folder: RunFolder, interruption: Interruption) -> None:
    """Trains, and however that ends saves the model of the last round in metrics.csv."""
    population = load_population(options)
    check_model_fits(options, population)
    display = Display(options)
    display.heading(population, registry().strategy)
    try:
        with display.progress() as show:
            # An exception in the middle of a native module's import can abort the process.
            with interruption.deferred():
                start_frameworks()
            from fedplug_learning.command.training import Training

            training = Training(options, population)
            for weights, metrics in training.rounds():
                with interruption.deferred():
                    folder.record(metrics)
                    save_recorded = functools.partial(training.save, weights)
                show(metrics)
    finally:
        if folder.history:
            with interruption.deferred():
                folder.save_model(save_recorded)
                display.summary(folder)
