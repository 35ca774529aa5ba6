"""Damages bytes at random, or a saved program field by field."""

import random

from google.protobuf.message import DecodeError, Message
from tensorflow.core.framework.graph_pb2 import GraphDef

from fedplug.extend import registry
from fedplug.serialization import computation_pb2 as pb

_NUMBERS = [-(2**63), -2, -1, 0, 1, 2, 3, 7, 9, 255, 2**16, 2**29, 2**31 - 1, 2**40, 2**63 - 1]
_TEXTS = ["", "arg", "clients", "server", "a:9", "^a", "\x1b[2J\n", "é" * 300]


def flip_bytes(content: bytes, chance: random.Random) -> bytes:
    """Changes, drops or repeats a few bytes."""
    data = bytearray(content)
    for _ in range(chance.choice([1, 1, 1, 2, 4])):
        at, count = chance.randrange(len(data) + 1), chance.choice([1, 2, 8, 64])
        match chance.randrange(8):
            case 0:
                del data[at : at + count]
            case 1:
                data[at:at] = data[at : at + count]
            case 2:
                data[at : at + count] = b"\xff" * count
            case _:
                data[at : at + 1] = chance.randbytes(1)
    return bytes(data)


def edit_program(content: bytes, chance: random.Random) -> bytes:
    """Changes a message, or a TensorFlow graph within it, so that protobuf still reads it."""
    proto = pb.Computation.FromString(content)
    messages = _messages(proto)
    graphs = [part.graph_def for part in messages if isinstance(part, pb.TensorFlow)]
    payloads = [part for part in messages if isinstance(part, pb.Payload | pb.Xla)]
    tensors = [part for part in messages if isinstance(part, pb.TensorType)]
    kind = chance.random()
    if graphs and kind < 0.4:
        packed = chance.choice(graphs)
        graph = GraphDef.FromString(packed.value)
        _edit(_messages(graph), chance)
        packed.value = graph.SerializeToString(deterministic=True)
    elif payloads and kind < 0.7:
        if isinstance(payload := chance.choice(payloads), pb.Xla):
            payload.hlo_module.value = flip_bytes(payload.hlo_module.value, chance)
        else:
            payload.content = flip_bytes(payload.content, chance)
    elif tensors and kind > 0.85:
        # Every node repeats its children's types, so one change alone is nearly always caught.
        old = chance.choice(tensors)
        first, *others = [tensor for tensor in tensors if tensor == old]
        _edit([first], chance)
        for other in others:
            other.CopyFrom(first)
    else:
        _edit(messages, chance)
    return proto.SerializeToString(deterministic=True)


def mutate_program(content: bytes, chance: random.Random) -> bytes:
    """Damages a program in either way."""
    try:
        return (flip_bytes if chance.random() < 0.35 else edit_program)(content, chance)
    except DecodeError:
        return flip_bytes(content, chance)


def _messages(root: Message) -> list[Message]:
    found = [root]
    for message in found:
        for field, value in message.ListFields():
            if isinstance(value, Message):
                found.append(value)
            elif field.message_type:
                is_map = field.message_type.GetOptions().map_entry
                parts = [value[key] for key in sorted(value)] if is_map else value
                found += (part for part in parts if isinstance(part, Message))
    return found


def _edit(messages: list[Message], chance: random.Random) -> None:
    message = chance.choice(messages)
    other = chance.choice([each for each in messages if type(each) is type(message)])
    fields = [field for field, _ in message.ListFields()]
    field = chance.choice(
        fields if fields and chance.random() < 0.7 else list(message.DESCRIPTOR.fields) or [None]
    )
    if field is None or (field.message_type and chance.random() < 0.5):
        message.ParseFromString(other.SerializeToString())
    elif chance.random() < 0.15:
        message.ClearField(field.name)
    elif not field.message_type:
        _edit_scalar(message, field, other, chance)
    elif isinstance(value := getattr(message, field.name), Message):
        value.Clear()
    elif len(value) and field.message_type.GetOptions().map_entry:
        del value[chance.choice(sorted(value))]
    elif len(value):
        at = chance.randrange(len(value))
        value.append(value[at])
        if chance.random() < 0.5:
            del value[at]


def _edit_scalar(message: Message, field, other: Message, chance: random.Random) -> None:
    old, borrowed = getattr(message, field.name), getattr(other, field.name)
    single = isinstance(old, str | bytes | int | float)
    if isinstance(message, pb.Intrinsic):
        choices = sorted(registry().intrinsics)
    elif field.type == field.TYPE_STRING:
        choices = chance.choice([_TEXTS, [borrowed] if single else list(borrowed) or _TEXTS])
    elif field.type == field.TYPE_BYTES:
        choices = [flip_bytes(old if single else b"", chance)]
    else:
        choices = [True, False] if field.type == field.TYPE_BOOL else _NUMBERS
    try:
        if single:
            setattr(message, field.name, chance.choice(choices))
        else:
            at = chance.randrange(len(old) + 1)
            old[at : at + 1] = [chance.choice(choices)]
    except ValueError:  # The number does not fit the field.
        message.ClearField(field.name)
