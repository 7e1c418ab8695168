"""Records, in a worker, the files and environment variables that a user's code reads.

Python's audit events report opens and listings. `os_hooks` adds looks at a path or at the environment,
and the paths that libraries pass to compiled code. Forked children report back through `fork_log`.

Code may keep what it has read, and use it at a later point or in another measure. So a result rests on all
that its process has read so far, for any measure that shares a module of the user's with it.
"""

import functools
import os
import stat
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any
from urllib.parse import unquote, urlsplit

from sweeps.execution.after_call import when_resumed
from sweeps.execution.fork_log import ForkLog
from sweeps.execution.os_hooks import report_conversions, report_lookups, report_spawns, report_variables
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
    words_in,
    words_in_file,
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
    matched: set[Path] = field(default_factory=set)  # written paths that have been matched with the strings
    outputs: set[str] = field(default_factory=set)  # the labels of the strings and targets that name those
    searched: set[Path] = field(default_factory=set)  # for the names of other files
    passed_on: set[Path] = field(default_factory=set)  # to compiled code or a program, which left them alone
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
        self._fork_log = ForkLog()
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._on_open,
            "os.listdir": self._on_listing,
            "os.scandir": self._on_listing,
            "os.mkdir": lambda path, *_: self._on_write(path),
            "os.rename": lambda _, target, *__: self._on_write(target),
            "sqlite3.connect": self._on_database,
            "ctypes.dlopen": self._on_look,
            "subprocess.Popen": lambda _, words, folder, __: self._on_command(words, folder),
            "os.posix_spawn": lambda _, words, __: self._on_command(words),
            "os.exec": lambda _, words, __: self._on_command(words),
            "os.system": lambda command: self._on_command([command]),
        }
        sys.addaudithook(self._audit)
        report_lookups(functools.partial(self._notice, self._on_look))
        report_conversions(functools.partial(self._notice, self._on_passing))
        report_spawns(functools.partial(self._notice, self._on_spawn))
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
        self._receive_from_forks()
        related = {other: record for other, record in self._records.items() if other.modules & reader.modules}
        for other, record in related.items():
            for path in filter(os.path.isfile, record.reread | record.supplied):
                self._store(record, self._labels("reread", path, path, other))
            record.reread.clear()
            record.supplied.clear()
        own = self._records[reader]
        inputs = merge([own.strings, *(record.inputs for record in related.values())])
        if new := {path for record in related.values() for path in record.written} - own.matched:
            keys = [key for key in inputs if key.startswith(("string|", "target|"))]
            own.outputs |= self.inspector(reader).outputs(keys, new)  # A new one sees the new folders too.
            own.matched |= new
        return inputs | dict.fromkeys(own.outputs, WRITTEN)

    def _receive_from_forks(self) -> None:
        records = {id(record): record for record in self._records.values()}
        for address, event, *details in self._fork_log.receive():
            record = records[address]
            if event == "write":
                self._store_write(record, Path(details[0]), details[1])
            elif event == "reread":
                record.reread.add(Path(details[0]))
            elif (path := record.inspector.path(details[0])) and self._is_written(path):
                record.reread.add(path)  # The child did not know what other processes had written.
            else:
                self._store_state(record, *details)

    def _is_written(self, path: Path) -> bool:
        return any(path in record.written for record in self._records.values())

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
                self._fork_log.send(id(record), "reread", str(path))
            self._on_write(given)
        elif self._is_written(path):
            record.reread.add(path)
            self._fork_log.send(id(record), "reread", str(path))
        elif flags & os.O_APPEND:  # a log that the code may read too
            self._store(record, self._labels("reread", path, given, reader))
            self._on_write(given)
        else:
            self._store(record, self._labels("file", path, given, reader))
            self._on_text(path)

    def _on_text(self, path: Path) -> None:
        """A settings file may name other files, for compiled code to read."""
        _, record = self._current
        if path not in record.searched:
            record.searched.add(path)
            names = [word for word in words_in_file(path) if "." in word or "/" in word]
            for named in filter(os.path.isfile, {*map(Path, names), *(path.parent / name for name in names)}):
                self._on_look(named)

    def _on_write(self, given: Any) -> None:
        reader, record = self._current
        if (path := self._data_path(given)) and path not in record.written:
            self._store_write(record, path, self._labels("path", path, given, reader))

    def _on_look(self, given: Any, kind: str = "path") -> None:
        reader, record = self._current
        path = self._data_path(given)
        # `Path(__file__).resolve()` looks at a module without reading its comments.
        if path and path not in record.written and path not in _fingerprinted(reader):
            self._store(record, self._labels(kind, path, given, reader))

    def _on_database(self, given: Any) -> None:
        name = os.fsdecode(given)
        self._on_look(unquote(urlsplit(name).path) if name.startswith("file:") else name, "database")

    def _on_passing(self, given: Any) -> None:
        """Compiled code or a program is given a path. It is an input, unless that call changes it."""
        reader, record = self._current
        path = self._data_path(given)
        if path is None or not os.path.isdir(path.parent):  # A URL ends here, with any password in it.
            return
        if path in record.written:
            return
        before = _versions(path, record.inspector)
        settle = functools.partial(self._notice, self._after_passing, path, given, before, by_anyone=True)
        if not when_resumed(_users_frame(reader), settle):
            self._after_passing(path, given, before)

    def _after_passing(self, path: Path, given: Any, before: dict[Path, Any]) -> None:
        _, record = self._current
        after, start = _versions(path, record.inspector), Path(os.fsdecode(given))
        if changed := [name for name in after if after[name] != before.get(name)]:
            for name in {Path(), *changed}:
                self._on_write(start / name)
            record.reread |= record.passed_on & {path}  # It was read first, and so is no mere log.
            return
        record.passed_on.add(path)
        for name in after:
            self._on_look(start / name)
        for folder in {name.parent for name in after if name.parts}:
            self._on_listing(start / folder)

    def _on_listing(self, given: Any) -> None:
        reader, record = self._current
        given = "." if given is None else given
        if path := self._data_path(given):
            self._store(record, self._labels("folder", path, given, reader))

    def _on_command(self, arguments: Any, folder: Any = None) -> None:
        """Another program may read any variable, and any file that its command or its script names."""
        _, record = self._current
        self._store(record, [label("inherited", "")])
        start, texts = Path(os.fsdecode(folder or "")), set(map(os.fsdecode, arguments))
        words = texts | words_in("\n".join(texts))
        for script in [start / word for word in words if self._data_path(start / word)]:
            words |= words_in_file(script)
        for name in filter(is_users_variable, words & self._environment.keys()):
            self._on_variable(name)
            words.add(self._environment[name])  # It may name the program's output.
        for word in words:
            if os.path.isfile(start / word):
                self._on_passing(start / word)
            elif word and not os.path.exists(start / word):
                settle = functools.partial(self._notice, self._on_made, start / word, by_anyone=True)
                when_resumed(_users_frame(self._current[0]), settle)

    def _on_made(self, given: Path) -> None:
        if os.path.exists(given):
            self._on_write(given)

    def _on_spawn(self) -> None:
        self._store_state(self._current[1], label("spawned", ""), MIXED)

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
            self._store_state(record, key, record.inspector.state(key))

    def _store_state(self, record: _Record, key: str, state: str) -> None:
        if record.inputs.get(key) != state:
            self._fork_log.send(id(record), "read", key, state)
        if key not in record.inputs and state == ABSENT:
            self._newly_absent.add(key)
        if record.inputs.setdefault(key, state) not in (state, WRITTEN):
            record.inputs[key] = MIXED

    def _store_write(self, record: _Record, path: Path, looks: list[str]) -> None:
        """Note a written path, and cancel the looks at it, which have these labels."""
        self._fork_log.send(id(record), "write", str(path), looks)
        record.written.add(path)
        for key in record.inputs.keys() & looks:
            record.inputs[key] = WRITTEN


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


def _users_frame(reader: Reader) -> FrameType | None:
    """The innermost call of the user's code in this thread."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__name__") not in reader.modules:
        frame = frame.f_back
    return frame


def _versions(path: Path, inspector: Inspector) -> dict[Path, tuple[int, ...] | None]:
    """What a write would change, for a path and the files below it, by their paths relative to it."""
    versions: dict[Path, tuple[int, ...] | None] = {}
    for file in (path, *inspector.files_below(path)):
        versions[name := file.relative_to(path)] = None
        with suppress(OSError, ValueError):
            status = os.stat(file)
            is_file = stat.S_ISREG(status.st_mode)
            versions[name] = (status.st_ino, status.st_size, status.st_mtime_ns) if is_file else ()
    return versions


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
