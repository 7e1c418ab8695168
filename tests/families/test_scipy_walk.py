"""Every univariate law in scipy.stats gives the right value for two atoms, or is refused for its true cause.

With one observation from each of p and q, χ² = (1 − 2b)² for b = ∫ pq/(p + q). The reference finds b by
SciPy's tanh-sinh rule or by a plain sum, and shares no code with the library.
"""

import json
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, stats

import permmix as pm

SHAPES = json.loads((Path(__file__).parents[1] / "reference/scipy_shapes.json").read_bytes())["shapes"]
# Each value of these densities is itself a numerical integral or derivative, and takes milliseconds.
COSTLY = {"kstwo", "ksone", "levy_stable", "studentized_range"}
# SciPy's make_distribution refuses these.
NOT_CONVERTIBLE = {
    "levy_stable",
    "vonmises",
    "hypergeom",
    "nchypergeom_fisher",
    "nchypergeom_wallenius",
    "poisson_binom",
}
REFUSED = {
    "vonmises": "does not decay",
    # SciPy 1.17 cannot shift a distribution class that has a parameter named p.
    ("genhyperbolic", "class"): "SciPy cannot find the quantiles",
    ("geninvgauss", "class"): "SciPy cannot find the quantiles",
}
TRANSFORMS = {
    "plain": lambda law: law,
    "truncate": lambda law: stats.truncate(law, lb=0.3, ub=2.5),
    "abs": lambda law: stats.abs(law - 1),
    "exp": lambda law: stats.exp(law / 2),
    "log": lambda law: stats.log(stats.truncate(law, lb=0.1)),
    "affine": lambda law: 100.1 - 3 * law,
    "square": lambda law: law**2,
    "reciprocal": lambda law: 1 / stats.truncate(law, lb=0.1),
    "order_statistic": lambda law: stats.order_statistic(law, r=2, n=5),
    "Mixture": lambda law: stats.Mixture(
        [law, stats.Normal(mu=40, sigma=1e-3), law + 90], weights=[0.6, 0.1, 0.3]
    ),
}
CLASSES = {
    "Normal": lambda t: stats.Normal(mu=t),
    "Uniform": lambda t: stats.Uniform(a=t - 1, b=t + 2),
    "Logistic": lambda t: stats.Logistic() + t,
    "gamma": lambda t: stats.make_distribution(stats.gamma)(a=1.5 + t),
}


def value_of(make, atoms, counts=None):
    return pm.log1p_chi2(pm.Mixture(pm.ScipyFamily(make), atoms, counts))


def harmonic(p, q):
    return np.nan_to_num(p * q / (p + q), posinf=0)


def by_summing(p, q):
    with np.errstate(invalid="ignore"):
        return np.log1p((1 - 2 * harmonic(p, q).sum()) ** 2)


def density(law, x):
    """The rule comes closer to 0 than SciPy's ncf can be evaluated, and too close to matter."""
    return law.pdf(np.where(np.abs(x) < 1e-100, 1e-100, x))


def by_tanh_sinh(first, second, breaks=(), accuracy=1e-10):
    """Pieces on which the rule does not converge, as at a kink, are halved."""
    with warnings.catch_warnings(action="ignore"):
        cuts = [*breaks]
        for law in (first, second):
            cuts += [*law.support(), (law.ppf if hasattr(law, "ppf") else law.icdf)(0.5)]
        cuts = np.unique(cuts)
        low, high, overlap = cuts[:-1], cuts[1:], 0.0
        for _ in range(30):
            pieces = integrate.tanhsinh(
                lambda x: harmonic(density(first, x), density(second, x)),
                low,
                high,
                atol=accuracy / 1000,
                minlevel=3,
                maxlevel=4,
            )
            done = (pieces.error < accuracy / 1000) | (high - low < 1e-12)
            overlap += np.nansum(pieces.integral[done])
            low, high = low[~done], high[~done]
            if not len(low):
                return np.log1p((1 - 2 * overlap) ** 2)
            assert len(low) < 200, "the reference meets only noise"
            middle = np.where(
                np.isinf(low),
                high - 1 - abs(high),
                np.where(np.isinf(high), low + 1 + abs(low), (low + high) / 2),
            )
            low, high = np.append(low, middle), np.append(middle, high)
    raise AssertionError("the reference did not converge")


def by_cdf(first, second):
    """The masses of 100 and of 200 cells, and Richardson's extrapolation. It is good to about 5 digits."""
    low, high = second.support()[0], first.ppf(0.9999)
    low = low if np.isfinite(low) else second.ppf(1e-4)
    centre, scale = first.median(), first.ppf(0.75) - first.ppf(0.25)
    x = centre + scale * np.sinh(np.linspace(*np.arcsinh((np.array([low, high]) - centre) / scale), 201))
    p, q = first.cdf(x), second.cdf(x)
    coarse, fine = (by_summing(*(np.diff(c[::step], prepend=0, append=1) for c in (p, q))) for step in (2, 1))
    return fine + (fine - coarse) / 3


def assert_close(found, expected, slack=1e-8):
    assert abs(found.value - expected) <= found.error + slack
    assert found.error < 2e-6


def converted(name):
    generic = getattr(stats, name)
    names = (generic.shapes or "").replace(",", " ").split()
    return stats.make_distribution(generic)(**dict(zip(names, SHAPES[name], strict=True)))


def check_discrete(name, kind):
    generic, shapes, values = getattr(stats, name), SHAPES[name], np.arange(-200, 3000)
    with warnings.catch_warnings(action="ignore"):
        p = generic.pmf(values, *shapes)
    if kind == "class":  # These cannot be shifted, so the other member is a classic law.
        found = value_of(lambda t: generic(*shapes, loc=t) if t else converted(name), [0, 1])
    else:
        start = 0 if kind == "classic" else -7.3
        found = value_of(lambda t: generic(*shapes, loc=t), [start, start + 1])
    assert_close(found, by_summing(p[1:], p[:-1]), slack=1e-12)


def check_continuous(name, kind):
    generic, shapes = getattr(stats, name), SHAPES[name]
    step = float(np.ptp(generic.ppf([0.3, 0.7], *shapes)))
    if kind == "class":
        law = converted(name)
        found = value_of(lambda t: law + t, [0, step])
    elif kind == "shifted":
        found = value_of(lambda t: generic(*shapes, loc=2.5 * t - 7.3, scale=2.5), [0, step])
    else:
        found = value_of(lambda t: generic(*shapes, loc=t), [0, step])
    first, second = generic(*shapes), generic(*shapes, loc=step)
    if name in COSTLY:
        assert_close(found, by_cdf(first, second), slack=1e-4)
    else:
        assert_close(found, by_tanh_sinh(first, second))


def check_law(name, kind):
    check = check_discrete if isinstance(getattr(stats, name), stats.rv_discrete) else check_continuous
    if words := REFUSED.get(name, REFUSED.get((name, kind))):
        with pytest.raises(ValueError, match=words):
            check(name, kind)
    else:
        check(name, kind)


def check_transform(name, transform):
    def make(theta):
        return TRANSFORMS[transform](CLASSES[name](theta))

    breaks = {"Mixture": [-1, 0, 2, 3, 39.99, 40, 40.01, 89, 90, 91, 92, 93], "abs": [1]}.get(transform, [])
    assert_close(value_of(make, [0, 1]), by_tanh_sinh(make(0.0), make(1.0), breaks))


WALK = {
    f"{name}-{kind}": partial(check_law, name, kind)
    for name in SHAPES
    for kind in (["classic"] if name in COSTLY else ["classic", "shifted", "class"])
    if hasattr(stats, name) and not (kind == "class" and name in NOT_CONVERTIBLE)
} | {f"{name}-{way}": partial(check_transform, name, way) for name in CLASSES for way in TRANSFORMS}
QUICK = [case for case in WALK if case.partition("-")[0] not in COSTLY]
SAMPLE = set(np.random.default_rng(0).choice(QUICK, 16, replace=False))


@pytest.mark.parametrize(
    "case", [case if case in SAMPLE else pytest.param(case, marks=pytest.mark.slow) for case in WALK]
)
def test_a_law_gives_the_right_value_or_the_true_cause(case):
    WALK[case]()


@pytest.mark.slow
def test_the_walk_has_every_classic_law():
    generic = stats.rv_continuous | stats.rv_discrete
    assert {name for name in stats.__all__ if isinstance(getattr(stats, name), generic)} <= set(SHAPES)


@pytest.mark.parametrize(
    ("make", "atoms", "expected", "accuracy"),
    [
        (lambda t: stats.truncate(stats.Normal(mu=t), lb=0), [0, 3], 0.425051655886, 1e-11),
        (lambda t: stats.binom(10**7, t), [1e-6, 2e-6], 0.4206163464, 1e-10),
        (lambda t: stats.Binomial(n=10**7, p=t), [1e-6, 2e-6], 0.4206163464, 1e-10),
        (lambda t: stats.nct(1000, t), [0, 3], 0.4970595772, 1e-9),
    ],
    ids=["truncated", "many trials", "many trials as a class", "overflowing density"],
)
def test_laws_that_scipy_makes_awkward_have_their_reference_values(make, atoms, expected, accuracy):
    found = value_of(make, atoms)
    assert found.value == pytest.approx(expected, abs=min(accuracy, found.error + 1e-10))
    assert found.error < accuracy


class FailsBelow(stats.rv_continuous):
    """A normal law whose density overflows more than 6.5 below its mean, where the mass is 4e-11."""

    def _pdf(self, x):
        if np.any(x < -6.5):
            raise OverflowError("too large")
        return stats.norm.pdf(x)

    def _ppf(self, q):
        return stats.norm.ppf(q)


def test_a_density_that_fails_in_a_tail_is_refused_only_if_that_tail_matters():
    make = FailsBelow()
    assert_close(value_of(make, [0, 1]), pm.log1p_chi2(pm.Mixture(pm.Gaussian(), [0, 1])).value, slack=0)
    with pytest.raises(ValueError, match=r"cannot evaluate the density of the law at θ = 13\.0 near x"):
        value_of(make, [0, 13], [10**12] * 2)
    with pytest.raises(ValueError, match=r"cannot evaluate.*at x = 6\.4"):
        pm.separable_oracle(pm.Mixture(pm.ScipyFamily(make), [0, 13]), [6.4, 13])


@pytest.mark.parametrize(
    ("make", "atoms"),
    [
        (lambda t: stats.johnsonsb(4.3, 3.2, loc=t), [0, 1]),
        (lambda t: stats.poisson(3, loc=t), [0.1, 0.2]),
        (lambda t: stats.poisson(300, loc=t), [0, 0.5]),
    ],
)
def test_laws_with_disjoint_supports_are_not_blamed_on_underflow(make, atoms):
    assert value_of(make, atoms).value == pytest.approx(np.log(2), abs=1e-12)
    assert pm.renyi_half(pm.ScipyFamily(make), *atoms).value == np.inf


def test_listed_values_that_differ_by_the_rounding_of_a_shift_are_one_value():
    law = stats.rv_discrete(values=([0.1, 0.2, 0.3], [0.5, 0.3, 0.2]))
    expected = by_summing(np.array([0.5, 0.3, 0.2, 0]), np.array([0, 0.5, 0.3, 0.2]))
    assert_close(value_of(lambda t: law(loc=t), [0, 0.1]), expected, slack=0)
    x = pm.Mixture(pm.ScipyFamily(lambda t: law(loc=t)), [0.1], [200]).sample(rng=0)
    np.testing.assert_allclose(np.unique(x), [0.2, 0.3, 0.4])


def test_a_continuous_class_with_poles_at_whole_numbers_is_not_taken_for_a_discrete_one():
    beta = stats.make_distribution(stats.beta)
    expected = by_tanh_sinh(stats.beta(0.7, 0.7), stats.beta(0.9, 0.9))
    assert_close(value_of(lambda t: beta(a=t, b=t), [0.7, 0.9]), expected)


def test_a_wide_law_with_no_quantile_formula_is_summed_only_where_it_has_mass():
    make = partial(stats.betabinom, 10**7, b=10**6)
    assert_close(value_of(make, [1, 3]), by_summing(*(make(a).pmf(np.arange(2000)) for a in (1, 3))))


def test_mass_at_the_far_end_of_a_wide_support_still_makes_kl_infinite():
    family = pm.ScipyFamily(lambda n: stats.binom(n, 1e-6))
    assert pm.kl_divergence(family, 10**7 + 1, 10**7).value == np.inf


class HalfMass(stats.rv_continuous):
    def _pdf(self, x):
        return stats.norm.pdf(x) / 2

    def _ppf(self, q):
        return stats.norm.ppf(q)


@pytest.mark.parametrize(
    ("make", "atoms", "words"),
    [
        (lambda t: stats.gamma(0.2, loc=t), [1, 2], "too singular.*near x = [12]"),
        (lambda t: stats.norm(1e20, t), [1, 2], "too narrow for float64"),
        (stats.zipf, [1.01, 1.02], "heavy-tailed"),
        (lambda t: stats.make_distribution(stats.zipf)(a=t), [1.01, 1.02], "heavy-tailed"),
        (stats.pareto, [0.001, 0.002], "quantiles.*not all finite"),
        (stats.pareto, [0.02, 0.03], "heavy-tailed"),
        (lambda t: stats.vonmises(2, loc=t), [0, 1], "vonmises_line"),
        (HalfMass(), [0, 1], r"total mass of 0\.5"),
        (lambda t: stats.Binomial(n=5, p=0.5) + t, [0, 1], r"make\(0.0\) raised NotImplementedError"),
        (lambda t: stats.Normal(sigma=t), [-1, 1], "outside the family"),
        (stats.Normal, [0, 1], r"make\(0.0\) raised TypeError"),
    ],
)
def test_a_refusal_names_its_cause(make, atoms, words):
    with pytest.raises(ValueError, match=words):
        value_of(make, atoms)
