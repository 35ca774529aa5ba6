import runpy

import pytest

import fedplug as fp
from examples import masked_secure_sum
from fedplug_strategies.reference import Reference
from tests.helpers import federated


@pytest.fixture
def masking():
    with fp.testing.plugins(masked_secure_sum.pack):
        yield


@federated("{int8}@CLIENTS")
def total(values):
    return fp.federated_secure_sum(values, 100)


def test_it_runs(capsys):
    runpy.run_path(masked_secure_sum.__file__, run_name="__main__")
    assert capsys.readouterr().out == "[2 1]\n"


@pytest.mark.parametrize("bound", [9, {"a": 9, "b": 20}])
def test_it_agrees_with_the_lowering(masking, bound):
    fp.testing.check_intrinsic(
        lambda values: fp.federated_secure_sum(values, bound), "{<a=int32[2,2],b=uint64>}@CLIENTS"
    )


def test_it_refuses_what_the_lowering_does(masking):
    with pytest.raises(ValueError, match="from 0 to 100"):
        total([1, 101])
    with pytest.raises(OverflowError):
        total([100, 100])


def test_only_masked_terms_are_folded_so_it_needs_no_simulation():
    folded = []

    class Deployed(Reference):
        simulation = False

        async def fold(self, clients, *operators):
            folded.extend(term for _, [term] in clients)
            return await super().fold(clients, *operators)

    pack = fp.extend.Pack("deployed", api=1)
    pack.strategy("deployed", Deployed)
    with fp.testing.plugins(pack), fp.deployment(strategy="deployed"):
        with pytest.raises(NotImplementedError, match="only on simulations"):
            total([1, 2, 3])
        with fp.testing.plugins(masked_secure_sum.pack):
            assert total([1, 2, 3]) == 6
    assert len(folded) == 3
    assert min(folded) > 100
