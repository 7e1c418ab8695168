import os
import sys

import hydra
import pytest
import yaml

from sweeps.config.cli import requested_sweeps
from sweeps.config.compose import compose_settings
from sweeps.errors import SettingsError
from sweeps.measures.point import Point


@pytest.fixture
def parse(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: requested_sweeps(arguments)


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
        ("--multiran", "--multiran"),
        ("--config-dir=absent", "not a folder"),
        ("--config-name=absent", "absent.yaml"),
        ("hydra.mode=MULTIRUN", "--multirun"),
        ("poisson", "KEY=VALUE"),
        ("family=[]", "family"),
        *(
            (f"name={name}", "name")
            for name in ["..", "../up", "/abs", "a/b", "a\\b", "", "Cache", "mlflow.db"]
        ),
    ],
)
def test_bad_settings_are_refused_in_one_line_that_names_them(parse, argument, named):
    with pytest.raises(SettingsError) as refusal:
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
    with pytest.raises(SettingsError, match="hides it"):
        parse("--config-dir=conf")


def test_a_range_that_yaml_reads_in_base_60_is_refused(parse, tmp_path):
    (tmp_path / "mine.yaml").write_text("defaults: [sweep, _self_]\ngrid:\n  size: 1:30:5\n")
    with pytest.raises(SettingsError, match="line 3"):
        parse("--config-dir=.", "--config-name=mine")


def test_a_number_that_yaml_reads_in_base_8_is_refused(parse, tmp_path):
    (tmp_path / "mine.yaml").write_text("defaults: [sweep, _self_]\ngrid:\n  n: [005, 010]\n")
    with pytest.raises(SettingsError, match="010 in base 8"):
        parse("--config-dir=.", "--config-name=mine")


def test_a_refused_file_of_settings_leaves_no_record_of_the_command(parse, tmp_path):
    (tmp_path / "study.yaml").write_text("seed: 1\n")
    with pytest.raises(SettingsError, match="missing"):
        parse("--config-dir=.", "--config-name=study", "seed=2")
    assert [path.name for path in tmp_path.iterdir()] == ["study.yaml"]


def test_showing_the_settings_asks_for_no_sweep(parse, capsys):
    assert parse("family=poisson", "tracking.uri=http://me:hunter2@host", "--cfg", "job") == []
    shown = capsys.readouterr().out
    assert all(line in shown for line in ("name: poisson", "atoms: 64", "log:10:1e12:12", "//***@host"))


def test_a_refused_url_is_not_repeated(parse):
    with pytest.raises(SettingsError, match=r"tracking\.uri") as refusal:
        parse("tracking.uri=me:hunter2@host:5000")
    assert "hunter2" not in str(refusal.value)


def test_a_familys_setting_draws_alike_however_it_is_typed(parse):
    cases = [parse("family=poisson_range", f"family.low={low}")[0].jobs[0].case for low in ("1", "1.0", "2")]
    whole, pointed, other = (Point(case, 1.0, 10, "any").rng.random() for case in cases)
    assert whole == pointed != other


@pytest.mark.parametrize("place", range(3))
def test_a_flag_may_stand_anywhere(parse, place):
    words = ["grid.n=10", "grid.size=1,2"]
    words.insert(place, "--multirun")
    grids = [(sweep.grid.sizes.tolist(), sweep.grid.ns.tolist()) for sweep in parse(*words)]
    assert grids == [([1], [10]), ([2], [10])]


def test_a_multirun_takes_ranges_lists_and_text(parse):
    sweeps = parse("-m", "seed=range(2)", "grid.n=[10,20],[30]", "name=é${seed}", "output=007")
    found = [(sweep.jobs[0].case.seed, sweep.grid.ns.tolist()) for sweep in sweeps]
    assert found == [(0, [10, 20]), (0, [30]), (1, [10, 20]), (1, [30])]
    assert {(sweep.name[:2], sweep.output.name) for sweep in sweeps} == {("é0", "007"), ("é1", "007")}


def test_a_users_file_can_choose_a_family_and_be_overridden(parse, tmp_path):
    folder = tmp_path / "l'été, (2)"
    folder.mkdir()
    (folder / "study.yaml").write_text("defaults: [sweep, override family: poisson, _self_]\ngrid: {size: 3}")
    flags = ("--config-dir", str(folder), "seed=4", "--config-name", "study.yaml")
    for extra, family in [((), "poisson"), (("family=gaussian_ball",), "gaussian_ball")]:
        (sweep,) = parse(*extra, *flags)
        case = sweep.jobs[0].case
        assert (case.family.name, case.seed, sweep.grid.sizes.tolist()) == (family, 4, [3])


def test_the_help_lists_flags_choices_and_the_commands_own_values(parse, capsys):
    assert parse("family=gaussian_ball", "--help", "family.dim=3") == []
    shown = capsys.readouterr().out
    assert all(text in shown for text in ("--multirun", "cluster: local, remote", "two_point", "dim: 3"))


def test_the_settings_of_each_sweep_are_shown_as_yaml(parse, capsys):
    parse("seed=1,2", "--cfg", "job", "-m")
    assert [config["seed"] for config in yaml.safe_load_all(capsys.readouterr().out)] == [1, 2]


def test_composing_leaves_the_callers_process_and_hydra_as_they_were(tmp_path, capsys):
    (tmp_path / "theirs.yaml").write_text("answer: 42")
    before = list(sys.argv), dict(os.environ)
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.3"):
        assert len(compose_settings(["family=[gaussian,poisson]"])) == 2
        with pytest.raises(ValueError, match="absent"):
            compose_settings(["measures=[absent.f]"])
        assert hydra.compose("theirs").answer == 42
    assert (sys.argv, dict(os.environ)) == before
    assert capsys.readouterr() == ("", "")
