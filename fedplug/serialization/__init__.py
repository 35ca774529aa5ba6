"""Programs as protobuf messages. The format is in proto/fedplug/v1/computation.proto."""

from fedplug.serialization import computation_pb2
from fedplug.serialization.node_protos import from_proto, to_proto
from fedplug.serialization.type_protos import deserialize_type, serialize_type

__all__ = ["computation_pb2", "deserialize_type", "from_proto", "serialize_type", "to_proto"]
