import math
import sys

import pytest

import fedplug as fp

RUN = {
    "noise_multiplier": 1.0,
    "rounds": 100,
    "delta": 1e-5,
    "sampling": "poisson",
    "population": 100,
    "clients_per_round": 10,
}


def epsilon(**changes):
    return fp.aggregators.epsilon(**{**RUN, **changes})


def exact_delta(epsilon, shift):
    """The least delta for two unit Gaussians whose means are `shift` apart."""

    def tail(x):
        return math.erfc(x / math.sqrt(2)) / 2

    return tail(epsilon / shift - shift / 2) - math.exp(epsilon) * tail(epsilon / shift + shift / 2)


@pytest.mark.parametrize(("sampling", "clips"), [("none", 1), ("poisson", 1), ("fixed", 2)])
def test_when_everyone_takes_part_it_bounds_the_exact_epsilon_closely(sampling, clips):
    found = epsilon(sampling=sampling, noise_multiplier=8.0, rounds=16, clients_per_round=100)
    shift = clips * math.sqrt(16) / 8
    assert exact_delta(found, shift) <= 1e-5 < exact_delta(0.85 * found, shift)


def test_each_sampling_has_its_own_epsilon(caplog):
    found = [epsilon(sampling=sampling) for sampling in ("poisson", "fixed", "none")]
    assert found == pytest.approx([7.90, 83.9, 96.1], rel=0.02)
    assert not caplog.records


def test_a_fixed_cohort_never_costs_more_than_everyone():
    sizes = [epsilon(sampling="fixed", clients_per_round=size) for size in (90, 100)]
    assert sizes[0] <= sizes[1]


def test_no_rounds_are_free_and_no_noise_is_not_private():
    assert epsilon(rounds=0) == 0
    assert epsilon(noise_multiplier=0) == math.inf


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sampling": "shuffled"}, "no accounting for the sampling 'shuffled'"),
        ({"population": None}, "needs `population`"),
        ({"clients_per_round": 101}, "cannot be drawn from 100"),
        ({"sampling": "fixed", "clients_per_round": 2.5}, "whole number"),
        ({"delta": 0}, "`delta` must be finite and above 0 and below 1"),
        ({"rounds": -1}, "`rounds`"),
        ({"noise_multiplier": math.nan}, "`noise_multiplier`"),
    ],
)
def test_what_cannot_be_accounted_for_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        epsilon(**changes)


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "dp_accounting", None)
    with pytest.raises(ImportError, match=r"fedplug\[dp\]"):
        epsilon()
