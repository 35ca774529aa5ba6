import pytest

import fedplug as fp
from fedplug.extend import Pack, registry
from tests.helpers import federated, stage_modes

secure_sum = federated("{int32[2]}@CLIENTS")(lambda x: fp.federated_secure_sum(x, 10))


def test_a_secure_sum_is_exact_and_may_pass_its_bound(strategy):
    assert secure_sum([[10, 0], [9, 1]]).tolist() == [19, 1]
    assert secure_sum([]).tolist() == [0, 0]


@pytest.mark.parametrize("bad", [11, -1])
def test_an_input_out_of_range_names_its_client(strategy, bad):
    with pytest.raises(ValueError, match=f"from 0 to 10, but one is {bad}") as caught:
        secure_sum([[1, 1], [1, bad]])
    assert "client 1" in caught.value.__notes__[0]


def test_many_clients_are_summed_at_once_and_a_bad_one_is_still_named():
    inputs = [[index % 11, 1] for index in range(100)]
    modular = federated("{int8[2]}@CLIENTS")(lambda x: fp.federated_secure_modular_sum(x, 128))
    with stage_modes() as modes:
        assert secure_sum(inputs).tolist() == [495, 100]
        assert modular(inputs).tolist() == [495 % 128, 100]
    assert modes == ["vectorised"] * 2
    inputs[37][1] = inputs[60][0] = 12
    with pytest.raises(ValueError, match="from 0 to 10, but one is 12") as caught:
        secure_sum(inputs)
    assert caught.value.__notes__ == ["Raised at client 37."]


def test_each_tensor_may_have_its_own_bound(strategy):
    total = federated("{<b=int32,a=int64>}@CLIENTS")(
        lambda x: fp.federated_secure_sum(x, {"a": 2**40, "b": 3})
    )
    assert total([(3, 2**40), (3, 1)]) == {"b": 6, "a": 2**40 + 1}
    with pytest.raises(ValueError, match="from 0 to 3"):
        total([(4, 0)])


def test_bitwidth_limits_the_inputs_and_not_the_total(strategy):
    total = federated("{int64}@CLIENTS", "int32")(fp.federated_secure_sum_bitwidth)
    assert total([255, 255], 8) == 510
    assert total([2**62 - 1], 62) == 2**62 - 1
    for inputs, bits in (([256], 8), ([1], 63), ([0], 0)):
        with pytest.raises(ValueError, match="secure sum"):
            total(inputs, bits)


def test_a_modular_sum_never_overflows(strategy):
    total = federated("{int64}@CLIENTS", "int64")(fp.federated_secure_modular_sum)
    terms, modulus = [2**63 - 2, 2**63 - 3, -5] * 7, 2**63 - 1
    assert total(terms, modulus) == sum(terms) % modulus
    with pytest.raises(ValueError, match="modulus"):
        total([1], 0)


@pytest.mark.parametrize(
    ("member", "bound"), [("float32", 1), ("int32", 1.0), ("int32", (1, 2)), ("<int32>", (1, 2))]
)
def test_wrong_types_are_refused(member, bound):
    with pytest.raises(TypeError, match="federated_secure_sum"):
        federated(f"{{{member}}}@CLIENTS")(lambda x: fp.federated_secure_sum(x, bound))


def test_a_secure_sum_shares_no_fold_with_a_plain_one():
    both = federated("{int32}@CLIENTS")(
        lambda x: (fp.federated_sum(x), fp.federated_secure_sum(x, 9))
    )
    fused = fp.run_passes(both, "lower-intrinsics", "fuse-client-stages")
    uris = [node.uri for node in fp.ir.walk(fused.ir) if isinstance(node, fp.ir.Intrinsic)]
    assert uris.count("federated_stage") == uris.count("simulated_secure_aggregate") == 1
    with stage_modes() as modes:
        assert both([1, 2]) == (3, 3)
    assert len(modes) == 2


@pytest.fixture
def real_deployment():
    class Real(registry().strategies["reference"].load()):
        simulation = False

    pack = Pack("real", api=1)
    pack.strategy("real", Real)
    return pack


def test_other_strategies_must_bring_their_own(real_deployment):
    select = federated("{int32[1]}@CLIENTS", "int32@SERVER")(
        lambda keys, top: fp.federated_secure_select(keys, top, top, fp.generic_plus)
    )
    with fp.testing.plugins(real_deployment), fp.deployment(strategy="real"):
        with pytest.raises(NotImplementedError, match="federated_secure_sum"):
            secure_sum([[1, 1]])
        with pytest.raises(NotImplementedError, match="federated_secure_select"):
            select([[0]], 1)


def test_a_strategys_own_secure_sum_is_used(real_deployment):
    @real_deployment.implementation("federated_secure_sum", strategy="real")
    async def masked(context, value, max_input):
        return sum(await context.clients.gather(value, context.parameter_type[0].member)) + 1000

    with fp.testing.plugins(real_deployment), fp.deployment(strategy="real"):
        assert secure_sum([[1, 1], [2, 2]]).tolist() == [1003, 1003]
