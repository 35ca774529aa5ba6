"""Pickles values for another process, with gaps for what that process gets in another way."""

import functools
import io
import itertools
import pickle
from collections.abc import Callable, Hashable, Iterable, Sized
from typing import Any

from ray import cloudpickle

from fedplug.values import Stream

_ENDLESS = -1  # The cardinality of a `tf.data` dataset that repeats for ever.
_MOST_ELEMENTS = 100_000
_SMALLEST_BUFFER = 1 << 12


def dumps(
    value: Any,
    name_of: Callable[[Any], Hashable | None] = lambda _: None,
    buffers: list[pickle.PickleBuffer] | None = None,
) -> bytes:
    """Pickles `value`, leaving a gap for each part of it that `name_of` has a name for.

    Given a list of `buffers`, it adds the memory of large arrays to that, and does not copy it.
    """

    def in_band(buffer: pickle.PickleBuffer) -> bool:
        if buffers is None or buffer.raw().nbytes < _SMALLEST_BUFFER:
            return True
        buffers.append(buffer)
        return False

    # The gaps are not pickle's persistent ids, which cost a Python call for each number and tuple.
    class Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
        def reducer_override(self, part: Any) -> Any:
            if (name := name_of(part)) is not None:
                return _gap, (name,)
            # A dataset cannot be pickled, so its elements go in its place.
            if _is_lazy_sequence(part.__class__) and not _can_pickle(part):
                return list, (_elements(part),)
            return super().reducer_override(part)

    with io.BytesIO() as file:
        Pickler(file, protocol=5, buffer_callback=in_band).dump(value)
        return file.getvalue()


def loads(data: bytes, named: Callable[[Any], Any], buffers: Iterable[Any]) -> Any:
    """Unpickles a value, and fills each gap with `named(its name)`."""

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            found = super().find_class(module, name)
            return named if found is _gap else found

    return Unpickler(io.BytesIO(data), buffers=buffers).load()


def _gap(name: Hashable) -> Any:
    raise pickle.UnpicklingError(f"Nothing was given for {name}.")


@functools.lru_cache(maxsize=256)
def _is_lazy_sequence(kind: type) -> bool:
    """Only fedplug's own: a user's object must arrive as itself, or not at all."""
    ours = str(kind.__module__).startswith("fedplug")
    return ours and issubclass(kind, Iterable) and not issubclass(kind, Sized)


def _can_pickle(value: Any) -> bool:
    try:
        cloudpickle.dumps(value)
    except Exception:
        return False
    return True


def _elements(sequence: Iterable[Any]) -> list[Any]:
    source = sequence.source if isinstance(sequence, Stream) else None
    if getattr(source, "cardinality", int)() != _ENDLESS:
        elements = list(itertools.islice(sequence, _MOST_ELEMENTS + 1))
        if len(elements) <= _MOST_ELEMENTS:
            return elements
    raise TypeError(
        f"An endless dataset, or one of over {_MOST_ELEMENTS:,} elements, cannot be sent between "
        "processes. Give a `ClientReference` whose loader makes it."
    )
