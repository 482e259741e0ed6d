"""The Gaussian mechanism, and its accounting beside an independent accountant's."""

import numpy as np
import pytest
from scipy import integrate, stats

from fedgauge.disclosure.gaussian import cost_of, epsilon_of, noisy_sum
from fedgauge.federation.private import descent, shares

# From the privacy loss distributions of Google's dp-accounting, with a discretisation of 1e-4, for
# Gaussian mechanisms of these standard deviations in a row.
REFERENCE = [
    ([1.0], 1e-5, 4.377178),
    ([5.0] * 30, 1e-5, 4.866083),
    ([20.0, 10.0, *[25.0] * 30], 1e-7, 1.161423),
]


@pytest.mark.parametrize(("deviations", "delta", "epsilon"), REFERENCE)
def test_epsilon_is_that_of_another_accountant(deviations, delta, epsilon):
    cost = sum(deviation**-2 for deviation in deviations)
    assert epsilon_of(cost, delta) == pytest.approx(epsilon, abs=1e-4)


@pytest.mark.parametrize(("epsilon", "delta"), [(0.01, 1e-3), (1, 1e-5), (4, 1e-5), (30, 1e-12)])
def test_the_allowed_cost_meets_the_definition_and_no_more_would(epsilon, delta):
    mu = cost_of(epsilon, delta) ** 0.5

    def excess(x):
        return stats.norm.pdf(x, mu) - np.exp(epsilon) * stats.norm.pdf(x)

    start = epsilon / mu + mu / 2  # where the densities' ratio passes e to the epsilon
    found = integrate.quad(excess, start, start + 20, epsabs=0)[0]
    assert 0.999 * delta < found <= delta


def test_no_patient_bears_more_than_the_whole_study():
    everyone = shares.GREETING + sum(shares.COLUMNS)
    in_rounds = descent.ROUNDS * (shares.EACH_PART / descent.ROUNDS)
    totals = [everyone + in_rounds, everyone + sum(shares.VALIDATION)]
    assert [*totals, shares.GREETING + shares.OUTSIDE] == pytest.approx([1, 1, 1])


def test_the_noise_has_the_stated_size_and_follows_no_seed():
    draws = []
    for _ in range(2):
        np.random.seed(0)  # noqa: NPY002
        draws.append(noisy_sum([np.zeros((0, 4000))], cost=0.04))
    assert stats.kstest(draws[0], "norm", (0, 5)).pvalue > 1e-6
    assert abs(np.corrcoef(draws)[0, 1]) < 0.1


def test_no_vector_counts_for_more_than_one():
    vectors = np.array([[0.3, 0.4], [300, -400], [np.nan, 1], [np.inf, 0], [1e200, 1e200]])
    assert noisy_sum([vectors[:1], vectors[1:]], cost=1e12) == pytest.approx([0.9, -0.4], abs=1e-4)
