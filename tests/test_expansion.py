from itertools import product

import numpy as np
import pytest
from scipy import stats

import permmix as pm


def random_case(seed, n):
    """An overlap matrix, and the Rényi divergences between its members."""
    rng = np.random.default_rng(seed)
    family, atoms = [
        (pm.Gaussian(), rng.normal(0, 2, n)),
        (pm.Poisson(), rng.exponential(6, n)),
        (pm.GaussianScale(), np.exp(rng.normal(0, 3, n))),
        (pm.Gaussian(), rng.normal(0, 1.5, (n, 2))),
        (pm.Categorical(), rng.dirichlet([0.3] * 4, n)),
    ][seed % 5]
    renyi = np.array([[pm.renyi_half(family, a, b).value for b in atoms] for a in atoms])
    return pm.overlap_matrix(pm.Mixture(family, atoms)), renyi


def diameter(renyi, k):
    """D_k of a finite set, over every colouring."""
    colours = np.array(list(product(range(k), repeat=len(renyi))))
    return np.where(colours[:, :, None] == colours[:, None, :], renyi, 0).max(axis=(1, 2)).min()


@pytest.mark.parametrize("k", [1, 2, 3, 6])
def test_expansion_is_the_best_of_all_choices_of_sets(k):
    weights = np.random.default_rng(k).exponential(size=(6, 6)) ** 4
    weights += weights.T
    labels = np.array(list(product(range(k + 1), repeat=6)))
    sets = (labels[:, None, :] == np.arange(k)[:, None]).astype(float)
    sets = sets[sets.any(axis=2).all(axis=1)]
    expected = (((sets @ weights) * (1 - sets)).sum(axis=2) / (sets @ weights.sum(axis=1))).max(axis=1).min()
    found = pm.expansion(weights, k)
    assert found.value == pytest.approx(expected)
    assert max(pm.conductance(weights, each) for each in found.sets) == pytest.approx(expected)
    assert len(found.sets) == k
    assert len(set().union(*found.sets)) == sum(map(len, found.sets))


@pytest.mark.parametrize("seed", range(10))
def test_lemmas_2_1_to_2_4_and_eq_24_hold(seed):
    matrix, renyi = random_case(seed, 11)
    gaps = np.append(np.nan, 1 - np.linalg.eigvalsh(matrix)[::-1])  # gaps[k] is 1 − λ_k
    rho = {k: pm.expansion(matrix, k).value for k in range(2, 12)}
    for k in rho:  # Lemma 2.3, with Cheeger's constant at k = 2 and with C = 2 beyond
        assert gaps[k] / 2 <= rho[k] + 1e-12 <= (np.sqrt(2) if k == 2 else 2 * k**2) * np.sqrt(gaps[k])
        assert 2 * k > 11 or rho[k] <= 2 * np.sqrt(gaps[2 * k] * np.log(k))
    for k in (1, 2):
        assert rho[5 * k] >= np.exp(-diameter(renyi, k)) / 4  # eq. 24
        assert gaps[k + 1] >= np.exp(-diameter(renyi, k)) - 1e-12  # which sharpens Lemma 2.1
    assert gaps[10] >= np.exp(-2 * diameter(renyi, 1)) / np.log(5)  # Lemma 2.1, with c = 1
    for size, i in product(range(1, 11), range(11)):
        if i < size:  # Lemma 2.4, for S = {0, …, size − 1} and every t at which T grows
            t, reached = np.sort(renyi[i, size:]), np.arange(1, 12 - size)
            assert matrix[i, size:].sum() >= (reached / (size + reached) * np.exp(-t)).max() - 1e-12


def test_singular_members_have_no_expansion():
    matrix = pm.overlap_matrix(pm.Mixture(pm.ScipyFamily(stats.uniform), [0, 0.5, 4]))
    found = pm.expansion(matrix, 2)
    assert (found.value, sorted(found.sets)) == (0, [(0, 1), (2,)])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: pm.expansion(np.eye(19), 2), "limit of 18"),
        (lambda: pm.expansion(np.eye(3), 4), "k must be"),
        (lambda: pm.expansion([[1, 2], [3, 1]], 2), "symmetric"),
        (lambda: pm.conductance(np.eye(3), []), "non-empty"),
        (lambda: pm.conductance(np.eye(3), [3]), "from 0 to 2"),
    ],
)
def test_bad_graphs_are_refused(call, words):
    with pytest.raises(ValueError, match=words):
        call()
