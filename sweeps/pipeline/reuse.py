"""Decides which cached results still hold, and says in one line why others do not."""

import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sweeps.config.schema import Settings
from sweeps.errors import InputChangedError, SweepError
from sweeps.measures.lookup import find_measure
from sweeps.plan.fingerprint import CodeFingerprint, digest
from sweeps.plan.inputs import MIXED, WRITTEN, Inputs, Inspector, Reader
from sweeps.plan.job import file_label
from sweeps.redaction import redact
from sweeps.storage.cache import Cache
from sweeps.storage.files import write_file
from sweeps.storage.folder import has_content
from sweeps.storage.results import MANIFEST, Manifest, missing_points
from sweeps.storage.s3 import AnyPath

# From the labels of each reader's inputs to their present states.
Look = Callable[[dict[Reader, list[str]]], dict[Reader, Inputs]]

_MAX_CAUSES_SHOWN = 3


def look_here(questions: dict[Reader, list[str]]) -> dict[Reader, Inputs]:
    """The states of inputs as this process sees them, and so as workers on this machine do."""
    return {
        reader: Inspector(reader, Path.cwd(), os.environ).states(labels)
        for reader, labels in questions.items()
    }


def set_aside_outdated(settings: Settings, cache: Cache, look: Look) -> dict[str, Inputs]:
    """Leave out of `cache` the results whose inputs have changed. Returns those inputs, by key."""
    present = _present_inputs(settings, cache, look)
    changed = {key: cache.set_aside_outdated(key, states) for key, states in present.items()}
    return {key: inputs for key, inputs in changed.items() if inputs}


def explain_recomputing(settings: Settings, manifest: Manifest, cache: Cache) -> None:
    """Print why earlier results are not reused, if there are any that would otherwise be."""
    causes: dict[str, list[str]] = {}  # by measure
    readers, earlier = _readers(settings), _earlier_manifest(settings)
    for job in settings.jobs:
        for code, key in zip(job.code, job.keys().values(), strict=True):
            if key in manifest.changed_inputs and missing_points(manifest.grid, cache, key).any():
                inputs = map(readers[key].describe, cache.latest_changes(key))
                causes.setdefault(code.measure, []).extend(inputs)
            elif code.measure not in causes and not cache.parts(key):
                changes = _code_changes(settings.output, code) + _setting_changes(earlier, manifest, code)
                causes[code.measure] = changes or _unrecorded_change(earlier, manifest, code, key)
    if measures := [measure for measure, changes in causes.items() if changes]:
        changed = _listed([change for changes in causes.values() for change in changes])
        line = f"{settings.name}: earlier results of {', '.join(measures)} are not reused: {changed} changed."
        print(redact(line), file=sys.stderr, flush=True)


def check_for_changes_meanwhile(settings: Settings, cache: Cache) -> None:
    """Find the inputs that the results saw in more than one state, or in another than they now have.

    A changed data file stops the sweep. Other inputs may differ at every run, and so only get a warning.
    """
    present = {} if settings.cluster.name == "remote" else _present_inputs(settings, cache, look_here)
    changes: list[str] = []
    for key, reader in _readers(settings).items():
        now = present.get(key, {})
        labels = [
            name for name, was in cache.inputs(key).items() if was == MIXED or now.get(name, was) != was
        ]
        stop_if_data_changed(reader, labels)
        changes += map(reader.describe, labels)
    if changes:
        line = (
            f"warning: {_listed(changes)} changed while the sweep ran, or differed between its processes. "
            "The same command computes the affected points again."
        )
        print(redact(line), file=sys.stderr, flush=True)


def stop_if_data_changed(reader: Reader, changed: list[str]) -> None:
    """Raise an InputChangedError if any of the changed inputs with these labels is a data file."""
    if files := [reader.describe(label) for label in changed if _is_data_file(reader, label)]:
        raise InputChangedError(
            f"{_listed(files)} changed while the sweep ran, or differed between its workers, so the table "
            "would mix two versions. Run it again to compute the affected points."
        )


def _is_data_file(reader: Reader, label: str) -> bool:
    """False for a variable, for a file that the code wrote, and for a folder or pattern that it may fill."""
    kind = label.partition("|")[0]
    if kind == "string":
        return any(map(os.path.isfile, Inspector(reader, Path.cwd(), os.environ).places(label)))
    return kind in ("file", "target")


def record_code(settings: Settings) -> None:
    """Note the code that this run uses, so that a later run can say what has changed in it."""
    for code in settings.jobs[0].code:
        path, content = _record_path(settings.output, code), json.dumps(_code_parts(code)).encode()
        if not has_content(path, content):
            write_file(path, content)


def _readers(settings: Settings) -> dict[str, Reader]:
    """By key, for the measures that run any code of the user's."""
    if not any(code.user_modules for code in settings.jobs[0].code):
        return {}
    pairs = (pair for job in settings.jobs for pair in zip(job.keys().values(), job.readers(), strict=True))
    return {key: reader for key, reader in pairs if reader}


def _present_inputs(settings: Settings, cache: Cache, look: Look) -> dict[str, Inputs]:
    """By key, the present state of each input of its cached results."""
    readers = _readers(settings)
    labels = {
        key: [label for label, state in cache.inputs(key).items() if state != WRITTEN] for key in readers
    }
    asked: dict[Reader, set[str]] = {}
    for key, reader in readers.items():
        if labels[key]:
            asked.setdefault(reader, set()).update(labels[key])
    answers = look({reader: sorted(names) for reader, names in asked.items()}) if asked else {}
    return {key: {label: answers[reader][label] for label in labels[key]} for key, reader in readers.items()}


def _record_path(output: AnyPath, code: CodeFingerprint) -> AnyPath:
    return output / "cache" / f"{file_label(code.measure)}-{digest([code.measure, code.others])}.json"


def _code_parts(code: CodeFingerprint) -> dict[str, str]:
    """Each part of a fingerprint, under the words that a message uses for it."""
    modules = {f"the code in {name}": value for name, value in code.modules}
    modules |= {f"the installed copy of {name}": value for name, value in code.builds}
    return modules | {f"the version of {name}": version for name, version in code.libraries}


def _code_changes(output: AnyPath, code: CodeFingerprint) -> list[str]:
    """The modules and libraries that differ from those of the measure's last run in `output`."""
    try:
        before = json.loads(_record_path(output, code).read_bytes())
    except (FileNotFoundError, ValueError):
        return []
    now = _code_parts(code)
    edited = [part for part in now if before.get(part, now[part]) != now[part]]
    return edited or sorted(before.keys() ^ now.keys())


def _earlier_manifest(settings: Settings) -> Manifest | None:
    with suppress(FileNotFoundError, NotADirectoryError, SweepError):
        return Manifest.read(settings.output / settings.name / MANIFEST)
    return None


def _setting_changes(earlier: Manifest | None, manifest: Manifest, code: CodeFingerprint) -> list[str]:
    """The settings that a measure reads, and that differ from those of the folder's last sweep."""
    if earlier is None or code.measure not in earlier.variants[0].keys:
        return []
    kept = {variant.keys[code.measure] for variant in manifest.variants}
    if all(variant.keys[code.measure] in kept for variant in earlier.variants):
        return []  # An axis has only grown.
    names = (*find_measure(code.measure).inputs, code.measure)
    return [
        f"the setting {name}" for name in names if earlier.settings.get(name) != manifest.settings.get(name)
    ]


def _unrecorded_change(
    earlier: Manifest | None, manifest: Manifest, code: CodeFingerprint, key: str
) -> list[str]:
    """The cause when the settings are the same but the key is not, as after an earlier release."""
    if earlier is None or earlier.settings | {"grid": None} != manifest.settings | {"grid": None}:
        return []
    return [] if any(variant.keys[code.measure] == key for variant in earlier.variants) else ["the code"]


def _listed(causes: list[str]) -> str:
    """The first few causes as a phrase. A file that is known by a full and a relative path is named once."""
    distinct = list(dict.fromkeys(causes))
    for cause in distinct[:_MAX_CAUSES_SHOWN]:
        if cause.startswith("/") and any(cause.endswith(f"/{other}") for other in distinct):
            distinct.remove(cause)
    shown = distinct[:_MAX_CAUSES_SHOWN]
    if len(distinct) > len(shown):
        shown.append(f"{len(distinct) - len(shown)} more")
    return f"{', '.join(shown[:-1])} and {shown[-1]}" if len(shown) > 1 else shown[0]
