"""A short, seeded run of each harness in fuzz/."""

import random

import pytest

from fuzz.mutations import flip_bytes, mutate_program
from fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_damage_is_harmless_or_is_named(name, tmp_path):
    target, chance, path = TARGETS[name], random.Random(0), tmp_path / "damaged.bin"
    mutate = mutate_program if name == "program" else flip_bytes
    examples, outcomes = target.examples(), set()
    path.write_bytes(examples[0])
    assert target.read(path) != "refused"
    for _ in range(100):
        path.write_bytes(mutate(chance.choice(examples), chance))
        outcomes.add(target.read(path))
    assert "refused" in outcomes
