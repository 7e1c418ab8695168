"""Records, in a worker, the files and environment variables that a user's code reads.

Python's audit events report opens and listings. `os_hooks` adds looks at a path or at the environment.

Code may keep what it has read, and use it at a later point or in another measure. So a result rests on all
that its process has read so far, for any measure that shares a module of the user's with it.
"""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

from sweeps.execution.os_hooks import report_lookups, report_variables
from sweeps.plan.inputs import (
    ABSENT,
    MIXED,
    WRITTEN,
    Inputs,
    Inspector,
    Reader,
    is_system_path,
    is_users_variable,
    label,
    merge,
    module_folder,
)
from sweeps.plan.modules import OWN_PACKAGES, find_module, is_local

# What these read is their own affair, unless they have called the user's code in turn.
_LIBRARIES_READING_NO_DATA = {"permmix", "numba", "llvmlite", "linecache"}
# Ray unpacks the code that it ships below a folder of this name, at another path for each job.
_SHIPPED = "runtime_resources"


@dataclass
class _Record:
    """What the process has done on behalf of one reader."""

    inspector: Inspector
    inputs: Inputs = field(default_factory=dict)
    strings: Inputs = field(default_factory=dict)
    written: set[Path] = field(default_factory=set)
    written_or_above: set[Path] = field(default_factory=set)  # those paths and the folders above them
    reread: set[Path] = field(default_factory=set)  # written and then read, since the last report
    # Written because they were found absent, and so perhaps for compiled code to read.
    supplied: set[Path] = field(default_factory=set)


class Watcher:
    """There is one for each process: see `watcher`."""

    def __init__(self) -> None:
        self._folder, self._environment = Path.cwd(), dict(os.environ)
        self._records: dict[Reader, _Record] = {}
        self._reader: Reader | None = None
        self._thread = threading.local()
        self._newly_absent: set[str] = set()
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._on_open,
            "os.listdir": self._on_listing,
            "os.scandir": self._on_listing,
            "os.mkdir": lambda path, *_: self._on_write(path),
            "os.rename": lambda _, target, *__: self._on_write(target),
            "sqlite3.connect": self._on_look,
            "ctypes.dlopen": self._on_look,
            "subprocess.Popen": lambda _, words, *__: self._on_command(words),
            "os.system": lambda command: self._on_command([command]),
        }
        sys.addaudithook(self._audit)
        report_lookups(functools.partial(self._notice, self._on_look))
        report_variables(functools.partial(self._notice, self._on_variable))

    def inspector(self, reader: Reader) -> Inspector:
        """Sees inputs as this process did when it started, whatever the user's code has set since."""
        return Inspector(reader, self._folder, self._environment)

    @contextmanager
    def watching(self, reader: Reader) -> Iterator[None]:
        """Record what is read meanwhile as `reader`'s."""
        if reader not in self._records:
            self._records[reader] = _Record(self.inspector(reader))
        self._reader, self._newly_absent = reader, set()
        try:
            yield
        except FileNotFoundError as error:
            # A missing file that ends the call has shaped no result, so supplying it must not undo any.
            self._reader = None
            if path := _absolute(error.filename):
                labels = self._labels("file", path, error.filename, reader)
                for key in self._newly_absent.intersection(labels):
                    self._records[reader].inputs.pop(key, None)
            raise
        finally:
            self._reader = None

    def note_strings(self, reader: Reader) -> None:
        """Record what the reader's strings name, since compiled code may read that unseen."""
        record = self._records[reader]
        record.strings = record.inspector.states(reader.strings_by_label)

    def inputs(self, reader: Reader) -> Inputs:
        """Everything on which the reader's results so far may rest."""
        related = {other: record for other, record in self._records.items() if other.modules & reader.modules}
        for other, record in related.items():
            for path in filter(os.path.isfile, record.reread | record.supplied):
                self._store(record, self._labels("reread", path, path, other))
            record.reread.clear()
            record.supplied.clear()
        own = self._records[reader]
        inputs = merge([own.strings, *(record.inputs for record in related.values())])
        written = [record.written_or_above for record in related.values() if record.written]
        if not written:
            return inputs
        for key in [key for key in inputs if key.startswith(("string|", "target|"))]:
            if any(_is_among(place, paths) for place in own.inspector.places(key) for paths in written):
                inputs[key] = WRITTEN
        return inputs

    @property
    def _current(self) -> tuple[Reader, _Record]:
        assert self._reader is not None
        return self._reader, self._records[self._reader]

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._reader is None:
            return
        if event in self._handlers:
            self._notice(self._handlers[event], *arguments)
        elif event == "exec":
            self._notice(self._on_module, getattr(arguments[0], "co_filename", None), by_anyone=True)
        elif event == "import" and arguments[1]:  # a compiled module
            self._notice(self._on_module, arguments[1], by_anyone=True)

    def _notice(self, handler: Callable[..., None], *arguments: Any, by_anyone: bool = False) -> None:
        """Call `handler` if the user's code is behind the event. The handler's own reading is not noticed."""
        reader = self._reader
        if reader is None or getattr(self._thread, "is_handling", False):
            return
        self._thread.is_handling = True
        try:
            if by_anyone or _is_for_user(sys._getframe(), reader):
                handler(*arguments)
        finally:
            self._thread.is_handling = False

    def _on_open(self, given: Any, mode: str | None, flags: int) -> None:
        is_emptied = flags & (os.O_TRUNC | os.O_EXCL)
        if (path := self._data_path(given)) is None:
            return
        reader, record = self._current
        if is_emptied or flags & os.O_ACCMODE == os.O_WRONLY:
            if flags & os.O_APPEND:  # a log, even if its header was written only because it was absent
                record.supplied.discard(path)
            elif record.inputs.get(self._labels("path", path, given, reader)[0]) == ABSENT:
                record.supplied.add(path)
            self._on_write(given)
        elif any(path in other.written for other in self._records.values()):
            record.reread.add(path)
        elif flags & os.O_APPEND:  # a log that the code may read too
            self._store(record, self._labels("reread", path, given, reader))
            self._on_write(given)
        else:
            self._store(record, self._labels("file", path, given, reader))

    def _on_write(self, given: Any) -> None:
        reader, record = self._current
        if (path := self._data_path(given)) and path not in record.written:
            record.written.add(path)
            normal = Path(os.path.normpath(path))
            record.written_or_above.update([normal, *normal.parents])
            for key in record.inputs.keys() & self._labels("path", path, given, reader):
                record.inputs[key] = WRITTEN

    def _on_look(self, given: Any) -> None:
        reader, record = self._current
        path = self._data_path(given)
        # `Path(__file__).resolve()` looks at a module without reading its comments.
        if path and path not in record.written and path not in _fingerprinted(reader):
            self._store(record, self._labels("path", path, given, reader))

    def _on_listing(self, given: Any) -> None:
        reader, record = self._current
        given = "." if given is None else given
        if path := self._data_path(given):
            self._store(record, self._labels("folder", path, given, reader))

    def _on_command(self, words: Any) -> None:
        """Another program's reading is not seen, but its arguments may name the files."""
        for word in words:
            for part in {os.fsdecode(word), *os.fsdecode(word).split()}:
                if os.path.isfile(part):
                    self._on_look(part)

    def _on_module(self, file: str | None) -> None:
        """Code that is run by path, or imported by a computed name, counts as a file."""
        reader, record = self._current
        path = _absolute(file)
        if path is None or not is_local(path) or not os.path.isfile(path):
            return
        if not any(path.is_relative_to(place) for place in _fingerprinted(reader)):
            self._store(record, self._labels("file", path, file, reader))

    def _on_variable(self, name: str) -> None:
        _, record = self._current
        if is_users_variable(name) and label("variable", name) not in record.inputs:
            self._store(record, [label("variable", name), label("target", name)])

    def _data_path(self, given: Any) -> Path | None:
        path = _absolute(given)
        if path is None or is_system_path(path):
            return None
        reader, _ = self._current
        return path if is_local(path) or _in_users_package(path, reader) else None

    def _labels(self, kind: str, path: Path, given: Any, reader: Reader) -> list[str]:
        """A label for each way in which the code may have come by a path, as a project may be copied."""
        if not os.path.isabs(given) and Path.cwd() == self._folder:
            return [label(kind, os.fsdecode(given))]
        anchors = {"": self._folder, **_package_folders(reader)}
        labels = [
            label(kind, str(path.relative_to(folder)), module)
            for module, folder in anchors.items()
            if path.is_relative_to(folder)
        ]
        return labels if _SHIPPED in path.parts else [label(kind, str(path)), *labels]

    def _store(self, record: _Record, labels: list[str]) -> None:
        for key in labels:
            state = record.inspector.state(key)
            if key not in record.inputs and state == ABSENT:
                self._newly_absent.add(key)
            if record.inputs.setdefault(key, state) not in (state, WRITTEN):
                record.inputs[key] = MIXED


@functools.cache
def watcher() -> Watcher:
    """This process's watcher. The first call installs it for good, as audit hooks cannot be removed."""
    return Watcher()


def _is_for_user(frame: FrameType | None, reader: Reader) -> bool:
    """Whether a call comes from the user's code, and not from a library that is loading or compiling."""
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if module in reader.modules:
            return True
        is_importer = frame.f_code.co_filename.startswith(("<frozen importlib", "<frozen zipimport"))
        if is_importer or module.partition(".")[0] in _LIBRARIES_READING_NO_DATA:
            return False
        if frame.f_code.co_name == "<module>" and is_local(Path(frame.f_code.co_filename)):
            return True  # a module of the user's that was imported by a computed name
        frame = frame.f_back
    return True  # a thread that the user's code has started


def _absolute(given: Any) -> Path | None:
    """None for what is no path, such as a file descriptor."""
    if not isinstance(given, str | bytes | os.PathLike):
        return None
    return Path(os.fsdecode(given)).absolute()


def _is_among(place: Path, paths: set[Path]) -> bool:
    """Whether a path, or a pattern with `*`, is or matches one of `paths`."""
    normal = os.path.normpath(place)
    return any(path.match(normal) for path in paths) if "*" in normal else Path(normal) in paths


@functools.cache
def _package_folders(reader: Reader) -> dict[str, Path]:
    """For each of the user's top-level modules, the folder that holds it."""
    folders = {name: module_folder(name) for name in sorted(reader.modules) if "." not in name}
    return {name: folder for name, folder in folders.items() if folder}


@functools.cache
def _fingerprinted(reader: Reader) -> set[Path]:
    """The files and folders whose code counts through the fingerprint."""
    users = filter(None, map(find_module, reader.modules))
    own = filter(None, map(find_module, OWN_PACKAGES))
    places = [module.file for module in users] + [folder for module in own for folder in module.folders]
    return {form for place in places if place for form in (place.absolute(), place.resolve())}


def _in_users_package(path: Path, reader: Reader) -> bool:
    return any(path.is_relative_to(folder / name) for name, folder in _package_folders(reader).items())
