"""Expand the settings that decide the table into a grid, and a job for each combination of the rest."""

import math
from dataclasses import asdict
from functools import cache, partial
from itertools import product
from typing import Any

from permmix.decisions import MAX_SAMPLE_SIZE
from permmix.designs import DESIGNS
from permmix.estimators import ESTIMATORS
from sweeps.config.file_design import FILE_KEYS, file_point
from sweeps.config.grids import parse_grid, typed_axes
from sweeps.config.measure_list import chosen_measures, own_settings
from sweeps.config.sections import chosen, section
from sweeps.errors import SettingsError
from sweeps.measures.builtin import BUILT_IN
from sweeps.measures.estimators import column_prefix, find_estimator, suitable
from sweeps.measures.families import SPACES, find_family
from sweeps.measures.lookup import check_dotted, find_measure
from sweeps.measures.point import Case, NamedOptions
from sweeps.plan.axes import check_variants, combinations, values
from sweeps.plan.fingerprint import CodeFingerprint
from sweeps.plan.grid import Grid, check_count
from sweeps.plan.job import Job

_loaded_code = cache(CodeFingerprint.of)


def forget_loaded_code() -> None:
    """Look up every function and its fingerprint anew from now on, as the user may have edited them."""
    for cached in (_loaded_code, find_measure, find_family):
        cached.cache_clear()


def grid_and_jobs(raw: dict[str, Any]) -> tuple[dict[str, Any], Grid, tuple[Job, ...]]:
    """The grid's axes as they were typed, the grid, and a job for each combination of the other settings."""
    axes, families = typed_axes(raw["grid"]), _families(raw)
    names, given = chosen("design", raw, [*DESIGNS, "file"])
    if "file" in names:
        if len(names) > 1 or len(families) > 1 or axes != {"size": None, "n": None}:
            raise SettingsError(
                "design=file takes size and n from the file. "
                "It goes with no grid, no other design and no axis in the family's settings."
            )
        given = section("design.", dict.fromkeys(FILE_KEYS) | given, FILE_KEYS)
        point = file_point(partial(_space, families[0]), **given)
        axes, designs = {"size": point.size, "n": point.n}, [point.design]
    else:
        designs = _designs(names, given)
    grid = parse_grid(axes)
    return axes, grid, _jobs(raw, grid, families, designs)


def _space(family: NamedOptions, size: float) -> Any:
    """The family's class of laws at this size."""
    try:
        return find_family(family.name)(size, **family.settings)
    except Exception as error:  # A user's family may raise anything.
        raise SettingsError(f"family={family.name} at grid.size={size:g}: {error}") from error


def _jobs(
    raw: dict[str, Any], grid: Grid, families: list[NamedOptions], designs: list[NamedOptions]
) -> tuple[Job, ...]:
    # Classes grow with their size, so a family that accepts both ends of the grid accepts all of it.
    for family, size in product(families, grid.size_range):
        _space(family, size)
    space = _space(families[-1], grid.size_range[1])
    _check_tails(raw, designs, space)
    measures = _measures(raw, grid, space.family)
    seeds = values("seed", raw["seed"], int)
    if seeds[0] < 0 or seeds[-1] >= 2**63:
        raise SettingsError(f"seed must be from 0 to 2**63 - 1, not {seeds[0 if seeds[0] < 0 else -1]}.")
    count = len(families) * len(designs) * len(seeds) * len(measures)
    check_variants(count)
    check_count(count * len(grid))
    code = tuple(
        _loaded_code(measure.name, families[0].name, *_estimator_names(measure)) for measure in measures[0]
    )
    return tuple(
        Job(Case(*case), each, code) for case in product(families, designs, seeds) for each in measures
    )


def _estimator_names(measure: NamedOptions) -> list[str]:
    return measure.settings["names"] if measure.name == "estimators" else []


def _check_tails(raw: dict[str, Any], designs: list[NamedOptions], space: Any) -> None:
    """Refuse a design that does not suit the family, or that leaves the class whose bounds are asked for."""
    for design in designs:
        if design.parameters:
            continue
        built = DESIGNS[design.name](**design.settings)
        try:
            built.check(space)
        except ValueError as error:
            raise SettingsError(f"design={design.name}: {error}. Choose that family.") from error
        if not built.within and "bounds" in chosen_measures(raw):
            raise SettingsError(
                f"design={design.name} takes the size as its scale and leaves the class, so the class's "
                "bounds do not hold for it. Leave bounds out of measures."
            )


def _families(raw: dict[str, Any]) -> list[NamedOptions]:
    """The family, once for each combination of its own settings."""
    (name,), given = chosen("family", raw, SPACES)
    find_family(name)
    axes = {key: values(f"family.{key}", spec, object) for key, spec in given.items()}
    return [NamedOptions(name, settings) for settings in combinations(axes)]


def _designs(names: list[str], given: dict[str, Any]) -> list[NamedOptions]:
    """Each design, once for each combination of its settings.

    A setting goes to each chosen design that has it. A null one is left at that design's default.
    """
    defaults = {name: asdict(DESIGNS[name]()) for name in names}
    unset = dict.fromkeys(key for name in names for key in defaults[name])
    given = section("design.", unset | {key: x for key, x in given.items() if x is not None}, list(unset))
    designs = []
    for name in names:
        axes = {
            key: [default] if given[key] is None else values(f"design.{key}", given[key], type(default))
            for key, default in defaults[name].items()
        }
        for settings in combinations(axes):
            try:
                DESIGNS[name](**settings)
            except (TypeError, ValueError) as error:
                raise SettingsError(f"design={name}: {error}") from error
            designs.append(NamedOptions(name, settings))
    return designs


def _measures(raw: dict[str, Any], grid: Grid, family: Any) -> list[tuple[NamedOptions, ...]]:
    """All the chosen measures, once for each combination of their settings."""
    names = chosen_measures(raw)
    # A built-in measure with settings has a group of its name, to which those listed beside it are added.
    grouped = [name for name in names if name in BUILT_IN and isinstance(raw.get(name), dict)]
    raw = raw | {name: raw[name] | names[name] for name in grouped}
    own = {"regret": _tolerances("regret", section("regret.", raw["regret"], ["rtol", "atol"]))}
    given = dict(section("estimators.", raw["estimators"], ["names", "rtol", "atol"]))
    listed = given.pop("names")
    if "estimators" in names:
        if grid.largest_n > MAX_SAMPLE_SIZE:
            raise SettingsError(
                f"Estimators see real samples, so grid.n must be at most {MAX_SAMPLE_SIZE:,}, "
                f"not {grid.largest_n:,}."
            )
        rules = {"names": _estimators(listed, family)}
        own["estimators"] = [rules | each for each in _tolerances("estimators", given)]
    elif listed is not None:
        raise SettingsError("estimators.names has no effect unless measures includes estimators.")
    own |= {name: own_settings(name, names[name]) for name in names if name not in grouped}
    check_variants(math.prod(len(own.get(name, [{}])) for name in names))
    return list(product(*([NamedOptions(name, each) for each in own.get(name, [{}])] for name in names)))


def _tolerances(measure: str, given: dict[str, Any]) -> list[dict[str, Any]]:
    """Each combination of a measure's rtol and atol."""
    pairs = list(combinations({key: values(f"{measure}.{key}", spec, float) for key, spec in given.items()}))
    if any(min(each.values()) < 0 or max(each.values()) == 0 for each in pairs):
        raise SettingsError(f"{measure}.rtol and {measure}.atol cannot be negative, nor both 0.")
    return pairs


def _estimators(listed: Any, family: Any) -> list[str]:
    """The estimators that were listed, checked, or else all that suit the family."""
    names = suitable(family) if listed is None else list(map(str, values("estimators.names", listed, str)))
    if not names:
        raise SettingsError(f"No built-in estimator suits {family!r}. Name your own in estimators.names.")
    for name in names:
        if name not in ESTIMATORS:
            check_dotted("estimators.names", name, ESTIMATORS)
        try:
            find_estimator(name, family)
        except ValueError as error:
            raise SettingsError(f"estimators.names: {error}") from error
    if len({"pi", "separable", *map(column_prefix, names)}) < len(names) + 2:
        raise SettingsError("estimators.names: two of these would share their columns. Rename one.")
    return names
