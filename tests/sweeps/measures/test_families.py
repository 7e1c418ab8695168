import math

import pytest
from scipy import stats

import permmix as pm
from sweeps.config.cli import requested_sweeps
from sweeps.errors import SweepError
from sweeps.measures import builtin as measures
from sweeps.measures.point import Point
from sweeps.plan.fingerprint import code_to_ship

QUICK = ("report.enabled=false", "design=two_point", "grid.size=2", "grid.n=100")
LAWS = """
    from scipy import stats
    import permmix as pm
    from my_scale import SCALE

    def student(size, df):
        return pm.Interval(pm.ScipyFamily(lambda theta: stats.t(df, theta, SCALE)), -size, size)
"""
STUDENT = "# @package _global_\nfamily: {name: my_laws.student, df: 3}\ngrid: {size: 1}\n"


def value(family, atoms):
    return pytest.approx(pm.log1p_chi2(pm.Mixture(family, atoms, [50, 50])).value, rel=1e-9)


def point(monkeypatch, arguments):
    """The first point of the sweep that this command line asks for."""
    monkeypatch.setattr("sys.argv", ["run", *arguments.split()])
    (settings,) = requested_sweeps()
    return Point(settings.jobs[0].case, settings.grid.sizes[-1], int(settings.grid.ns[0]), "test")


@pytest.mark.parametrize(
    ("arguments", "family", "atoms"),
    [
        ("family=gaussian_scale", pm.GaussianScale(), [math.exp(-20), math.exp(20)]),
        ("family=gaussian_ball", pm.Gaussian(), [-12, 12]),
        ("family=gaussian_ball family.dim=3", pm.Gaussian(), [-6, 6]),
        ("family=poisson_range family.low=5 grid.size=2", pm.Poisson(), [5, 7]),
        (
            "family=categorical",
            pm.Categorical(),
            [[math.exp(-20), 1 - math.exp(-20), 0], [math.exp(-20), 0, 1 - math.exp(-20)]],
        ),
        (
            "family=binomial family.trials=3 grid.size=1",
            pm.Binomial(3),
            [1 / (1 + math.e), 1 / (1 + 1 / math.e)],
        ),
        (
            "family=randomised_response family.categories=2 grid.size=1",
            pm.Binomial(1),
            [1 / (1 + math.e), 1 / (1 + 1 / math.e)],
        ),
        ("family=scipy family.law=t +family.df=1", pm.ScipyFamily(stats.cauchy), [-20, 20]),
    ],
)
def test_each_family_sweeps_the_class_that_it_names(monkeypatch, arguments, family, atoms):
    row = measures.spectrum(point(monkeypatch, f"{arguments} design=two_point grid.n=100"))
    assert row["log1p_chi2"].value == row["kl_bound"].value == value(family, atoms)
    assert row["tv_bound"].value == pm.tv_bound(row["log1p_chi2"].value)


def test_a_class_too_large_for_a_witness_keeps_its_other_columns(monkeypatch):
    at = point(monkeypatch, "grid.size=1e5 grid.n=1e9")
    row = measures.bounds(at)
    assert row["witness_atoms"] is row["witness_counts"] is None
    assert 1e4 < row["worst"].lower < row["worst"].upper == row["bound_covering"]
    with pytest.raises(ValueError, match="limit of 2000 atoms"):
        pm.designs.Worst()(at.space, at.n)


def test_a_ball_past_three_dimensions_is_labelled_sampled(monkeypatch):
    at = point(monkeypatch, "family=gaussian_ball family.dim=5 design.atoms=8 grid.size=2 grid.n=1e6")
    row = measures.spectrum(at) | measures.regret(at, 0.05, 0)
    assert {row[name].kind for name in ("log_gaps", "log1p_chi2", "tv_bound", "regret_gap")} == {"sampled"}


@pytest.mark.parametrize("cluster", ["serial", pytest.param("local", marks=pytest.mark.slow)])
def test_a_users_family_sweeps_from_yaml_and_its_code_is_in_the_key(folder, cluster):
    folder.write("my_laws.py", LAWS)
    folder.write("conf/family/student.yaml", STUDENT)
    for scale in (1, 2):
        folder.write("my_scale.py", f"SCALE = {scale}")
        folder.sweep(
            "--config-dir", "conf", "family=student", f"cluster={cluster}", *QUICK, "measures=[spectrum]"
        )
        expected = value(pm.ScipyFamily(lambda theta: stats.t(3, theta)), [-2 / scale, 2 / scale])
        assert folder.table()["log1p_chi2"].to_pylist() == [expected]


def test_a_users_family_is_shipped_with_what_it_imports(folder, monkeypatch):
    folder.write("my_laws.py", LAWS)
    folder.write("my_scale.py", "SCALE = 1")
    monkeypatch.syspath_prepend(folder.path)
    assert {"my_laws.py", "my_scale.py"} <= {
        path.name for path in code_to_ship(["spectrum", "my_laws.student"])
    }


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("family=scipy family.law=gamma family.parameter=a", "θ = -2.0 is outside the family"),
        ("family=scipy family.law=laplas", "law must be a name in scipy.stats"),
        ("family.name=absent.law", "cannot load absent.law"),
        ("family.name=math.sqrt", "must return an Interval"),
    ],
)
def test_a_bad_family_is_refused_before_any_work(monkeypatch, arguments, words):
    with pytest.raises(SweepError, match=words):
        point(monkeypatch, f"{arguments} grid.size=2")
