import fedplug_robust as robust
import numpy as np
import pytest

import fedplug as fp
from fedplug.testing import check_intrinsic, check_pass

VECTORS = "{float32[3]}@CLIENTS"
AGGREGATIONS = [robust.federated_median, robust.federated_trimmed_mean, robust.federated_krum]


@pytest.fixture(autouse=True)
def installed():
    with fp.testing.plugins(robust.pack):
        yield


def run(aggregation, values, *settings, member="float32"):
    spec = fp.parse_type(f"{{{member}}}@CLIENTS")
    return fp.federated_computation(lambda value: aggregation(value, *settings), spec)(values)


def krum(values):
    attackers = max((len(values) - 3) // 2, 0)
    neighbours = max(len(values) - attackers - 2, 1)

    def score(own):
        return sum(sorted(np.sum((own - other) ** 2) for other in values)[1 : neighbours + 1])

    return min(values, key=score)


def trimmed_mean(values):
    cut = {0: 0, 1: 0, 2: 0, 8: 2, 13: 3}[len(values)]
    return np.sort(values, axis=0)[cut : len(values) - cut].mean(axis=0)


def test_each_agrees_with_numpy_however_it_is_run():
    check_intrinsic(robust.federated_median, VECTORS, lambda values: np.median(values, axis=0))
    check_intrinsic(robust.federated_trimmed_mean, VECTORS, trimmed_mean)
    check_intrinsic(robust.federated_krum, VECTORS, krum)


@pytest.mark.parametrize("aggregation", AGGREGATIONS)
@pytest.mark.parametrize("member", ["float16", "bfloat16", "float64", "<>", "<a=float32[2,0]>"])
def test_any_floats_will_do(aggregation, member):
    check_intrinsic(aggregation, member, clients=[4], strategies=[])


@pytest.mark.parametrize("aggregation", AGGREGATIONS)
@pytest.mark.parametrize("attack", [np.nan, np.inf, -np.inf, 1.7e308, -1.7e308])
def test_attackers_cannot_pull_the_result_from_the_honest_values(aggregation, attack):
    values = [attack, 1, 2, 3, attack, 4, 5, 6, 7]
    assert 1 <= run(aggregation, values, member="float64") <= 7


@pytest.mark.parametrize("aggregation", AGGREGATIONS)
def test_one_finite_client_is_enough(aggregation):
    assert run(aggregation, [np.nan, np.inf, 5, np.nan, -np.inf]) == 5
    assert np.isnan(run(aggregation, [np.nan, np.nan]))


@pytest.mark.parametrize("aggregation", AGGREGATIONS)
def test_no_clients_is_an_error(aggregation):
    with pytest.raises(ValueError, match="there are no clients"):
        run(aggregation, [])


@pytest.mark.parametrize("aggregation", AGGREGATIONS)
def test_integers_are_refused(aggregation):
    with pytest.raises(TypeError, match="floating"):
        run(aggregation, [1], member="int32")


@pytest.mark.parametrize(("trim", "mean"), [(0, 22), (0.1, 3), (0.2, 3), (0.5, 2)])
def test_the_trim_can_be_set(trim, mean):
    assert run(robust.federated_trimmed_mean_with, [1, 2, 1, 6, 100], trim) == pytest.approx(mean)


@pytest.mark.parametrize("trim", [-0.1, 0.6, np.nan])
def test_the_trim_is_at_most_a_half(trim):
    with pytest.raises(ValueError, match=r"from 0 to 0\.5"):
        run(robust.federated_trimmed_mean_with, [1], trim)


def test_the_number_of_attackers_can_be_set():
    values = [0, 1, 2, 3, 20, 30, 40]
    assert run(robust.federated_krum_with, values, 0) == 3
    assert run(robust.federated_krum_with, values, 2) == 1
    with pytest.raises(ValueError, match="0 to 2 attackers, not 3"):
        run(robust.federated_krum_with, values, 3)


def test_krum_measures_whole_structs():
    # By `a` alone it would pick the first client, and by `b` alone the second.
    values = [(0, 50), (50, 0), (1, 1), (-1, -1), (2, 2)]
    assert run(robust.federated_krum, values, member="<a=float32,b=float32>") == {"a": 1, "b": 1}


def test_one_nan_rules_a_client_out_of_krum():
    values = [(1, np.nan), (0, 0), (3, 3)]
    assert run(robust.federated_krum, values, member="<a=float32,b=float32>") == {"a": 0, "b": 0}


def test_means_become_medians_only_where_the_pass_is_selected():
    @fp.federated_computation(*[fp.parse_type("{float32}@CLIENTS")] * 2)
    def means(values, weights):
        return fp.federated_mean(values), fp.federated_mean(values, weights)

    values, weights = [1, 2, 9], [1, 1, 2]
    assert means(values, weights) == (4, 5.25)
    with fp.deployment(passes=["+robust/mean-to-median"]):
        assert means(values, weights) == (2, 2)


def test_the_pass_keeps_the_laws():
    check_pass(robust.mean_to_median, same_results=False)
