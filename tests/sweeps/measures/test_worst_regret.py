"""The measure `worst_regret` describes the class, whatever the design."""

from sweeps.measures.builtin import BUILT_IN
from sweeps.measures.point import Case, NamedOptions, Point


def measured(design, seed):
    point = Point(Case(NamedOptions("gaussian"), NamedOptions(design), seed), 2.0, 10, "worst_regret")
    return BUILT_IN["worst_regret"].function(point)


def test_the_draws_depend_on_the_seed_and_not_on_the_design_as_the_caches_key_says():
    row = measured("uniform", 0)
    assert BUILT_IN["worst_regret"].inputs == ("family", "seed")
    assert row["worst_regret_gap"] == measured("sparse", 0)["worst_regret_gap"]
    assert row["worst_regret_gap"] != measured("uniform", 1)["worst_regret_gap"]
    assert row["worst_regret_counts"].sum() == 10
    assert 0 < row["worst_regret_gap"].value < row["worst_regret_gap_upper"]
