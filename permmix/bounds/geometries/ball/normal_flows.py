"""Upper bounds on the flows among normals with vector means, which need no integral in many dimensions."""

import math

import numpy as np
import scipy

from permmix._numerics.types import Floats
from permmix.bounds.geometries.ball.regular_simplex import MAX_DISTANCE, off_diagonal_mass
from permmix.bounds.geometries.equal_counts import EqualCountCandidate
from permmix.bounds.geometries.interval.family_bounds.gaussian import normal_log_gaps
from permmix.families import Gaussian
from permmix.mixture import Mixture

MAX_SOLID_DIM = 3  # cost model: any atoms in this many dimensions have an exact channel


def normal_candidate(family: Gaussian, atoms: Floats) -> EqualCountCandidate:
    """Step 17: two atoms' flow is at most what it would be with no others, which is half their gap."""
    distances = scipy.spatial.distance.pdist(atoms) / family.sigma * (1 - 1e-14)
    log_gaps = -(distances**2) / 8
    near = distances**2 < distances.min() ** 2 + 80
    # Rounded down, so that many atoms need only a few integrals.
    distinct, places = np.unique(np.floor(distances[near] * 4096) / 4096, return_inverse=True)
    log_gaps[near] = normal_log_gaps(distinct, above=True)[places]
    log_flows = log_gaps - math.log(2)
    k, closest = len(atoms), float(distances.min())
    if k > MAX_SOLID_DIM + 1 and distances.max() < min(closest * (1 + 1e-12), MAX_DISTANCE):  # step 30
        log_flows = np.minimum(log_flows, math.log(off_diagonal_mass(k, closest) / (k - 1)))
    summable = min(atoms.shape[1], k - 1) <= MAX_SOLID_DIM
    support = Mixture(family, atoms)
    return EqualCountCandidate.of(support, scipy.spatial.distance.squareform(log_flows), summable)
