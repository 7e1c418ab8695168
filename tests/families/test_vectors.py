from itertools import product

import numpy as np
import pytest
from scipy.stats import special_ortho_group

import permmix as pm

G = pm.Gaussian()


def grid(*axes):
    """The product of scalar mixtures, each given as atoms and counts."""
    counts = [np.prod(each) for each in product(*(counts for _, counts in axes))]
    return pm.Mixture(G, list(product(*(atoms for atoms, _ in axes))), counts)


def turned(mixture, dim):
    """The same mixture, rotated into more dimensions and shifted, so that no coordinate factors."""
    atoms = mixture.atoms.reshape(len(mixture.atoms), -1)
    rotation = special_ortho_group.rvs(dim, random_state=1)[: atoms.shape[1]]
    return pm.Mixture(mixture.family, atoms @ rotation + 5, mixture.counts)


def by_definition(mixture, step):
    axes = [
        np.arange(low - 8, high + 8, step)
        for low, high in zip(mixture.atoms.min(0), mixture.atoms.max(0), strict=True)
    ]
    x = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))
    thetas = np.repeat(mixture.atoms, mixture.counts, axis=0)
    masses = np.exp(-((x[:, None] - thetas) ** 2).sum(axis=2) / 2) * (step / np.sqrt(2 * np.pi)) ** len(axes)
    return masses.T @ (masses / masses.sum(axis=1, keepdims=True))


@pytest.mark.parametrize(("dim", "spread", "step"), [(2, 0.3, 0.2), (2, 3, 0.05), (3, 0.7, 0.25)])
def test_the_overlap_of_random_means_follows_the_definition(dim, spread, step):
    mixture = pm.Mixture(G, spread * np.random.default_rng(dim).normal(size=(5, dim)), [1, 2, 1, 1, 1])
    np.testing.assert_allclose(pm.overlap_matrix(mixture), by_definition(mixture, step), atol=1e-10)


@pytest.mark.parametrize(
    "axes",
    [
        [([0, 1e-3], [1, 1]), ([0, 2e-3], [3, 5])],
        [([0, 1e-5, 3], [2, 2, 2]), ([0, 2], [1, 1])],
        [([0, 24], [1, 1]), ([0, 20], [2, 1])],
        [([0, 90], [1, 1]), ([0, 1], [2, 1])],
        [([0, 6], [10**9, 2]), ([0, 1], [5, 5])],
        [([0, 1], [10**6, 1]), ([0, 0.3], [10**6, 1])],
        [([0, 4], [10**4, 10**4]), ([0, 1], [7, 1]), ([0, 2.5], [100, 300])],
    ],
)
def test_the_lattice_agrees_with_the_product_of_scalar_spectra(axes):
    factors = [pm.spectrum(pm.Mixture(G, *axis)) for axis in axes]
    eigenvalues = sorted(map(np.prod, product(*(factor.eigenvalues for factor in factors))), reverse=True)
    for mixture in (grid(*axes), turned(grid(*axes), 5)):
        found = pm.spectrum(mixture)
        np.testing.assert_allclose(found.eigenvalues, eigenvalues, rtol=1e-7, atol=1e-17)
        assert found.log_gaps[0] == pytest.approx(min(factor.log_gaps[0] for factor in factors), rel=1e-8)
    exact, lattice = pm.log1p_chi2(grid(*axes), rng=0), pm.log1p_chi2(turned(grid(*axes), 5), rng=0)
    assert abs(exact.value - lattice.value) <= exact.error + lattice.error


def test_a_product_grid_is_exact_in_any_dimension():
    one = pm.spectrum(pm.Mixture(G, [0, 3], [4, 1])).eigenvalues[1]
    found = pm.spectrum(grid(*[([0, 3], [4, 1])] * 7)).eigenvalues
    np.testing.assert_allclose(found, one ** np.sort([i.bit_count() for i in range(128)]), rtol=1e-10)


def test_means_on_a_line_are_scalar_means():
    line = pm.Mixture(pm.Gaussian(2.0), [0, 1, 5, 700], [3, 4, 5, 6])
    np.testing.assert_allclose(pm.spectrum(turned(line, 9)).log_gaps, pm.spectrum(line).log_gaps, rtol=1e-9)


def limiting_gap(axes):
    """Of a product of two-atom axes, from theirs: each eigenvector of the grid is a product of the axes'."""
    lambdas = np.array([pm.spectrum(pm.Mixture(G, *axis)).eigenvalues[1] for axis in axes])
    total = 0
    for i, (atoms, counts) in enumerate(axes):
        own = pm.regret_gap(pm.Mixture(G, atoms, [10**12 * h // sum(counts) for h in counts])).value
        others = np.prod(list(product(*([1, each] for each in np.delete(lambdas, i)))), axis=1)
        total += own * (1 - lambdas[i]) * (others**2 / (1 - lambdas[i] * others)).sum()
    return total


@pytest.mark.parametrize("side", [0.3, 3, 6, 10])
def test_the_regret_gap_of_a_grid_follows_from_its_axes(side):
    axes = [([0, side], [10**6, 10**6]), ([0, 2], [10**6, 3 * 10**6])]
    found = pm.regret_gap(grid(*axes))
    assert abs(found.value - limiting_gap(axes)) <= found.error + 1e-5 * found.value
    assert found.error < 0.01 * found.value


@pytest.mark.parametrize(
    ("atoms", "words"),
    [(np.eye(5), "span 4 dimensions"), ([[0, 0, 0], [1, 0, 0], [0, 900, 0], [0, 0, 900]], "table entries")],
)
def test_means_past_the_limits_are_refused_with_the_remedy(atoms, words):
    with pytest.raises(ValueError, match=f"{words}.*permmix.sampled"):
        pm.spectrum(pm.Mixture(G, atoms))


def test_observations_of_another_dimension_are_refused():
    with pytest.raises(ValueError, match="shape of a mean"):
        pm.separable_oracle(pm.Mixture(G, np.eye(2)), [0.0, 1.0])


@pytest.mark.parametrize(("side", "count"), [(0.02, 6), (3, 30), (10, 300)])
def test_sampled_nodes_are_labelled_and_their_errors_are_calibrated(side, count):
    mixture = grid(*[([0, side], [count, count])] * 4)

    def quantities(mixture):
        return np.append(pm.log1p_chi2(mixture, method="saddle").value, pm.spectrum(mixture).log_gaps[0])

    found = [pm.sampled(quantities, mixture, nodes=4096, rng=seed) for seed in range(12)]
    scores = np.array([(each.value - quantities(mixture)) / each.error for each in found])
    assert {each.kind for each in found} == {"sampled"}
    assert np.all(np.abs(np.log(np.sqrt((scores**2).mean(axis=0)))) < np.log(3))
    assert (np.abs(scores) > 3).sum() <= 1
    assert np.abs(scores).max() < 10


def test_the_sampled_regret_gap_in_four_dimensions_follows_from_its_axes():
    axis = [0, 2], [500, 500]
    found = pm.sampled(pm.regret_gap, grid(*[axis] * 4), rng=0)
    assert abs(found.value - limiting_gap([axis] * 4)) < 4 * found.error < 0.05 * found.value


def test_a_coarse_lattice_shows_in_the_regret_gaps_error():
    axes = [([0, side], [10**3, 10**3]) for side in (5, 4, 3)]
    mixture = grid(*axes)
    found = pm.regret_gap(pm.Mixture(G, mixture.atoms, mixture.counts * 100))
    assert 2e-5 * found.value < found.error < 4e-3 * found.value
    assert abs(found.value - limiting_gap(axes)) < found.error


def test_means_so_far_apart_that_their_links_round_are_refused_with_the_remedy():
    with pytest.raises(ValueError, match="table entries"):
        pm.spectrum(pm.Mixture(pm.Gaussian(), [[0, 0], [9e13, 0], [0, 9e13]]))
