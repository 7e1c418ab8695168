import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist, pdist

import permmix as pm
from permmix.designs import DESIGNS, Clusters, Sparse, TwoPoint, Uniform

SPACES = [
    pm.Interval(pm.Gaussian(), -3, 3),
    pm.Interval(pm.Poisson(), 4, 30),
    pm.Interval(pm.GaussianScale(), 0.1, 10),
    pm.Interval(pm.ScipyFamily(stats.gamma), 1, 5),
    *(pm.Ball(dim, 3) for dim in (1, 2, 3, 7)),
    *(pm.Simplex(categories, 0.01) for categories in (2, 3, 90)),
]


def contains(space, atoms):
    if isinstance(space, pm.Ball):
        return atoms.shape[1] == space.dim and np.linalg.norm(atoms, axis=1).max() <= space.radius
    if isinstance(space, pm.Simplex):
        return atoms.shape[1] == space.categories and atoms[:, 0].min() >= space.floor
    return space.low <= atoms.min() <= atoms.max() <= space.high


@pytest.mark.parametrize("space", SPACES, ids=lambda space: type(space).__name__)
@pytest.mark.parametrize(
    "name", [name for name, kind in DESIGNS.items() if not kind.families and name != "worst"]
)
def test_every_design_places_n_distinct_members_in_every_class(name, space):
    for n in (2, 3, 17, 10**12 + 1):
        mixture = DESIGNS[name]()(space, n, rng=0)
        assert (mixture.n, mixture.family) == (n, space.family)
        assert contains(space, mixture.atoms)
        assert len(mixture.distinct.atoms) == len(mixture.atoms) > 1
        assert np.array_equal(mixture.atoms, DESIGNS[name]()(space, n, rng=0).atoms)


@pytest.mark.parametrize(
    ("space", "diameter"),
    [(pm.Ball(3, 2), 4), (pm.Simplex(2, 0.01), np.log(100)), (pm.Simplex(5, 0.01), 2 * np.log(100))],
)
def test_two_points_are_a_farthest_pair(space, diameter):
    assert pm.renyi_half(space.family, *TwoPoint()(space, 2).atoms).value == pytest.approx(diameter)


@pytest.mark.parametrize("space", [pm.Ball(2, 1), pm.Ball(3, 1), pm.Simplex(4, 0)], ids=str)
def test_uniform_atoms_leave_no_hole_wider_than_their_spacing(space):
    natural = np.sqrt if isinstance(space, pm.Simplex) else np.asarray
    atoms = natural(Uniform()(space, 64).atoms)
    members = natural(space.from_unit(space.random_points(3000, np.random.default_rng(1))))
    assert cdist(members, atoms).min(axis=1).max() < 1.3 * pdist(atoms).min()


def test_clusters_cover_their_share_of_an_interval():
    atoms = Clusters(clusters=2, atoms=2, fill=0.2)(pm.Interval(pm.Gaussian(), 0, 10), 8).atoms
    np.testing.assert_allclose(atoms, [0, 1, 9, 10])


@pytest.mark.parametrize(
    ("space", "atoms"),
    [
        (pm.Interval(pm.GaussianScale(), 0.1, 10), [1, 10]),
        (pm.Ball(2, 3), [[0, 0], [3, 0]]),
        (pm.Simplex(3, 0.25), [[1, 0, 0], [0.25, 0.75, 0]]),
    ],
)
def test_sparse_signals_stand_against_the_null_member(space, atoms):
    mixture = Sparse()(space, 100)
    assert (mixture.atoms.tolist(), mixture.counts.tolist()) == (atoms, [90, 10])
