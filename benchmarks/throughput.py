"""Points a second for a point of about 1 ms: a sweep beside Ray Tune, bare batched Ray and xyzpy.

Run from the checkout, with the extra `bench` installed: python benchmarks/throughput.py [POINTS]

Each contender is a fresh process on every core, timed from start to exit, once on a few points and once on
many. `whole run` is the second run's rate. `steady` is the rate of the points that it adds to the first.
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


def spin(steps: int) -> float:
    return float(sum(step * step % 7 for step in range(steps)))


def work(size: float, n: int) -> float:
    return spin(int(os.environ["STEPS"])) + size * n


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


SWEEP = "permmix, with Parquet, report and MLflow"
PEERS = {
    "Bare batched Ray, storing nothing": bare_ray,
    "xyzpy Harvester, to HDF5": xyzpy_plain,
    "xyzpy Crop in batches, to HDF5": xyzpy_batched,
    "Ray Tune, reused actors, MLflow callback": ray_tune,
}


def seconds(name: str, points: int, steps: int) -> float:
    from sweeps.environment import ONE_THREAD, QUIET_MLFLOW, QUIET_RAY

    if name == SWEEP:
        count = len(sizes(points))
        command = ["-m", "sweeps.run", "measures=[throughput.measure]", f"cluster.workers={CORES}"]
        command += [f"grid.size=lin:1:{count}:{count}", f"grid.n={NS}"]
    else:
        command = ["-c", f"import throughput; throughput.{PEERS[name].__name__}({points})"]
    with tempfile.TemporaryDirectory() as folder:
        # With this file in its home folder, the peers' Ray asks no cloud metadata address who hosts it.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        environment = os.environ | ONE_THREAD | QUIET_RAY | QUIET_MLFLOW
        environment |= {"HOME": folder, "STEPS": str(steps), "PYTHONPATH": f"{ROOT}:{ROOT / 'benchmarks'}"}
        environment["RAY_worker_niceness"] = "0"  # as in a sweep
        start = time.perf_counter()
        run = subprocess.run([sys.executable, *command], cwd=folder, env=environment, capture_output=True)
        if run.returncode:
            sys.exit((run.stdout + run.stderr).decode())
        return time.perf_counter() - start


def main(points: int = 40_000) -> None:
    sys.path.insert(0, str(ROOT))
    start = time.process_time()
    spin(5_000_000)
    steps = int(5_000_000 * 1e-3 / (time.process_time() - start))
    print(f"{CORES} cores; a point is {steps:,} steps of a Python loop, or 1 ms.\n")
    print(
        "| | Points | Start-up, s | Whole run, points/s | Steady, points/s | permmix ÷ this: whole, steady |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    ours = None
    for name in (SWEEP, *PEERS):
        many = len(sizes(min(points, TUNE_POINTS) if PEERS.get(name) is ray_tune else points)) * len(NS)
        short, long = seconds(name, FEW, steps), seconds(name, many, steps)
        whole, steady = many / long, (many - FEW) / (long - short)
        ours = ours or (whole, steady)
        ratios = f"{ours[0] / whole:.2f}, {ours[1] / steady:.2f}"
        print(f"| {name} | {many:,} | {short:.1f} | {whole:,.0f} | {steady:,.0f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
