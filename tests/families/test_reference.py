import json
from pathlib import Path

import numpy as np
import pytest

import permmix as pm

FAMILIES = {
    "gaussian": pm.Gaussian(),
    "poisson": pm.Poisson(),
    "gaussian_scale": pm.GaussianScale(),
    "categorical": pm.Categorical(),
}
CASES = json.loads((Path(__file__).parents[1] / "reference" / "mixtures.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["family"])
def test_every_family_matches_the_reference_values(case):
    mixture = pm.Mixture(FAMILIES[case["family"]], case["atoms"], case["counts"])
    found, gaps = pm.log1p_chi2(mixture), np.array(case["log_gaps"])
    assert found.kind == "exact"
    assert abs(found.value - case["log1p_chi2"]) <= min(1e-9, 1e-6 * case["log1p_chi2"])
    assert (np.abs(pm.spectrum(mixture).log_gaps - gaps) <= np.minimum(1e-8, -1e-6 * gaps) + 1e-17).all()
