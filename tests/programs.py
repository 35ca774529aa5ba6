"""A Hypothesis strategy for well-typed programs, with their arguments.

Integers are kept small and never come from floats, so two right answers differ only by rounding.
"""

import functools
from typing import Any

import attrs
import numpy as np
from hypothesis import strategies as st

import fedplug as fp
from fedplug import ir
from fedplug.extend import call_intrinsic
from tests.conformance.check import compare

INT, FLOAT = fp.TensorType(np.int32), fp.TensorType(np.float32)
FIXED, VECTOR = fp.TensorType(np.int32, [2]), fp.TensorType(np.int32, [None])
# Its names are out of alphabetical order, which is not the order that datasets keep.
RECORD = fp.StructType([("n", INT), ("f", FLOAT)])
PAIR = fp.StructType([INT, INT])
INTS, RECORDS = fp.SequenceType(INT), fp.SequenceType(RECORD)
SUMMABLE = [INT, FLOAT, RECORD]
DATA = [INT, INT, INT, FLOAT, RECORD, PAIR, VECTOR, INTS]
UNARY = fp.FunctionType(INT, INT)
FUNCTIONS = [
    UNARY,
    fp.FunctionType(None, INT),
    fp.FunctionType(UNARY, INT),
    fp.FunctionType(INT, UNARY),
    fp.StructType([UNARY, INT]),
]
# Few, so that they shadow each other, and among them those that passes make up.
NAMES = ["x", "y", "z", "arg", "value", "_var1", "_var2"]


def at_server(member):
    return fp.FederatedType(member, fp.SERVER)


def at_clients(member, all_equal=False):
    return fp.FederatedType(member, fp.CLIENTS, all_equal)


@functools.cache
def payloads():
    """Returns the pure TensorFlow payloads, and the random ones."""
    import tensorflow as tf

    def draw():
        return tf.random.uniform([], 0, 100, tf.int32)

    pure = [
        (lambda x: (x + 1) % 101, INT),
        (lambda p: (3 * p[0] + p[1]) % 101, PAIR),
        (lambda x: tf.cast(x, tf.float32) / 8, INT),
        (lambda r: r.f / 2 + tf.cast(r.n % 5, tf.float32), RECORD),
        (lambda v: tf.reduce_sum(v) % 101, VECTOR),
        (lambda x: tf.range(x % 3), INT),
        (lambda x: tf.data.Dataset.from_tensor_slices(tf.range(x % 4)), INT),
        (lambda s: s.reduce(0, lambda total, x: (2 * total + x) % 101), INTS),
    ]
    random = [(draw,), (lambda x: (x + draw()) % 101, INT)]
    return [[fp.tensorflow.computation(*made).ir for made in pool] for pool in (pure, random)]


@attrs.frozen(repr=False)
class Program:
    """A computation, an argument for it, and the number of clients."""

    computation: fp.Computation
    argument: Any
    clients: int

    def run(self, computation=None, **deployment):
        """Returns the result of this program, or of another in its place, under a fixed seed."""
        with fp.deployment(num_clients=self.clients, seed=7, **deployment):
            return _plain((computation or self.computation)(self.argument))

    def check(self, actual, expected):
        compare(actual, expected, self.computation.type_signature.result)

    def __repr__(self):
        return f"{self.computation.ir} on {self.argument} with {self.clients} clients"


@st.composite
def programs(draw, *, random=True, placements=(fp.SERVER, fp.CLIENTS)):
    """Draws a program whose values are local or at some of `placements`."""
    # A seed, and not Hypothesis's own choices, which would keep most programs tiny.
    chance = draw(st.randoms(use_true_random=True))
    depth, length = draw(st.integers(1, 3)), draw(st.integers(2, 6))
    return _Maker(chance, random, placements).program(depth, length)


class _Maker:
    """Makes a node of exactly a given type. A `scope` gives the type of each visible name."""

    def __init__(self, chance, random, placements):
        self.chance, self.pick = chance, chance.choice
        pure, drawing = payloads()
        self.payloads = pure + drawing * random
        self.both = len(placements) == 2
        self.placers = [at_server] * (fp.SERVER in placements)
        if fp.CLIENTS in placements:
            self.placers += [at_clients, at_clients, functools.partial(at_clients, all_equal=True)]

    def program(self, depth, length):
        inputs = [INT, RECORDS, *(place(INT) for place in self.placers[:2])]
        inputs += [self.some_data(placed=True) for _ in range(2)]
        parameter, clients = fp.StructType(inputs), self.chance.randint(1, 4)
        scope, bound = {"p": parameter}, []
        for _ in range(length):
            name, spec = self.pick(NAMES), self.some_type(placed=True)
            bound.append((name, self.make(spec, scope, depth, True)))
            scope = {**scope, name: spec}
        results = [
            ir.Reference(name, spec)
            for name, spec in list(scope.items())[1:]
            if not fp.types.contains(spec, fp.FunctionType) and self.chance.random() < 0.7
        ]
        results.append(self.make(self.some_data(placed=True), scope, depth, True))
        node = ir.Lambda("p", parameter, ir.Block(bound, ir.Struct(results)))
        return Program(fp.Computation.from_ir(node), self.value(parameter, clients), clients)

    def value(self, spec, clients):
        match spec:
            case fp.FederatedType(all_equal=True):
                return self.value(spec.member, clients)
            case fp.FederatedType():
                return [self.value(spec.member, clients) for _ in range(clients)]
            case fp.StructType():
                return tuple(self.value(part, clients) for part in spec)
            case fp.SequenceType():
                return [self.value(spec.element, clients) for _ in range(self.chance.randrange(4))]
        shape = [size or self.chance.randrange(3) for size in spec.shape]
        numbers = [self.chance.randrange(100) for _ in range(int(np.prod(shape)))]
        return np.array(numbers, spec.dtype).reshape(shape)

    def some_data(self, placed):
        member = self.pick(DATA)
        if placed and self.placers and self.chance.random() < 0.85:
            return self.pick(self.placers)(member)
        return member

    def some_type(self, placed):
        roll = self.chance.random()
        if roll < 0.15:
            return self.pick(FUNCTIONS)
        if roll < 0.2 and placed:
            return fp.FunctionType(self.some_data(placed), self.some_data(placed))
        if roll < 0.25:
            return fp.StructType([self.some_data(placed), self.some_data(placed)])
        return self.some_data(placed)

    def make(self, spec, scope, depth, placed=False):
        """`placed` is false within a function that runs in one place."""
        known = [node for name in scope for node in _parts(ir.Reference(name, scope[name]))]
        known = [node for node in known if node.type_signature == spec]
        if known and self.chance.random() < (0.9 if depth <= 0 else 0.25):
            return self.pick(known)

        def sub(part, inner=scope):
            return self.make(part, inner, depth - 1, placed)

        def block():
            name, value = self.pick(NAMES), sub(self.some_type(placed))
            return ir.Block([(name, value)], sub(spec, {**scope, name: value.type_signature}))

        def call():
            named = [t for t in scope.values() if getattr(t, "result", None) == spec]
            function = self.pick([fp.FunctionType(self.some_type(placed), spec), *named * 3])
            if not placed and fp.types.contains(function, fp.FederatedType):
                return block()
            parameter = function.parameter and self.narrower(function.parameter)
            return ir.Call(sub(function), parameter and sub(parameter))

        def selection():
            return ir.Selection(sub(fp.StructType([self.some_type(placed), spec])), index=1)

        if depth > 0 and self.chance.random() < 0.3:
            return self.pick([block, call, call, selection])()
        return ir.widen(self.construct(spec, scope, depth, placed), spec)

    def narrower(self, spec):
        """Returns a type whose values may be given for `spec`."""
        options = {RECORD: fp.StructType([INT, FLOAT]), VECTOR: FIXED}
        if isinstance(spec, fp.FederatedType):
            options = {spec: fp.FederatedType(spec.member, spec.placement, all_equal=True)}
        return options.get(spec, spec) if self.chance.random() < 0.3 else spec

    def construct(self, spec, scope, depth, placed):
        def sub(part, inner=scope):
            return self.make(part, inner, depth - 1, placed)

        fitting = [node for node in self.payloads if node.type_signature.result == spec]
        match spec:
            case fp.FederatedType():
                return self.place(spec, scope, depth)
            case fp.StructType():
                return ir.Struct((name, sub(part)) for name, part in spec.items())
            case fp.FunctionType():
                same = [node for node in self.payloads if node.type_signature == spec]
                if same and self.chance.random() < 0.4:
                    return self.pick(same)
                name = spec.parameter and self.pick(NAMES)
                inner = {**scope, name: spec.parameter} if name else scope
                placed = placed and fp.types.contains(spec, fp.FederatedType)
                return ir.Lambda(name, spec.parameter, self.make(spec.result, inner, depth, placed))
            case fp.SequenceType() if spec == RECORDS or (depth > 0 and self.pick([True, False])):
                element = self.pick([INT, RECORD]) if depth > 0 else INT
                function = sub(fp.FunctionType(element, spec.element))
                return call_intrinsic("sequence_map", function, sub(fp.SequenceType(element)))
            case fp.TensorType() if not fitting or depth < 0:
                return ir.Literal(self.value(FIXED if spec == VECTOR else spec, 0))
            case fp.TensorType(shape=()) if self.chance.random() < 0.2:
                return call_intrinsic("generic_plus", sub(spec), sub(spec))
            case fp.TensorType(shape=()) if depth > 0 and self.chance.random() < 0.2:
                if spec == INT and self.pick([True, False]):
                    return call_intrinsic("sequence_sum", sub(INTS))
                sequence = self.pick([INTS, RECORDS])
                step = sub(fp.FunctionType([spec, sequence.element], spec))
                return call_intrinsic("sequence_reduce", sub(sequence), sub(spec), step)
        payload = self.pick(fitting)
        parameter = payload.type_signature.parameter
        return ir.Call(payload, parameter and sub(self.narrower(parameter)))

    def place(self, spec, scope, depth):
        member, on_server = spec.member, spec.placement is fp.SERVER
        place = "server" if on_server else "clients"

        def sub(part):
            return self.make(part, scope, depth - 1, True)

        def local(part):
            return self.make(part, scope, min(depth - 1, 1))

        def from_clients(part):
            return sub(self.narrower(at_clients(part)))

        def mapped():
            source = self.pick(DATA)
            uri = "federated_map_all_equal" if spec.all_equal else "federated_map"
            return call_intrinsic(
                "federated_apply" if on_server else uri,
                local(fp.FunctionType(source, member)),
                sub(self.narrower(spec.with_children([source]))),
            )

        def zipped():
            parts = [(name, sub(spec.with_children([part]))) for name, part in member.items()]
            return call_intrinsic(f"federated_zip_at_{place}", ir.Struct(parts))

        def evaluated():
            return call_intrinsic(
                f"federated_eval_at_{place}", local(fp.FunctionType(None, member))
            )

        def aggregated():
            source = self.pick(DATA)
            term, report = local(fp.FunctionType(source, INT)), local(fp.FunctionType(INT, member))

            def step(both):
                return call_intrinsic(
                    "generic_plus", ir.element(both, 0), ir.Call(term, ir.element(both, 1))
                )

            return call_intrinsic(
                "federated_aggregate",
                from_clients(source),
                ir.Literal(0),
                ir.function(fp.StructType([INT, source]), step, term),
                ir.function(PAIR, lambda both: call_intrinsic("generic_plus", both)),
                report,
            )

        def of_clients(uri, *parts):
            return lambda: call_intrinsic(uri, *map(from_clients, parts))

        ways = [lambda: call_intrinsic(f"federated_value_at_{place}", local(member))]
        independent = on_server or not spec.all_equal
        ways += [evaluated] * independent
        if depth >= 0:
            ways += [mapped] * 4 + [zipped] * 4 * (independent and member in (RECORD, PAIR))
        if depth >= 0 and self.both and on_server:
            ways += [aggregated] * 3 + [of_clients("federated_sum", member)] * 4 * (
                member in SUMMABLE
            )
            ways += [of_clients("federated_mean", FLOAT)] * 4 * (member == FLOAT)
            ways += [of_clients("federated_max", INT)] * (member == INT)
            ways += [of_clients("federated_collect", INT)] * 3 * (member == INTS)
        if depth >= 0 and self.both and not on_server:
            broadcasts = 6 if spec.all_equal else 1
            ways += [
                lambda: call_intrinsic("federated_broadcast", sub(at_server(member)))
            ] * broadcasts
        return self.pick(ways)()


def _parts(node):
    yield node
    if isinstance(spec := node.type_signature, fp.StructType):
        for index, name in enumerate(spec.names):
            yield from _parts(ir.Selection(node, name) if name else ir.Selection(node, index=index))


def _plain(value):
    if isinstance(value, dict):
        return _plain(value.values())
    return value if isinstance(value, np.ndarray | np.generic) else list(map(_plain, value))
