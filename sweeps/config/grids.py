"""From the settings under `grid` to a sweep's points."""

from typing import Any

from sweeps.config.sections import section
from sweeps.errors import SettingsError
from sweeps.plan.axes import real
from sweeps.plan.grid import Grid, Scale


def typed_axes(raw: Any) -> dict[str, Any]:
    """The settings under `grid` that are in use: `size` and `n` or else `points`, and any `scale`."""
    given = section("grid.", raw, ["size", "n", "points", "scale"])
    axes = {key: given[key] for key in (["size", "n"] if given["points"] is None else ["points"])}
    powers = section("grid.scale.", given["scale"], ["n", "log_n"])
    scale = {key: real(f"grid.scale.{key}", power) for key, power in powers.items() if power is not None}
    return axes | ({"scale": scale} if scale else {})


def parse_grid(axes: dict[str, Any]) -> Grid:
    """The grid of the axes that `typed_axes` returns."""
    grid = Grid.parse_points(axes["points"]) if "points" in axes else Grid.parse(axes["size"], axes["n"])
    return grid.scaled_by(Scale(**axes["scale"])) if "scale" in axes else grid


def refuse_points_with_axes(config: dict[str, Any], overrides: list[str]) -> None:
    """Refuse an axis that `grid.points` would leave unused. Only the overrides tell it from a default."""
    if not isinstance(grid := config.get("grid"), dict) or grid.get("points") is None:
        return
    for override in overrides:
        if (key := override.lstrip("+").partition("=")[0]) in ("grid.size", "grid.n"):
            raise SettingsError(f"grid.points lists every (size, n) itself. Leave out {key}.")
