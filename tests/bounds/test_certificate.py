"""Both ends of a worst case, recomputed from its certificate in mpmath by the formulas of docs/proofs.md."""

import itertools
import json

import mpmath as mp
import numpy as np
import pytest

import permmix as pm

COUNTS = 160


def masses(family, atom):
    if family.startswith("Poisson"):
        return [mp.exp(-atom) * mp.mpf(atom) ** x / mp.factorial(x) for x in range(COUNTS)]
    if family.startswith("Gaussian"):  # the trapezoid rule
        return [mp.npdf(x / 8, atom) / 8 for x in range(-120, 121)]
    return list(map(mp.mpf, atom))


def psi(h):
    return mp.loggamma(h + 1) + h - h * mp.log(h) if h else 0


def lower_end(certificate):
    lower = certificate["lower"]
    laws, h = [masses(certificate["space"]["family"], atom) for atom in lower["atoms"]], lower["counts"]
    nodes = [(column, mp.fdot(h, column)) for column in zip(*laws, strict=True) if any(column)]
    atoms = range(len(h))
    overlap = [[mp.fsum(f[a] * f[b] / total for f, total in nodes) for b in atoms] for a in atoms]
    if lower["counts_are_proportions"]:
        scaled = mp.matrix([[mp.sqrt(h[a] * h[b]) * overlap[a][b] for b in atoms] for a in atoms])
        return -mp.fsum(mp.log(1 - value**2) for value in sorted(mp.eigsy(scaled)[0])[:-1]) / 2
    assert sum(h) < 100
    permanent = mp.fsum(  # Ryser's formula, with equal columns grouped
        mp.fprod(
            (-1) ** (h[a] - s[a]) * mp.binomial(h[a], s[a]) * mp.fdot(overlap[a], s) ** h[a] for a in atoms
        )
        for s in itertools.product(*(range(count + 1) for count in h))
    )
    return mp.log(permanent) + sum(h) - psi(sum(h))


def majorant(cell, n):
    """Its eigenvalues with their multiplicities, and their sum."""
    log_gaps, left = [mp.mpf(gap) for gap in cell["log_gaps"]], mp.mpf(cell["capacity"])
    if n and cell["hazard_length"]:
        total = mp.log1p(mp.expm1(mp.mpf(cell["hazard_length"])) * (n - 1) / n)
        log_gaps, left = [max(gap, -total) for gap in log_gaps], min(left, total)
    tops = [-mp.expm1(gap) for gap in log_gaps]
    if n:
        left = min(left, sum(tops[: n - 1]) + max(n - 1 - len(tops), 0) * tops[-1])
    values = [max(min(top, left - sum(tops[:j])), 0) for j, top in enumerate(tops)]
    return [*((value, 1) for value in values), (tops[-1], (left - sum(values)) / tops[-1])], left


def log_product(spectrum, t=1):
    return -mp.fsum(repeats * mp.log(1 - t * value) for value, repeats in spectrum)


def halved(product, trace, m):
    leading = (1 - mp.log(mp.pi)) / 2 + mp.mpf(1) / (8 * m) - mp.mpf(1) / (12 * m + 1)
    return min(product, product / 2 + 0.103 * (1 + trace) + leading)


def spectral(cell, n):
    spectrum, trace = majorant(cell, n)
    length = mp.mpf(cell["hazard_length"] or "inf")
    product = min(log_product(spectrum), mp.mpf(cell["tail"]) - sum(cell["log_gaps"]), length)
    return min(halved(product, trace, 2), 0.544 * length + 0.17)


def series(cell, fewest, most, s):
    spectrum, trace = majorant(cell, most)
    second = mp.fsum(repeats * value**2 for value, repeats in spectrum) * fewest / (fewest - 1) / 2
    third = 4 * spectrum[0][0] * second / 3 if most != 2 else 0
    if s == 1:
        return mp.inf
    rest = s**4 * mp.expm1(halved(log_product(spectrum, 1 / s), trace / s, fewest)) if s else 0
    return mp.log1p((1 - s**2) * second + (1 - s) * third + rest)


def upper_end(certificate):
    upper, n = certificate["upper"], certificate["n"]
    cells, method = upper["cells"], upper["method"]

    def by_series(i):
        ranges = upper["item_ranges"]
        return max(series(cells[i], r["fewest"], r["most"], r["inverse_stretches"][i]) for r in ranges)

    if method == "truncated":
        (spectrum, trace), t = majorant(cells[0], n), n / (n + mp.mpf(upper["shift"]))
        product = log_product(spectrum, t)
        by_pivots = (product - mp.log(1 - t)) / 2 - psi(n) + min(0.103 * t * (1 + trace), 0.0453 * n)
        return -n * mp.log(t) + (min(product, by_pivots) if upper["shift"] >= 1 else product)
    if method.startswith("covering"):
        k = upper["copies"] * len(cells)
        counts = (k - n % k) * psi(n // k) + n % k * psi(n // k + 1) - psi(n)
        return counts + upper["copies"] * sum(
            min(spectral(c, None), by_series(i)) for i, c in enumerate(cells)
        )
    return by_series(0) if method == "series" else spectral(cells[0], n)


def certificate_of(space, n):
    return json.loads(json.dumps(pm.worst_case(space, n).certificate(), allow_nan=False))


@pytest.mark.parametrize(
    ("space", "n", "method"),
    [
        (pm.Interval(pm.Gaussian(), -1, 1), 100, "series"),
        (pm.Interval(pm.Gaussian(), -4, 4), 9, "truncated"),
        (pm.Interval(pm.Gaussian(), -2.5, 2.5), None, "spectral"),
        (pm.Interval(pm.Poisson(), 0, 0.5), 12, "series"),
        (pm.Interval(pm.Poisson(), 0, 40), None, "spectral"),
        (pm.Interval(pm.Poisson(), 1, 16), 12, "truncated"),
        (pm.Simplex(3, 0.01), 10, "truncated"),
        (pm.Finite(pm.Categorical(), 0.15 + 0.55 * np.eye(3)), 50, "series"),
    ],
    ids=str,
)
def test_both_ends_follow_from_the_certificate(space, n, method):
    certificate = certificate_of(space, n)
    assert certificate["upper"]["method"] == method
    with mp.workdps(60):
        assert 0 <= lower_end(certificate) / certificate["lower"]["value"] - 1 < 1e-7
        assert 0 <= certificate["upper"]["value"] / upper_end(certificate) - 1 < 1e-7


def test_a_covering_bound_follows_from_the_certificate():
    certificate = certificate_of(pm.Interval(pm.Gaussian(), -1e4, 1e4), 10**6)
    assert certificate["upper"]["method"].startswith("covering")
    assert certificate["lower"]["even_grid"]["atoms"] > 2000
    with mp.workdps(30):
        assert 0 <= certificate["upper"]["value"] / upper_end(certificate) - 1 < 1e-7


def test_the_eigenvalue_bounds_and_the_capacity_follow_from_the_listed_cells():
    upper = certificate_of(pm.Interval(pm.Poisson(), 1, 16), 12)["upper"]
    (cell,) = upper["cells"]

    def least_gap(low, high):
        pairs = list(zip(masses("Poisson", low), masses("Poisson", high), strict=True))
        weights = np.linspace(0.3, 0.8, 11).tolist()
        return min(mp.fsum(f * g / (beta * f + (1 - beta) * g) for f, g in pairs) for beta in weights)

    for edges, log_gap in zip(upper["edges_for_each_gap"], cell["log_gaps"], strict=True):
        assert (edges[0], edges[-1]) == (1, 16)
        assert 0 <= mp.log(min(itertools.starmap(least_gap, itertools.pairwise(edges)))) - log_gap < 5e-3
    top = [masses("Poisson", min(max(x, 1), 16))[x] for x in range(COUNTS)]
    bottom = list(map(min, masses("Poisson", 1), masses("Poisson", 16)))
    envelope = sum(top) + sum(bottom) - 1 - mp.fdot(map(mp.sqrt, top), map(mp.sqrt, bottom)) ** 2
    assert 0 <= cell["capacity"] - envelope < 1e-8


@pytest.mark.parametrize(
    "space", [pm.Simplex(3, 0), pm.Ball(2, 1), pm.Ball(3, 0), pm.Interval(pm.Binomial(2), 0, 1)], ids=str
)
@pytest.mark.parametrize("n", [2, None])
def test_every_kind_of_bound_has_a_certificate_in_strict_json(space, n):
    worst, certificate = pm.worst_case(space, n), certificate_of(space, n)
    assert [float(certificate[end]["value"]) for end in ("lower", "upper")] == [worst.lower, worst.upper]
