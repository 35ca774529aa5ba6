"""What can be told of a run's model without Keras."""

import itertools
import zipfile

from fedplug_learning.command.options import Options
from fedplug_learning.data.examples import Population
from fedplug_learning.files import explained
from fedplug_learning.memory import check_fits_in_memory

# A round holds float32 weights, gradients and changes, and float64 totals, all at once.
_BYTES_PER_WEIGHT = 40


def check_model(options: Options, population: Population) -> None:
    """Raises if the model's file is not in Keras 3's format, or a new model would be too large."""
    if path := options.model:
        with explained(f"Cannot read --model {path}"), path.open("rb") as file:
            # Keras's safe mode does not cover its older formats, and it goes by the suffix.
            if path.suffix != ".keras" or not zipfile.is_zipfile(file):
                raise ValueError(
                    f"--model {path} is not a whole .keras file. Write one with "
                    "model.save('NAME.keras'). Pickles, .h5 files and SavedModels are never "
                    "loaded, since they can run code."
                )
        return
    sizes = (population.width, *options.hidden, population.classes)
    weights = sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(sizes))
    check_fits_in_memory(
        weights * _BYTES_PER_WEIGHT, f"Training {weights:,} weights", "Make --hidden smaller."
    )
