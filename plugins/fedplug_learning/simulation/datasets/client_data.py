"""A population's examples, by client."""

import abc
import collections
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

import fedplug
from fedplug_learning.simulation.datasets import tf_data
from fedplug_learning.simulation.datasets.arrays import Arrays, checked, count, in_batches, layout
from fedplug_learning.simulation.datasets.sources import InMemory, Mapped, Source
from fedplug_learning.simulation.datasets.table_files import (
    Columns,
    FileSource,
    TableFile,
    names_in,
)
from fedplug_learning.simulation.datasets.tf_data import Dataset

Seed: TypeAlias = int | Sequence[int] | np.random.Generator | None


class ClientData(abc.ABC):
    """Gives each client's examples as NumPy batches, as references, or as a `tf.data.Dataset`.

    A subclass needs `client_ids` and `serializable_dataset_fn`.
    """

    @property
    @abc.abstractmethod
    def client_ids(self) -> list[str]:
        """The clients, in a fixed order."""

    @property
    @abc.abstractmethod
    def serializable_dataset_fn(self) -> Callable[[Any], Dataset]:
        """A function from an id to a dataset, which TensorFlow can trace."""

    @staticmethod
    def from_arrays(examples: Mapping[str, Any]) -> "ClientData":
        """Takes each client's array, or tuple or dict of arrays, with a row for each example."""
        return TestClientData(examples)

    @staticmethod
    def from_dataframe(
        frame: Any,
        client_column: str,
        label_column: str | None = None,
        *,
        text_columns: Iterable[str] = (),
        ignore_columns: Iterable[str] = (),
    ) -> "ClientData":
        """Takes a row for each example, which is a dict or, given a label, (features, label)."""
        from fedplug_learning.tables import clients, typed

        columns = Columns(client_column, label_column, text_columns, ignore_columns)
        held = clients.examples_by_client(typed.read_dataframe(frame), columns)
        return FromSource(held, InMemory(held))

    @staticmethod
    def from_csv(
        path: str | os.PathLike[str],
        client_column: str,
        label_column: str | None = None,
        *,
        text_columns: Iterable[str] = (),
        ignore_columns: Iterable[str] = (),
        decimal: str | None = None,
        case_sensitive_ids: bool = False,
    ) -> "ClientData":
        """Like `from_dataframe`, for UTF-8 text with commas, semicolons, tabs or bars."""
        columns = Columns(
            client_column, label_column, text_columns, ignore_columns, case_sensitive_ids
        )
        source = FileSource(TableFile(Path(path), columns, decimal=decimal))
        return FromSource(source.clients, source)

    @staticmethod
    def from_parquet(
        path: str | os.PathLike[str],
        client_column: str,
        label_column: str | None = None,
        *,
        text_columns: Iterable[str] = (),
        ignore_columns: Iterable[str] = (),
    ) -> "ClientData":
        """Like `from_dataframe`, for a Parquet file."""
        columns = Columns(client_column, label_column, text_columns, ignore_columns)
        source = FileSource(TableFile(Path(path), columns, parquet=True))
        return FromSource(source.clients, source)

    @staticmethod
    def from_sqlite(
        path: str | os.PathLike[str],
        element_spec: Mapping[str, Any] | None = None,
        split_name: str | None = None,
    ) -> "ClientData":
        """Takes one of TFF's files. With no `element_spec`, examples stay serialized."""
        from fedplug_learning.simulation.datasets.sqlite import SqlClientData

        return SqlClientData(path, split_name, element_spec)

    @staticmethod
    def from_clients_and_tf_fn(
        client_ids: Iterable[str], serializable_dataset_fn: Callable[[Any], Dataset]
    ) -> "ClientData":
        """Takes the ids, and a function from one of them to a `tf.data.Dataset`."""
        return _FromFunction(client_ids, serializable_dataset_fn, serializable_dataset_fn)

    def arrays(self, client_id: str) -> Arrays:
        """Returns all of a client's examples, with a row of each array for an example."""
        return tf_data.to_arrays(self.create_tf_dataset_for_client(client_id))

    def batches(self, client_id: str, batch_size: int | None = None) -> list[Arrays]:
        """Returns a client's batches, as views of its arrays. The last may be short.

        With no `batch_size` it returns the dataset's elements, for one that `preprocess` batched.
        """
        if batch_size is None:
            return list(self.create_tf_dataset_for_client(client_id).as_numpy_iterator())
        return in_batches(self.arrays(client_id), batch_size)

    def reference(self, client_id: str, batch_size: int | None = None) -> fedplug.ClientReference:
        """Returns what stands for `batches(...)` in a cohort, and loads them at the worker."""
        self._check(client_id)
        batches = self._for_worker(client_id).batches
        return fedplug.ClientReference(client_id, functools.partial(batches, batch_size=batch_size))

    def map(self, function: Callable[[Arrays], Any]) -> "ClientData":
        """Returns the data with `function` applied to a client's arrays whenever they are read."""
        return FromSource(self.client_ids, Mapped(_Clients(self), function))

    def select(self, client_ids: Iterable[str]) -> "ClientData":
        """Returns the data of these clients alone."""
        return self._selected(list(map(self._check, names_in(client_ids))))

    def create_tf_dataset_for_client(self, client_id: str) -> Dataset:
        """Returns a client's examples, one by one."""
        return self.serializable_dataset_fn(self._check(client_id))

    @functools.cached_property
    def element_type_structure(self) -> Any:
        """The `tf.TensorSpec`s of an element of a client's dataset."""
        return self.create_tf_dataset_for_client(self.client_ids[0]).element_spec

    @functools.cached_property
    def dataset_computation(self) -> fedplug.Computation:
        """The computation from a client's id to its sequence of elements."""
        make = self.serializable_dataset_fn
        traced: fedplug.Computation = fedplug.tensorflow.computation(
            lambda client_id: make(client_id), np.str_
        )
        return traced

    def datasets(self, limit_count: int | None = None, seed: Seed = None) -> Iterator[Dataset]:
        """Yields clients' datasets, in a random order."""
        chosen = itertools.islice(self._shuffled_ids(seed), limit_count)
        return map(self.create_tf_dataset_for_client, chosen)

    def create_tf_dataset_from_all_clients(self, seed: Seed = None) -> Dataset:
        """Returns every example, a client after another, with the clients in a random order."""
        return tf_data.chained(self._shuffled_ids(seed), self.serializable_dataset_fn)

    def preprocess(self, preprocess_fn: Callable[[Dataset], Dataset]) -> "ClientData":
        """Returns the data with `preprocess_fn` applied to each client's dataset."""
        if isinstance(preprocess_fn, fedplug.Computation) or not callable(preprocess_fn):
            raise TypeError(
                "`preprocess_fn` must be a Python function from a dataset to a dataset."
            )
        return _Preprocessed(self, preprocess_fn)

    @classmethod
    def train_test_client_split(
        cls, client_data: "ClientData", num_test_clients: int, seed: Seed = None
    ) -> tuple["ClientData", "ClientData"]:
        """Returns the training clients, and `num_test_clients` others that all have examples."""
        ids = client_data.client_ids
        if not 0 < num_test_clients < len(ids):
            raise ValueError(
                f"`num_test_clients` must be from 1 to {len(ids) - 1}, not {num_test_clients}."
            )
        candidates = filter(client_data._has_examples, client_data._shuffled_ids(seed))
        held = set(itertools.islice(candidates, num_test_clients))
        if len(held) < num_test_clients:
            raise ValueError(f"Only {len(held)} clients have examples, not {num_test_clients}.")
        return (
            client_data.select(each for each in ids if each not in held),
            client_data.select(each for each in ids if each in held),
        )

    def _selected(self, client_ids: list[str]) -> "ClientData":
        eager = self.create_tf_dataset_for_client
        return _FromFunction(client_ids, self.serializable_dataset_fn, eager)

    def _for_worker(self, client_id: str) -> "ClientData":
        """Returns as little as can give this client's examples, since it will be pickled."""
        return self._selected([client_id])

    def _has_examples(self, client_id: str) -> bool:
        return any(True for _ in self.create_tf_dataset_for_client(client_id).take(1))

    def _shuffled_ids(self, seed: Seed) -> list[str]:
        ids = self.client_ids
        return [ids[index] for index in np.random.default_rng(seed).permutation(len(ids))]

    @functools.cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self.client_ids)

    def _check(self, client_id: str) -> str:
        if client_id not in self._known:
            raise ValueError(
                f"{client_id!r} is not among the `client_ids`, which are strings such as "
                f"{self.client_ids[0]!r}."
            )
        return client_id


class _Listed(ClientData):
    def __init__(self, client_ids: Iterable[str]) -> None:
        self._ids = list(names_in(client_ids))
        if not self._ids:
            raise ValueError("There must be at least one client.")
        for client_id, uses in collections.Counter(self._ids).items():
            if not isinstance(client_id, str):
                raise TypeError(f"A client's id must be a string, not {client_id!r}.")
            if uses > 1:
                raise ValueError(f"The client {client_id!r} is listed {uses} times.")

    @property
    def client_ids(self) -> list[str]:
        return self._ids


class _FromFunction(_Listed):
    def __init__(
        self,
        client_ids: Iterable[str],
        traceable: Callable[[Any], Dataset],
        eager: Callable[[str], Dataset],
    ) -> None:
        super().__init__(client_ids)
        self._traceable, self._eager = traceable, eager

    @property
    def serializable_dataset_fn(self) -> Callable[[Any], Dataset]:
        return self._traceable

    def create_tf_dataset_for_client(self, client_id: str) -> Dataset:
        return self._eager(self._check(client_id))

    def _selected(self, client_ids: list[str]) -> ClientData:
        return _FromFunction(client_ids, self._traceable, self._eager)


class _Preprocessed(ClientData):
    def __init__(self, data: ClientData, function: Callable[[Dataset], Dataset]) -> None:
        self._data, self._function = data, function

    @property
    def client_ids(self) -> list[str]:
        return self._data.client_ids

    @property
    def serializable_dataset_fn(self) -> Callable[[Any], Dataset]:
        make = self._data.serializable_dataset_fn
        return lambda client_id: self._function(make(client_id))

    def create_tf_dataset_for_client(self, client_id: str) -> Dataset:
        return self._function(self._data.create_tf_dataset_for_client(client_id))

    def _selected(self, client_ids: list[str]) -> ClientData:
        return _Preprocessed(self._data._selected(client_ids), self._function)

    def _for_worker(self, client_id: str) -> ClientData:
        return _Preprocessed(self._data._for_worker(client_id), self._function)


class FromSource(_Listed):
    """Data that is arrays first, and so needs TensorFlow only to be a `tf.data.Dataset`."""

    def __init__(self, client_ids: Iterable[str], source: Source) -> None:
        super().__init__(client_ids)
        self._source = source

    @property
    def serializable_dataset_fn(self) -> Callable[[Any], Dataset]:
        return functools.partial(tf_data.looked_up, self.client_ids, self._source.read)

    def arrays(self, client_id: str) -> Arrays:
        return self._source.read(self._check(client_id))

    def create_tf_dataset_for_client(self, client_id: str) -> Dataset:
        return tf_data.from_arrays(self.arrays(client_id))

    def _selected(self, client_ids: list[str]) -> ClientData:
        return FromSource(client_ids, self._source)

    def _for_worker(self, client_id: str) -> ClientData:
        return FromSource([client_id], self._source.only(client_id))

    def _has_examples(self, client_id: str) -> bool:
        return count(self.arrays(client_id)) > 0


class TestClientData(FromSource):
    """Clients' arrays in memory. This is TFF's name for `ClientData.from_arrays`."""

    __test__ = False  # Or pytest would collect it wherever it is imported.

    def __init__(self, tensor_slices_dict: Mapping[str, Any]) -> None:
        if not isinstance(tensor_slices_dict, Mapping):
            raise TypeError(
                "Give a dict from each client's id to its arrays. To share out one set of arrays, "
                "use `split_evenly`, `split_by_label_shards` or `split_dirichlet`."
            )
        held = {
            client_id: checked(examples, f"The examples of client {client_id!r}")
            for client_id, examples in tensor_slices_dict.items()
        }
        super().__init__(held, InMemory(held))
        first = self.client_ids[0]
        expected = layout(held[first])
        for client_id, arrays in held.items():
            if layout(arrays) != expected:
                raise TypeError(
                    f"An example of client {client_id!r} is {layout(arrays)}, "
                    f"but one of client {first!r} is {expected}."
                )


class _Clients:
    """Any `ClientData`, as a source."""

    def __init__(self, data: ClientData) -> None:
        self._data = data

    def read(self, client_id: str) -> Arrays:
        return self._data.arrays(client_id)

    def only(self, client_id: str) -> Source:
        return _Clients(self._data._for_worker(client_id))
