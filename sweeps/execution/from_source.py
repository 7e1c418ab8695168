"""Makes a worker compile the user's code from its source, which is what the cache's key covers.

Python trusts bytecode whose source has the same length and second. Numba trusts a cached kernel whose own
file is unchanged, whatever has become of the functions and constants that it took from elsewhere.
"""

import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

import numba

from sweeps.plan.modules import is_local


class _SourceOnlyLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class _LocalSourceFinder(MetaPathFinder):
    """Finds what the other finders do, and gives local modules a loader that reads no bytecode."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        for finder in sys.meta_path:
            if finder is self or (spec := finder.find_spec(fullname, path, target)) is None:
                continue
            if type(spec.loader) is SourceFileLoader and is_local(Path(spec.loader.path)):
                spec.loader = _SourceOnlyLoader(fullname, spec.loader.path)
            return spec
        return None


@contextmanager
def ignoring_compiled_copies() -> Iterator[None]:
    """Compile local modules and cached kernels afresh from now on. permmix, already loaded, keeps its own."""
    kernel_folder = _install()
    try:
        yield
    finally:  # A worker ends by being killed, and so cannot leave this until then.
        shutil.rmtree(kernel_folder, ignore_errors=True)


@cache
def _install() -> str:
    """Returns the folder, new to this process, that Numba will make if it has a kernel to cache."""
    sys.meta_path.insert(0, _LocalSourceFinder())
    folder = os.path.join(tempfile.gettempdir(), f"permmix-kernels-{uuid.uuid4().hex}")
    os.environ["NUMBA_CACHE_DIR"] = numba.config.CACHE_DIR = folder  # type: ignore[attr-defined]
    return folder
