"""Brackets for an interval of a user's family, which rest on a grid of its members."""

from dataclasses import replace

import pytest
from scipy import stats

import permmix as pm
from permmix.bounds.witness import information


def student(theta):
    return stats.t(3, loc=theta)


def uniform(theta):
    return stats.uniform(theta, 1)


def shifted_gamma(theta):
    return stats.gamma(1.5, loc=theta)


@pytest.mark.parametrize("size", [1e-5, 1e-8, 1e-12, 1e-20])
@pytest.mark.parametrize(
    ("make", "centre", "fisher"), [(stats.laplace, 0, 1), (stats.norm, 0, 1), (stats.poisson, 3, 1 / 3)]
)
def test_a_tiny_class_encloses_the_values_that_its_fisher_information_gives(make, centre, fisher, size):
    space = pm.Interval(pm.ScipyFamily(make), centre - size, centre + size)
    eigenvalue = fisher * ((space.high - space.low) / 2) ** 2
    for bracket, truth in (
        (pm.worst_case(space, 10), eigenvalue**2),
        (pm.worst_case(space), eigenvalue**2),
        (pm.capacity(space), eigenvalue),
        (pm.partition_diameter(space, 1), eigenvalue),
    ):
        assert bracket.lower <= truth * (1 + size)
        assert truth * (1 - 2 * size) <= bracket.upper
        assert size < 1e-8 or bracket.upper <= 1.01 * bracket.lower


@pytest.mark.parametrize("size", [1e-4, 1e-9])
@pytest.mark.parametrize("make", [student, uniform, shifted_gamma])
def test_a_tiny_class_of_a_heavy_tailed_or_irregular_family_holds_its_ends(make, size):
    space = pm.Interval(pm.ScipyFamily(make), -size, size)
    value = pm.log1p_chi2(pm.Mixture(space.family, [-size, size])).value
    worst = pm.worst_case(space, 100)
    assert 0.5 * value <= worst.lower <= worst.upper
    assert value <= worst.upper < 10 * worst.lower


@pytest.mark.parametrize("n", [1000, 10**6, None])
def test_a_users_family_gets_the_witness_of_the_built_in_one(n):
    found, known = (
        pm.worst_case(pm.Interval(one, 0, 50), n) for one in (pm.ScipyFamily(stats.poisson), pm.Poisson())
    )
    assert found.lower == pytest.approx(known.lower, rel=0.005)
    assert found.witness_value() == pytest.approx(found.lower, rel=1e-6)


def test_a_location_family_with_a_bounded_score_has_bounded_hazard():
    worst = pm.worst_case(pm.Interval(pm.ScipyFamily(stats.laplace), -8, 8))
    assert worst.certificate()["upper"]["cells"][0]["hazard_length"] == pytest.approx(16, rel=0.06)


def test_the_information_of_a_prior_is_lowered_by_its_channels_error():
    class Rough(pm.Poisson):
        def channel(self, atoms, counts, rough=False):
            return replace(super().channel(atoms, counts, rough), error=1e-4)

    exact, rough = (information(pm.Mixture(family, [1, 9])) for family in (pm.Poisson(), Rough()))
    assert 1e-4 * (1 + exact) < exact - rough < 1e-3
