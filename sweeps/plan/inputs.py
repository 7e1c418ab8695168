"""The files and environment variables that a user's code reads, and how to tell that one has changed.

An input has a label, `kind|module|name`, and a state, which is a digest and never a value. The kinds are:

file       a file that was opened for reading
path       a path that was looked up, as by `os.path.exists`
reread     a file that the code wrote and then read, as it stood when the batch ended
database   an SQLite file, with its write-ahead log
folder     a folder that was listed
variable   an environment variable; with no name, the list of all their names
inherited  the whole environment, as another program is given it
spawned    whatever a process that cannot be watched has read; its state is always MIXED
target     the file that an environment variable names
string     whatever a string in the code or the settings names; here `name` is the string's digest

A path is relative to the folder that holds `module`, or to the working folder if there is no `module`.
"""

import hashlib
import os
import re
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from glob import escape, iglob
from pathlib import Path

from sweeps.environment import ONE_THREAD
from sweeps.plan.fingerprint import digest
from sweeps.plan.modules import find_module

Inputs = dict[str, str]  # from label to state

ABSENT = "absent"
WRITTEN = "written"  # The code writes there, so a change says nothing of its results.
MIXED = "mixed"  # Seen in two states. No later state equals this one.

# A cost limit: inside a folder that a string names, a larger file counts by its size and time.
_MAX_HASHED_IN_FOLDER = 2**20
# A cost limit: a larger file is not searched for the names of other files.
_MAX_SEARCHED = 2**18
# How the names start of variables that describe a login, a batch job or the sweep's own processes. They
# differ between runs, so another program is taken to read them only if its command or script names them.
_SESSION_VARIABLES = (
    *("PWD", "OLDPWD", "SHLVL", "TERM", "TMUX", "SSH_", "XDG_SESSION_", "SLURM_", "PBS_"),
    *("MLFLOW_", "MPLCONFIGDIR", "MPL_IGNORE_SYSTEM_FONTS", "AWS_EC2_METADATA_DISABLED"),
)
_SET_BY_RAY = ("KMP_INIT_AT_FORK", "PYTHONBREAKPOINT", "SPT_NOENV")


def label(kind: str, name: str, module: str = "") -> str:
    """The label of an input, as described at the top of this file."""
    return f"{kind}|{module}|{name}"


def merge(records: Iterable[Inputs]) -> Inputs:
    """The inputs of several sets of results together."""
    merged: Inputs = {}
    for record in records:
        for key, state in record.items():
            earlier = merged.setdefault(key, state)
            if earlier != state:
                merged[key] = WRITTEN if WRITTEN in (earlier, state) else MIXED
    return merged


def is_users_variable(name: str) -> bool:
    """False for the variables that Ray, the shell or the sweep itself sets for each process."""
    return not name.startswith("RAY_") and name not in ("_", "PYTHONPATH", *ONE_THREAD, *_SET_BY_RAY)


def module_folder(name: str) -> Path | None:
    """The folder that holds a top-level module or package."""
    module = find_module(name)
    places = module.places() if module else []
    return places[0].absolute().parent if places else None


@dataclass(frozen=True)
class Reader:
    """The user's code behind one measure, as far as it bears on inputs."""

    functions: tuple[str, ...]  # the user's measure, family and estimators
    modules: frozenset[str]  # the user's modules that these import
    strings: frozenset[str]  # from the code and the settings

    @cached_property
    def strings_by_label(self) -> dict[str, str]:
        return {label("string", digest(text)): text for text in self.strings}

    def describe(self, key: str) -> str:
        """An input in words, for a message."""
        kind, _, name = key.split("|", 2)
        if kind == "variable":
            return f"the environment variable {name}" if name else "the environment"
        if kind == "inherited":
            return "the environment"
        if kind == "spawned":
            return "what a spawned process may have read"
        if kind == "target":
            return f"the file named by {name}"
        return self.strings_by_label.get(key, name)


class Inspector:
    """Gives the present state of a reader's inputs, from one working folder and environment."""

    def __init__(self, reader: Reader, folder: Path, environment: Mapping[str, str]) -> None:
        self._reader, self._folder, self._environment = reader, folder, environment

    def states(self, labels: Iterable[str]) -> Inputs:
        return {key: self.state(key) for key in labels}

    def state(self, key: str) -> str:
        kind, _, name = key.split("|", 2)
        if kind == "variable":
            return self._variable_state(name)
        if kind == "target":
            return digest([file_state(path) for path in self.places(key)])
        if kind == "string":
            return self._string_state(key)
        if kind == "inherited":
            names = [name for name in self._environment if not name.startswith(_SESSION_VARIABLES)]
            return digest({name: self._environment[name] for name in filter(is_users_variable, names)})
        if (path := self.path(key)) is None:
            return ABSENT
        if kind == "database":
            return _database_state(path)
        return _listing_state(path) if kind == "folder" else file_state(path)

    def path(self, key: str) -> Path | None:
        """The file or folder that a label stands for, if it is of a kind that holds a path."""
        kind, module, name = key.split("|", 2)
        base = module_folder(module) if module else self._folder
        return base / name if base and kind in ("file", "path", "reread", "database", "folder") else None

    def outputs(self, keys: Iterable[str], written: Iterable[Path]) -> set[str]:
        """Those `string` and `target` labels that stand for a written path, or for a folder above one."""
        named: set[str] = set()
        for path in written:
            closest = self._closest_names(path)
            named.update(closest or map(os.path.normpath, path.parents), [os.path.normpath(path)])
        return {key for key in keys if not named.isdisjoint(map(os.path.normpath, self.places(key)))}

    def files_below(self, folder: Path) -> list[Path]:
        """The data files below a folder. There are none in one that changes for other reasons."""
        is_data = os.path.isdir(folder) and self._is_data_folder(folder)
        return sorted(_files_below(folder)) if is_data else []

    def places(self, key: str) -> list[Path]:
        """The paths or patterns that a `target` or a `string` may name."""
        kind, _, name = key.split("|", 2)
        if kind == "target":
            text, bases = self._environment.get(name, ""), [self._folder]
        else:
            text, bases = self._reader.strings_by_label.get(key, ""), self._bases
        if not _may_be_path(text):
            return []
        places = [base / os.path.expanduser(text) for base in bases]
        tail = text.removeprefix("*").lstrip("/")
        if kind == "string" and text.startswith(("/", "*/")) and _may_be_path(tail):
            places += [base / tail for base in bases]  # as in f"{folder}/a.h5" and folder + "/a.h5"
        return list(dict.fromkeys(places))

    @cached_property
    def _bases(self) -> list[Path]:
        """Where a string may be relative to: the working folder, a module's, or one that a string names."""
        modules = filter(None, map(find_module, sorted(self._reader.modules)))
        homes = [self._folder, *(module.file.absolute().parent for module in modules if module.file)]
        texts = sorted(self._reader.strings)
        texts += [self._environment[text] for text in texts if self._is_variable(text)]
        named = [home / os.path.expanduser(text) for home in homes for text in texts if _may_be_path(text)]
        # "/" is a separator far more often than it is the root, below which a column "var" would be a folder.
        folders = [place for place in named if os.path.isdir(place) and place != place.parent]
        return list(dict.fromkeys([*homes, *folders]))

    @cached_property
    def _names(self) -> tuple[set[str], dict[str, re.Pattern[str]]]:
        """The paths that strings may name, and the patterns, each with its regular expression."""
        names = {
            os.path.normpath(place) for key in self._reader.strings_by_label for place in self.places(key)
        }
        patterns = {name for name in names if "*" in name}
        return names - patterns, {
            name: re.compile("[^/]*".join(map(re.escape, name.split("*")))) for name in patterns
        }

    def _closest_names(self, path: Path) -> set[str]:
        """Of the paths and patterns in strings that match a path, those that spell out the most of it.

        A file counts through these alone, so writing `k/*_out.h5` does not hide the inputs `k/*.h5`.
        """
        paths, patterns = self._names
        if (normal := os.path.normpath(path)) in paths:
            return {normal}
        lengths = {name: len(name.replace("*", "")) for name in patterns if patterns[name].fullmatch(normal)}
        return {name for name, length in lengths.items() if length == max(lengths.values())}

    def _is_variable(self, name: str) -> bool:
        return name in self._environment and is_users_variable(name)

    def _variable_state(self, name: str) -> str:
        if not name:
            return digest(sorted(filter(is_users_variable, self._environment)))
        return digest([name, self._environment[name]]) if name in self._environment else ABSENT

    def _string_state(self, key: str) -> str:
        text = self._reader.strings_by_label.get(key, "")
        states = [self._variable_state(text)] if self._is_variable(text) else []
        for place in self.places(key):
            if "*" in text:
                pattern = os.path.normpath(place)
                files = [
                    path for path in _matches(place) if pattern in (self._closest_names(path) or {pattern})
                ]
                states += [digest([path.name, _quick_state(path)]) for path in files]
            elif os.path.isfile(place) and not is_system_path(place):
                states.append(file_state(place))
            else:
                files = [path for path in self.files_below(place) if not self._closest_names(path)]
                states += [digest([str(path.relative_to(place)), _quick_state(path)]) for path in files]
        return digest(states) if states else ABSENT

    def _is_data_folder(self, place: Path) -> bool:
        """False for folders that change for other reasons, such as `.`, the temporary one or `output`."""
        place = place.resolve()
        busy = (self._folder, Path(tempfile.gettempdir()), Path(os.path.expanduser("~")))
        if is_system_path(place) or any(folder.resolve().is_relative_to(place) for folder in busy):
            return False
        return not any(place.glob("*/sweep.json"))


def is_system_path(path: Path) -> bool:
    """Whether a path is a view of the running system, and no stored file."""
    return path.parts[1:2] in (("proc",), ("sys",), ("dev",)) and not path.is_relative_to("/dev/shm")


def file_state(path: Path) -> str:
    """A digest of a file's content, or a word for anything else that may be at a path."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return "folder" if stat.S_ISDIR(status.st_mode) else "special"
        return _content_digest(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except PermissionError:
        return "unreadable"
    except (OSError, ValueError):
        return ABSENT


def words_in(text: str) -> set[str]:
    """The words of a command, a script or a settings file that may name a file or a variable."""
    words = {*re.findall(r"[\w./~+-]+", text), *re.findall(r"\w+", text)}
    words.update(re.findall(r'"([^"\n]*)"', text), re.findall(r"'([^'\n]*)'", text))
    return {word for word in words if word.isprintable() and re.search(r"[^\W\deE]", word)}  # no numbers


def words_in_file(path: Path) -> set[str]:
    """The words of a small text file. Any other file has none."""
    try:
        is_small = path.is_file() and path.stat().st_size <= _MAX_SEARCHED
        return words_in(path.read_text(encoding="utf-8")) if is_small else set()
    except (OSError, ValueError):
        return set()


def _database_state(path: Path) -> str:
    """A reader makes an empty write-ahead log, so only one that holds changes counts."""
    log = Path(f"{path}-wal")
    has_changes = os.path.isfile(log) and os.path.getsize(log) > 0
    return digest([file_state(path), file_state(log)]) if has_changes else file_state(path)


@cache
def _content_digest(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


def _quick_state(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return ABSENT
    is_large = status.st_size > _MAX_HASHED_IN_FOLDER
    return f"{status.st_size} {status.st_mtime_ns}" if is_large else file_state(path)


def _listing_state(folder: Path) -> str:
    try:
        names = os.listdir(folder)
    except OSError:
        return ABSENT
    # Python and the sweep itself add these to the working folder.
    names = [name for name in names if name not in ("__pycache__", ".numba_cache")]
    return digest(sorted(names))


def _may_be_path(text: str) -> bool:
    """A pattern must have an extension or a folder, or `f"{x}"` would name every file."""
    if not text or not text.isprintable() or len(text) > 4096:
        return False
    folder, _, name = text.rpartition("/")
    return "*" not in text or any(map(str.isalnum, folder + name.partition(".")[2]))


def _matches(pattern: Path) -> list[Path]:
    paths = map(Path, iglob("*".join(map(escape, str(pattern).split("*")))))
    return sorted(path for path in paths if _is_data(path) and not is_system_path(path))


def _files_below(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        yield from filter(_is_data, (Path(parent, name) for name in names))


def _is_data(path: Path) -> bool:
    return os.path.isfile(path) and path.suffix != ".py" and not path.name.startswith(".")
