"""What the points of a grid share: one value of every other setting."""

import re
from dataclasses import dataclass

from sweeps.measures.lookup import find_measure
from sweeps.measures.point import Case, NamedOptions
from sweeps.plan.fingerprint import CodeFingerprint, digest


@dataclass(frozen=True)
class Job:
    case: Case
    measures: tuple[NamedOptions, ...]
    # By measure, taken as the driver loads it: the files may change before the sweep's turn comes.
    code: tuple[CodeFingerprint, ...]

    def keys(self) -> dict[str, str]:
        """Each measure's folder in the cache, named for all that decides its results besides size and n."""
        case, keys = self.case.as_dict(), {}
        for measure, code in zip(self.measures, self.code, strict=True):
            inputs = {name: case[name] for name in find_measure(measure.name).inputs}
            label = re.sub(r"\W", "_", measure.name, flags=re.ASCII)[-60:]
            keys[measure.name] = f"{label}-{digest([measure.settings, inputs, code.digest])}"
        return keys
