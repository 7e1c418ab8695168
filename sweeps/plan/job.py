"""What the points of a grid share: one value of every other setting."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sweeps.measures.lookup import find_measure
from sweeps.measures.point import Case, NamedOptions
from sweeps.plan.fingerprint import CodeFingerprint, digest
from sweeps.plan.inputs import Reader


@dataclass(frozen=True)
class Job:
    """The measures to compute for one case, at any size and n."""

    case: Case
    measures: tuple[NamedOptions, ...]
    # By measure, taken as the driver loads it: the files may change before the sweep's turn comes.
    code: tuple[CodeFingerprint, ...]

    def keys(self) -> dict[str, str]:
        """Each measure's folder in the cache, named for all that decides its results besides size and n."""
        case, keys = self.case.as_dict(), {}
        for measure, code in zip(self.measures, self.code, strict=True):
            used = {name: case[name] for name in find_measure(measure.name).inputs}
            keys[measure.name] = f"{file_label(measure.name)}-{digest([measure.settings, used, code.digest])}"
        return keys

    def readers(self) -> list[Reader | None]:
        """For each measure, the user's code whose inputs count, or None if it runs none."""
        readers: list[Reader | None] = []
        for measure, code in zip(self.measures, self.code, strict=True):
            functions = tuple(name for name in (code.measure, *code.others) if "." in name)
            strings = code.strings.union(_strings_in([self.case.family.settings, measure.settings]))
            readers.append(Reader(functions, code.user_modules, strings) if functions else None)
        return readers


def file_label(measure: str) -> str:
    """A measure's name in a form that is safe in a file's name."""
    return re.sub(r"\W", "_", measure, flags=re.ASCII)[-60:]


def _strings_in(setting: Any) -> Iterator[str]:
    if isinstance(setting, str):
        yield setting
    elif isinstance(setting, dict):
        yield from _strings_in(list(setting.values()))
    elif isinstance(setting, list | tuple):
        for item in setting:
            yield from _strings_in(item)
