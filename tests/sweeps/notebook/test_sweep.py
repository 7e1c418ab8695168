"""`sweeps.sweep` in a script with no `__main__` guard."""

import os
import signal
import textwrap

import pytest

HEAD = """
import os, sys, time
import permmix as pm
import sweeps

OFF = {"report": {"enabled": False}, "tracking": {"enabled": False}}

def run(*measures, **settings):
    small = {"cluster": CLUSTER, "grid": {"size": [1, 2], "n": [10, 100]}, "name": "s"}
    return sweeps.sweep(measures=measures, **(OFF | small | settings))
"""


def write_script(folder, source, cluster="serial"):
    folder.write("script.py", f"CLUSTER = {cluster!r}\n{HEAD}{textwrap.dedent(source)}")


def run_script(folder, source, cluster="serial"):
    write_script(folder, source, cluster)
    said = folder.run(module="script")
    folder.wait_until(lambda: not folder.processes())
    return said


def counts(said):
    return [line.removeprefix("s: ") for line in said.splitlines() if line.endswith(" failed.")]


def test_python_and_the_command_give_one_table_and_share_points_and_the_caller_is_left_alone(folder):
    folder.write("mine.py", "def draw(point, k): return {'x': k * point.rng.random()}")
    source = """
        import gc, signal, psutil, mine

        def state():
            return dict(os.environ), gc.get_threshold(), list(map(signal.getsignal, (2, 15))), list(sys.path)

        before = state()
        measures = "spectrum", {"name": mine.draw, "k": [1, 2]}
        table = run(*measures, design="two_point", output="python")
        assert table.equals(sweeps.load("results/s"), check_metadata=True)
        started = psutil.Process().children()
        try:
            run("spectrun")
        except ValueError as error:
            print(error)
        run(*measures, design="two_point")
        assert psutil.Process().children() == started
        assert state() == before
        assert not {"ray", "matplotlib", "mlflow", "hydra"} & sys.modules.keys()
    """
    folder.sweep("measures=[spectrum,{name:mine.draw,k:[1,2]}]", "design=two_point")
    said = run_script(folder, source)
    assert counts(said) == ["0 reused, 8 computed, 0 failed.", "8 reused, 0 computed, 0 failed."]
    assert "Did you mean spectrum" in said


def test_a_computed_value_that_was_changed_in_the_users_module_is_refused(folder):
    folder.write("mine.py", "THIRD = 1 / 3\ndef f(point): return {'x': THIRD}")
    source = """
        import mine

        run(mine.f, dry_run=True)
        mine.THIRD = 0.5
        for measure in (mine.f, lambda point: {"x": mine.THIRD}):
            try:
                run(measure)
            except ValueError as error:
                print(error)
    """
    assert run_script(folder, source).count("mine.THIRD is not what importing mine gives") == 2


REDEFINING = """
    import importlib, pathlib
    pathlib.Path("helpers.py").write_text("def offset(): return 0")
    pathlib.Path("k.txt").write_text("0")
    import helpers

    def family(size):
        return pm.Interval(pm.Gaussian(), 0, WIDTH * size)

    def top(point):
        return {"top": point.space.high + helpers.offset() + int(open("k.txt").read())}

    def tops():
        return run(top, family=family, design="two_point", grid={"size": 1, "n": 10})["top"].to_pylist()

    WIDTH = 1
    assert tops() == tops() == [1]
    WIDTH = 2
    assert tops() == [2]
"""


def test_a_redefined_value_gives_new_numbers(folder):
    said = run_script(folder, REDEFINING)
    assert [line[0] for line in counts(said)] == ["0", "1", "0"]
    assert "__main__.family changed" in said


@pytest.mark.slow
def test_on_ray_edits_give_new_numbers_and_a_new_process_reuses_the_old(folder):
    more = """
    pathlib.Path("k.txt").write_text("10")
    assert tops() == [12]
    pathlib.Path("helpers.py").write_text("def offset(): return 100")
    importlib.reload(helpers)
    assert tops() == [112]
    """
    run_script(folder, REDEFINING + more, cluster="local")
    assert counts(run_script(folder, REDEFINING)) == ["1 reused, 0 computed, 0 failed."] * 3


@pytest.mark.slow
def test_a_lambda_is_scored_as_an_estimator(folder):
    source = """
        names = [lambda x: 0 * x]  # whose total risk is n times 2 squared
        table = run("estimators", estimators={"names": names}, design="two_point", grid={"size": 2, "n": 10})
        assert abs(table["lambda_mse"][0].as_py() - 40) <= 4 * table["lambda_mse_error"][0].as_py() + 1e-9
    """
    run_script(folder, source)


@pytest.mark.slow
def test_the_callers_own_ray_survives_and_a_stopped_sweep_frees_its_workers(folder):
    (folder.home / "ray_bootstrap_config.yaml").write_text("{}")
    folder.env |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    source = """
        import ray, tempfile, shutil
        from sweeps.errors import SweepError

        place = tempfile.mkdtemp(dir="/tmp")
        ray.init(num_cpus=1, include_dashboard=False, object_store_memory=10**8, _temp_dir=place)
        kept = ray.put(7)

        def stuck(point):
            time.sleep(0 if (point.size, point.n) == (1, 10) else 3000)
            raise KeyError("first")

        try:
            run(stuck, limits={"failures": 1})
        except SweepError as error:
            print(error)
        assert len(run(lambda point: {"x": 1})) == 4
        assert ray.get(kept) == 7 and ray.cluster_resources()["CPU"] == 1
        ray.shutdown()
        shutil.rmtree(place)
    """
    assert "Stopped at limits.failures=1" in run_script(folder, source, {"name": "local", "workers": 4})


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_finished_points_are_saved_and_nothing_is_left_when_the_caller_is_stopped(folder, number):
    source = """
        def slow(point):
            if point.n == 100:
                os.mkdir("WAITING".lower())  # so that no string names it as an input
                time.sleep(3000)
            return {"x": 1}

        try:
            run(slow)
        except KeyboardInterrupt:
            print("caught", len(run(slow, grid={"size": 1, "n": 10}, name="t")))
    """
    write_script(folder, source)
    process = folder.start(module="script")
    folder.wait_until((folder.path / "waiting").exists)
    os.killpg(process.pid, number)
    out, _ = process.communicate(timeout=300)
    folder.wait_until(lambda: not folder.processes())
    assert folder.table()["x"].to_pylist() == [1]
    if number == signal.SIGINT:
        assert "t: 1 reused" in out
        assert "caught 1" in out
