"""Chooses the batch sizes that machine code is made for, so that later cohorts fit it too."""

from collections.abc import Iterator

import numpy as np

from fedplug.extend import CannotStageError
from fedplug.values import Array
from fedplug_strategies.compiled.packing import Column, Sequences

# Without padding each size is a branch of its own, so there can be only a few. A backend that needs
# static shapes would compile for each size anyway.
LARGEST_RAGGED_BATCH = {False: 16, True: 64}
_MOST_SETTLED_SIZES = 3
# Up to this size, a batch costs little more than the smallest.
_FREELY_PADDED = 32


def _batched(column: Column) -> Iterator[tuple[Sequences, Array]]:
    for part in column.parts():
        if isinstance(part, Sequences) and (batches := part.batch_sizes()) is not None:
            if not batches.size or not batches.all():
                raise CannotStageError("a batch is empty, or there are none")
            yield part, batches


def pad(column: Column) -> None:
    """Has each sequence's batches share the code of the largest."""
    for sequence, batches in _batched(column):
        largest = int(batches.max())
        if batches.min() == largest:
            sequence.specialize((largest,), batches)
            continue
        # If no client has a second batch, the size of a full one is not known yet.
        if np.diff(sequence.offsets).max() == 1:
            largest = max(16, 1 << (largest - 1).bit_length())
        if largest > _FREELY_PADDED and batches.mean() < largest / 2:
            raise CannotStageError("most of its batches are far smaller than the largest")
        sequence.specialize(tuple(range(1, largest + 1)), batches)


def branch(column: Column, clients: int, needs_static: bool) -> int:
    """Gives each batch size its own code. Returns how many there are."""
    branches = 0
    for sequence, batches in _batched(column):
        distinct, counts = np.unique(batches, return_counts=True)
        sizes = tuple(distinct.tolist())
        # Short batches that many clients have in common come from an even split, and will recur.
        settled = len(sizes) == 1 or (
            len(sizes) <= _MOST_SETTLED_SIZES and counts[:-1].min() >= max(3, clients / 3)
        )
        if not settled:
            if sizes[-1] > LARGEST_RAGGED_BATCH[needs_static]:
                raise CannotStageError("its batches have too many sizes")
            sizes = tuple(range(1, sizes[-1] + 1))
        sequence.specialize(sizes, batches)
        branches += len(sizes)
    return branches
