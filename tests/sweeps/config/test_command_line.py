import sys

import pytest

from sweeps.config.cli import requested_sweeps
from sweeps.errors import SweepError
from sweeps.measures.point import Point


@pytest.fixture
def parse(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HYDRA_FULL_ERROR", "1")

    def parse(*arguments):
        monkeypatch.setattr(sys, "argv", ["run.py", *arguments])
        return requested_sweeps()

    return parse


@pytest.mark.parametrize(("family", "ends"), [("gaussian", [0.05, 50]), ("poisson", [0.01, 2500])])
def test_default_grids(parse, family, ends):
    (sweep,) = parse(f"family={family}")
    assert len(sweep.grid.sizes) >= 40
    assert sweep.grid.sizes[[0, -1]].tolist() == ends
    assert sweep.grid.ns.tolist() == [10**k for k in range(1, 13)]


@pytest.mark.parametrize(
    ("argument", "named"),
    [
        ("famly=poisson", "famly"),
        ("family=poison", "Did you mean poisson"),
        ("grid.sizes=1", "grid.sizes"),
        ("+grid.sizes=1", "grid.sizes"),
        ("grid.n=10,100", "grid.n=[10,100]"),
        ("grid.size=[1,2", "grid.size"),
        ("design.atoms=0", "atoms"),
        ("design.atoms=2.5", "design.atoms"),
        ("measures=[]", "measures"),
        ("measures=[spectrun]", "Did you mean spectrum"),
        ("measures=[absent.f]", "absent"),
        ("measures=[math.pi]", "function of one point"),
        ("seed=1e30", "seed"),
        ("regret.rtol=-1", "regret.rtol"),
        ("cluster.workers=0", "cluster.workers"),
        ("output=gs://bucket/dir", "output"),
        ("family=[gaussian,poison]", "Did you mean poisson"),
        ("design=[uniform,unifrom]", "Did you mean uniform"),
        ("design.atoms=[]", "design.atoms"),
        ("seed=lin:0:1e5:100001", "limit"),
        ("seed=lin:1:5000:5000", "limit"),
        ("limits.seconds=0", "limits.seconds"),
        ("refine.tolerance=0", "refine.tolerance"),
        ("tracking.uri=host:5000", "tracking.uri"),
        ("dry_run=maybe", "dry_run"),
        *(
            (f"name={name}", "name")
            for name in ["..", "../up", "/abs", "a/b", "a\\b", "", "Cache", "mlflow.db"]
        ),
    ],
)
def test_bad_settings_are_refused_in_one_line_that_names_them(parse, argument, named):
    with pytest.raises(SweepError) as refusal:
        parse(argument)
    assert named in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_a_refusal_prints_one_line_and_leaves_nothing(folder):
    assert folder.run("grid.size=-1", status=2) == "error: grid.size must be positive, not -1.\n"
    assert not [*folder.path.iterdir(), *folder.home.iterdir()]


def test_names_and_paths_stay_text(parse, tmp_path):
    (sweep,) = parse("name=007", "output=l'été (2)/2027_01_02")
    assert (sweep.name, sweep.output) == ("007", tmp_path.resolve() / "l'été (2)/2027_01_02")
    assert parse("name=cafe\u0301")[0].name == "caf\u00e9"


def test_the_default_name_follows_the_table_and_not_its_spelling(parse):
    (first,) = parse("grid.size=[1,2]", "design.atoms=10")
    assert parse("grid.size=lin:1:2:2", "design.atoms=1e1", "cluster=serial")[0].name == first.name
    assert parse("grid.size=[1,2]", "design.atoms=11")[0].name != first.name


def test_a_list_of_families_gives_a_sweep_for_each(parse):
    sweeps = parse("family=[gaussian,poisson]", "seed=[0,1]", "output=Smith, 2027")
    assert [(one.jobs[0].case.family.name, len(one.jobs)) for one in sweeps] == [
        ("gaussian", 2),
        ("poisson", 2),
    ]


def test_sweeps_of_a_multirun_never_share_a_name(parse, tmp_path):
    sweeps = parse("--multirun", "family=gaussian,poisson", "name=both")
    assert [sweep.jobs[0].case.family.name for sweep in sweeps] == ["gaussian", "poisson"]
    assert len({sweep.name for sweep in sweeps}) == 2
    assert not list(tmp_path.iterdir())


def test_a_users_file_is_read_unless_a_built_in_would_hide_it(parse, tmp_path):
    (tmp_path / "conf").mkdir()
    for name in ("mine", "sweep"):
        (tmp_path / f"conf/{name}.yaml").write_text("defaults: [sweep, _self_]\ngrid:\n  n: [1e3, 50]\n")
    assert parse("--config-dir=conf", "--config-name=mine")[0].grid.ns.tolist() == [50, 1000]
    with pytest.raises(SweepError, match="hides it"):
        parse("--config-dir=conf")


def test_a_range_that_yaml_reads_in_base_60_is_refused(parse, tmp_path):
    (tmp_path / "mine.yaml").write_text("defaults: [sweep, _self_]\ngrid:\n  size: 1:30:5\n")
    with pytest.raises(SweepError, match="line 3"):
        parse("--config-dir=.", "--config-name=mine")


def test_a_number_that_yaml_reads_in_base_8_is_refused(parse, tmp_path):
    (tmp_path / "mine.yaml").write_text("defaults: [sweep, _self_]\ngrid:\n  n: [005, 010]\n")
    with pytest.raises(SweepError, match="010 in base 8"):
        parse("--config-dir=.", "--config-name=mine")


def test_a_refused_file_of_settings_leaves_no_record_of_the_command(parse, tmp_path):
    (tmp_path / "study.yaml").write_text("seed: 1\n")
    with pytest.raises(SweepError, match="missing"):
        parse("--config-dir=.", "--config-name=study", "seed=2")
    assert [path.name for path in tmp_path.iterdir()] == ["study.yaml"]


def test_showing_the_settings_asks_for_no_sweep(parse, capsys):
    assert parse("family=poisson", "tracking.uri=http://me:hunter2@host", "--cfg", "job") == []
    shown = capsys.readouterr().out
    assert all(line in shown for line in ("name: poisson", "atoms: 64", "log:10:1e12:12", "//***@host"))


def test_a_refused_url_is_not_repeated(parse):
    with pytest.raises(SweepError, match=r"tracking\.uri") as refusal:
        parse("tracking.uri=me:hunter2@host:5000")
    assert "hunter2" not in str(refusal.value)


def test_a_familys_setting_draws_alike_however_it_is_typed(parse):
    cases = [parse("family=poisson_range", f"family.low={low}")[0].jobs[0].case for low in ("1", "1.0", "2")]
    whole, pointed, other = (Point(case, 1.0, 10, "any").rng.random() for case in cases)
    assert whole == pointed != other
