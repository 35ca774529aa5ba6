"""Programs as protobuf messages. The format is in proto/fedplug/v1/computation.proto."""

from fedplug.serialization import computation_pb2
from fedplug.serialization.node_protos import from_proto, to_proto

__all__ = ["computation_pb2", "from_proto", "to_proto"]
