"""A short run of benchmarks/calibration.py, which holds the full-size one."""

from collections import defaultdict

import numpy as np
import pytest

from benchmarks import calibration


@pytest.mark.parametrize(
    ("quantity", "cases"),
    [
        (calibration.chi2, 120),
        (calibration.permanent, 150),
        (calibration.oracle, 120),
        (calibration.gap, 40),
        (calibration.gap_summed, 60),
        (calibration.gap_categorical, 30),
    ],
)
def test_reported_errors_cover_the_true_ones_without_dwarfing_them(quantity, cases):
    found = defaultdict(list)
    for case in range(cases):
        for label, ratio in quantity(np.random.default_rng([7, case])):
            found[label].append(ratio)
    whole = np.concatenate([ratios for label, ratios in found.items() if "worst entry" not in label])
    assert np.mean(whole <= 3) >= 0.97
    assert max(map(max, found.values())) < 10
    approximate = [r for label, r in found.items() if "(sampled)" in label or "(asymptotic)" in label]
    assert all(np.median(ratios) > 0.1 for ratios in approximate if len(ratios) >= 15)
    assert max(map(len, approximate)) >= 15


@pytest.mark.slow
@pytest.mark.parametrize("quantity", calibration.STRUCTURED)
def test_reported_errors_cover_the_true_ones_on_structured_inputs(quantity):
    ratios = [r for case in range(30) for _, r in quantity(np.random.default_rng([7, case]), largest=120)]
    assert np.mean(np.less_equal(ratios, 3)) >= 0.95
    assert max(ratios) < 10
