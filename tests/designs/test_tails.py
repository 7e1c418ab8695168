import math

import numpy as np
import pytest
from scipy import stats

import permmix as pm
from permmix.designs import Assouad, Bounded, Moment, SubExponential, SubGaussian, Uniform, WeakLp

SCALES_AND_N = [(scale, n) for scale in (0.05, 1, 3) for n in (2, 7, 1000, 10**5)]


def means(scale):
    return pm.Interval(pm.Gaussian(), -scale, scale)


def rates(scale):
    return pm.Interval(pm.Poisson(), 0, scale)


def tail(mixture, n):
    """Each |θ|, descending, and the share of the parameters that reach it."""
    assert mixture.n == n
    sizes = np.sort(np.abs(np.repeat(mixture.atoms, mixture.counts)))[::-1]
    return sizes, np.arange(1, n + 1) / n


def weak_norm(mixture, n, p):
    sizes, shares = tail(mixture, n)
    return (sizes * shares ** (1 / p)).max()


@pytest.mark.parametrize(("scale", "n"), SCALES_AND_N)
def test_each_design_meets_its_tail_condition(scale, n):
    for space in (means(scale), rates(scale)):
        assert Bounded()(space, n).n == n
        assert space.contains(Bounded()(space, n).atoms)
    t, shares = tail(SubGaussian()(means(scale), n), n)
    assert (shares <= 2 * np.exp(-((t / scale) ** 2) / 2)).all()
    t, shares = tail(SubExponential()(rates(scale), n), n)
    assert (shares <= np.exp(-t / scale) * (1 + 1e-12)).all()
    for p in (1.5, 2, 4):
        assert np.mean(tail(Moment(p=p)(rates(scale), n), n)[0] ** p) <= scale**p
        for design in (WeakLp(p=p), Assouad(p=p)):
            assert weak_norm(design(means(scale), n, rng=0), n, p) <= scale * (1 + 1e-12)


@pytest.mark.parametrize(
    ("design", "space", "law"),
    [
        (Bounded(), means(3), stats.uniform(-3, 6)),
        (Bounded(), rates(9), stats.uniform(0, 9)),
        (SubGaussian(), means(2), stats.norm(0, 2)),
        (SubExponential(), rates(5), stats.expon(0, 5)),
        (WeakLp(p=1), means(1), stats.lomax(1)),
        (Moment(p=1), rates(4), stats.lomax(1, 0, 4 / (1 + math.log(10**5)))),
    ],
)
def test_the_parameters_are_their_laws_quantiles_to_within_a_step(design, space, law):
    n = 10**5
    mixture = design(space, n)
    found = space.family.to_natural(np.repeat(mixture.atoms, mixture.counts))
    low, high = (
        space.family.to_natural(law.ppf(np.clip(np.arange(n) + shift, 0, n) / n)) for shift in (-1, 2)
    )
    assert ((low - design.step - 1e-9 <= found) & (found <= high + design.step + 1e-9)).all()
    assert found.max() >= space.family.to_natural(law.isf(2 / n)) - design.step - 1e-9


def test_theorem_a3s_construction_fills_the_ball():
    n = 10**5
    mixture = Assouad(p=1)(means(1), n, rng=0)
    m = len(mixture.atoms) - 1
    spikes = 4 * np.arange(1, m + 2) * math.sqrt(math.log(n))
    assert set(np.round(spikes[:m] - mixture.atoms[1:], 9)) == {0, 1}
    assert weak_norm(pm.Mixture(pm.Gaussian(), [0, *spikes], [n - m - 1] + [1] * (m + 1)), n, 1) > 1


def test_the_rates_are_the_theorems():
    n, log = 10**6, math.log(10**6)
    cases = [
        (Uniform(), means(0.5), 0.5**4),
        (Bounded(), means(40), 40 * log**1.5),
        (SubGaussian(), means(1), log**2),
        (WeakLp(p=1), means(1), 1000 * log**1.75),
        (Uniform(), rates(2), 8),
        (Uniform(), rates(100), (100 * log) ** 1.5),
        (SubExponential(), rates(1), log**3),
        (Moment(p=1), rates(1), n * log**2),
    ]
    for design, space, rate in cases:
        assert design.regret_rate(space, n) == pytest.approx(rate)
    assert Uniform().regret_rate(pm.Ball(2, 1), n) is None


def test_a_wrong_class_or_too_many_atoms_are_refused():
    with pytest.raises(ValueError, match="Gaussian means"):
        SubGaussian()(rates(1), 10)
    for design in (WeakLp(p=0.5), Assouad(p=0.5)):
        with pytest.raises(ValueError, match="limit of 2000"):
            design(means(1), 10**12)
