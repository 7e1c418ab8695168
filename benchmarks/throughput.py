"""Points a second for a point of about 1 ms: a sweep beside Ray Tune, bare batched Ray and xyzpy.

Run from the checkout, with the extra `bench` installed: python benchmarks/throughput.py [POINTS]

Each contender is a fresh process on every core, timed from start to exit, once on a few points and once on
many. `whole run` is the second run's rate. `steady` is the rate of the points that it adds to the first.

A point is a Python loop that runs for 1 ms of its thread's CPU time. A fixed number of steps would not be the
same work for every contender: on a shared host their cost swings by a factor of two within seconds.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CORES, NS, BATCH = os.cpu_count() or 1, list(range(2, 22)), 500
FEW, TUNE_POINTS = 40, 300


def work(size: float, n: int) -> float:
    end = time.thread_time() + 1e-3
    while time.thread_time() < end:
        sum(step * step % 7 for step in range(100))
    return size * n


def measure(point) -> dict[str, float]:
    return {"x": work(point.size, point.n)}


def sizes(points: int) -> list[float]:
    return [float(size) for size in range(1, points // len(NS) + 1)]


def start_ray():
    import ray

    ray.init(address="local", num_cpus=CORES, include_dashboard=False, object_store_memory=256 * 2**20)
    return ray


def bare_ray(points: int) -> None:
    ray = start_ray()
    task = ray.remote(lambda batch: [work(*point) for point in batch])
    grid = [(size, n) for size in sizes(points) for n in NS]
    results = ray.get([task.remote(grid[start : start + BATCH]) for start in range(0, points, BATCH)])
    assert sum(map(len, results)) == points


def ray_tune(points: int) -> None:
    start_ray()
    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback

    callback = MLflowLoggerCallback(f"sqlite:///{Path.cwd()}/mlflow.db", experiment_name="tune")
    results = tune.Tuner(
        lambda config: {"x": work(**config)},
        param_space={"size": tune.grid_search(sizes(points)), "n": tune.grid_search(NS)},
        tune_config=tune.TuneConfig(reuse_actors=True),
        run_config=tune.RunConfig(storage_path=str(Path.cwd()), callbacks=[callback], verbose=0),
    ).fit()
    assert (len(results), results.num_errors) == (points, 0)


def xyzpy_plain(points: int) -> None:
    import xyzpy

    harvester = xyzpy.Harvester(xyzpy.Runner(work, "x"), "results.h5")
    harvester.harvest_combos({"size": sizes(points), "n": NS}, num_workers=CORES, verbosity=0)
    assert harvester.full_ds["x"].count() == points


def xyzpy_batched(points: int) -> None:
    import xyzpy

    harvester = xyzpy.Harvester(xyzpy.Runner(work, "x"), "results.h5")
    crop = harvester.Crop("crop", batchsize=BATCH)
    crop.sow_combos({"size": sizes(points), "n": NS}, verbosity=0)
    crop.grow_missing(num_workers=CORES, verbosity=0)
    crop.reap()
    assert harvester.full_ds["x"].count() == points


SWEEPS = {
    "permmix by default: Parquet, MLflow and the report": [],
    "permmix with Parquet and MLflow": ["report.enabled=false"],
}
PEERS = {
    "Bare batched Ray, storing nothing": bare_ray,
    "xyzpy Harvester, to HDF5": xyzpy_plain,
    "xyzpy Crop in batches, to HDF5": xyzpy_batched,
    "Ray Tune, reused actors, MLflow callback": ray_tune,
}


def seconds(name: str, points: int) -> float:
    from sweeps.environment import ONE_THREAD, QUIET_MLFLOW, QUIET_RAY

    if name in SWEEPS:
        count = len(sizes(points))
        command = ["-m", "sweeps.run", "measures=[throughput.measure]", f"cluster.workers={CORES}"]
        command += [f"grid.size=lin:1:{count}:{count}", f"grid.n={NS}", *SWEEPS[name]]
    else:
        command = ["-c", f"import throughput; throughput.{PEERS[name].__name__}({points})"]
    with tempfile.TemporaryDirectory() as folder:
        # With this file in its home folder, the peers' Ray asks no cloud metadata address who hosts it.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        environment = os.environ | ONE_THREAD | QUIET_RAY | QUIET_MLFLOW
        environment |= {"HOME": folder, "PYTHONPATH": f"{ROOT}:{ROOT / 'benchmarks'}"}
        environment["RAY_worker_niceness"] = "0"  # as in a sweep
        start = time.perf_counter()
        run = subprocess.run([sys.executable, *command], cwd=folder, env=environment, capture_output=True)
        if run.returncode:
            sys.exit((run.stdout + run.stderr).decode())
        return time.perf_counter() - start


def main(points: int = 40_000) -> None:
    sys.path.insert(0, str(ROOT))
    print(f"{CORES} cores, so at most {CORES * 1000:,} points a second.\n")
    print("| | Points | Start-up, s | Whole run, points/s | Steady, points/s ", end="")
    print("| Default ÷ this: whole, steady | Without the report ÷ this |\n|---|--:|--:|--:|--:|--:|--:|")
    ours = []
    for name in (*SWEEPS, *PEERS):
        many = len(sizes(min(points, TUNE_POINTS) if PEERS.get(name) is ray_tune else points)) * len(NS)
        short, long = seconds(name, FEW), seconds(name, many)
        whole, steady = many / long, (many - FEW) / (long - short)
        if name in SWEEPS:
            ours.append((whole, steady))
        ratios = " | ".join(f"{a / whole:.2f}, {b / steady:.2f}" for a, b in ours) if name in PEERS else "|"
        print(f"| {name} | {many:,} | {short:.1f} | {whole:,.0f} | {steady:,.0f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
