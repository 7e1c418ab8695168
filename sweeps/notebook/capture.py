"""Names the functions that are passed to `sweeps.sweep`, and pickles those that no module holds.

A worker runs such a function from its pickle alone, which holds its code and every value and helper that it
names. So a digest of the pickle covers all that the notebook contributes to a result.
"""

import dis
import functools
import hashlib
import io
import operator
import os
import random
import re
import sys
import uuid
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from sweeps.errors import SettingsError
from sweeps.measures.inline import INLINE_MODULE, InlineFunction
from sweeps.notebook.local_modules import check_against_files, code_fields

# A stated limit: a function travels with each batch of points.
MAX_PICKLE_BYTES = 32 * 10**6
# A cost limit: among more strings than this, which are data, only those with a dot or a slash may name files.
MANY_STRINGS = 1000
# Code that mentions one of these may run code that its pickle does not name.
_DYNAMIC = {"eval", "exec", "import_module", "__import__", "runpy"}
# Gets from `np` the generator behind `np.random.rand`, which each of SciPy's distributions holds too.
_global_generator = operator.attrgetter("random.rand.__self__")


class Captured:
    """The functions of one call."""

    def __init__(self) -> None:
        self.inline: list[InlineFunction] = []
        self.imported: set[str] = set()  # the dotted names that the workers will import for them
        self._names: dict[int, str] = {}  # by the function's identity

    def name_of(self, function: Callable[..., Any]) -> str:
        """The dotted name under which the sweep will find a function."""
        if id(function) not in self._names:
            if name := _importable_name(function):
                check_against_files([name])
                self.imported.add(name)
            else:
                name = self._new_name(function)
                self.inline.append(capture(name, function))
                self.imported |= self.inline[-1].uses
            self._names[id(function)] = name
        return self._names[id(function)]

    def _new_name(self, function: Callable[..., Any]) -> str:
        while isinstance(function, functools.partial):
            function = function.func
        word = re.sub(r"\W", "", getattr(function, "__name__", type(function).__name__))
        name = first = f"{INLINE_MODULE}.{word}"
        count = 1
        while name in self._names.values():
            count += 1
            name = f"{first}_{count}"
        return name


def capture(name: str, function: Callable[..., Any]) -> InlineFunction:
    """A function as it stands now, with its digest. Raises a SettingsError if it cannot travel."""
    pickled, canonical = io.BytesIO(), io.BytesIO()
    survey = _Survey(canonical)
    try:
        _Pickler(pickled).dump_function(function)
    except Exception as error:  # An object's own way of pickling may raise anything.
        raise SettingsError(
            f"{name} cannot be sent to the workers, because of a value that it uses: {error}. "
            "Create that value inside the function."
        ) from error
    if pickled.tell() > MAX_PICKLE_BYTES:
        raise SettingsError(
            f"{name} uses {pickled.tell() / 1e6:.0f} MB of values; "
            f"the limit is {MAX_PICKLE_BYTES / 1e6:.0f} MB. Have the function read them from a file."
        )
    survey.dump_function(function)
    if survey.has_generator:
        raise SettingsError(
            f"{name} uses a random generator that was made outside it. Each worker would get a copy, and "
            "different points the same draws. Draw from point.rng, or make the generator inside the function."
        )
    if "globals" in survey.words or INLINE_MODULE in survey.uses:
        raise SettingsError(
            f"{name} looks up variables through globals() or __main__, which are not the same in a worker. "
            "Use each variable by its name."
        )
    check_against_files(survey.uses)
    digest = hashlib.sha256(sys.implementation.cache_tag.encode() + canonical.getvalue()).hexdigest()[:20]
    if dynamic := sorted(survey.words & _DYNAMIC):
        print(f"{name} uses {dynamic[0]}, so its results will not be reused.", file=sys.stderr)
        digest = uuid.uuid4().hex
    strings = survey.strings - {getattr(sys.modules[INLINE_MODULE], "__file__", "")}
    if len(strings) > MANY_STRINGS:
        strings = {text for text in strings if "." in text or "/" in text}
    # All of permmix counts, since a pickled object may lead to any part of it.
    uses = frozenset({"permmix", *survey.uses})
    return InlineFunction(name, digest, pickled.getvalue(), uses, frozenset(survey.homes), frozenset(strings))


def _importable_name(function: Callable[..., Any]) -> str | None:
    """`module.function`, if a worker can import the function by that name."""
    module, name = getattr(function, "__module__", None) or "", getattr(function, "__qualname__", "")
    home = sys.modules.get(module)
    has_file = module != INLINE_MODULE and getattr(home, "__spec__", None) is not None
    return f"{module}.{name}" if has_file and getattr(home, name, None) is function else None


class _Pickler(cloudpickle.Pickler):
    """Mends three things that cloudpickle gets wrong for a notebook's function.

    A function under `functools.cache` would be pickled by its name alone. NumPy's global generator would be
    copied, so that workers repeat each other's draws. A variable named only in a query would be left behind.
    """

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._quoted: list[tuple[FunctionType, str, Any]] = []

    def dump_function(self, function: Callable[..., Any]) -> None:
        """Write the pickles that `inline.unpickled` reads: the function, each quoted variable, and None."""
        self.dump(function)
        while self._quoted:
            self.dump(self._quoted.pop())
        self.dump(None)

    def reducer_override(self, value: Any) -> Any:
        if value is _global_generator(np):
            return _global_generator, (np,)
        if isinstance(value, type(functools.cache(len))) and not _importable_name(value):
            options = value.cache_parameters()
            if options["maxsize"] is None and not options["typed"]:
                return functools.cache, (value.__wrapped__,)
            return functools.lru_cache, (value.__wrapped__, options["typed"])
        reduced = super().reducer_override(value)
        if isinstance(value, FunctionType) and reduced is not NotImplemented:
            names = sorted(set(_quoted_names(value.__code__)) & value.__globals__.keys())
            self._quoted += [(value, name, value.__globals__[name]) for name in names]
        return reduced


def _quoted_names(code: CodeType) -> Iterator[str]:
    """The variables that pandas would look up for a string in this code, as in `query("a < @CUT")`."""
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _quoted_names(constant)
        elif isinstance(constant, str):
            yield from re.findall(r"(?<!\w)@(\w+)", constant)


class _Survey(_Pickler):
    """Pickles for a digest, without what differs between runs of one notebook, and notes what it meets."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.uses: set[str] = set()
        self.homes = {INLINE_MODULE}
        self.strings: set[str] = set()
        self.words: set[str] = set()  # the global names that the code reads, and the ways to import
        self.has_generator = False

    def persistent_id(self, value: Any) -> Any:
        """What stands for a value in the digest, or None for its usual pickle."""
        if type(value) is str:
            self.strings.add(value)
            return value.encode(errors="surrogatepass")  # whether or not equal strings are one object
        if type(value) in (set, frozenset) and all(type(item) is str for item in value):
            return type(value).__name__, sorted(value)
        if isinstance(value, CodeType):
            self._read_code(value)
            return repr(code_fields(value)).encode(), list(value.co_consts)
        if isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
            self.has_generator |= value is not _global_generator(np)
        if isinstance(value, ModuleType):
            self.uses.add(value.__name__)
        elif callable(value):
            module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
            is_named = isinstance(module, str) and isinstance(name, str) and "<" not in name
            if is_named and str(module).partition(".")[0] not in (INLINE_MODULE, "cloudpickle"):
                self.uses.add(f"{module}.{str(name).partition('.')[0]}")
        return None

    def reducer_override(self, value: Any) -> Any:
        reduced = super().reducer_override(value)
        if reduced is NotImplemented:
            return reduced
        if isinstance(value, FunctionType):
            self.homes.add(str(value.__globals__.get("__name__")))
        if isinstance(value, type):  # cloudpickle gives each class that it copies a random identifier
            make, arguments, *rest = reduced
            kept = [x for x in arguments if not (isinstance(x, str) and re.fullmatch("[0-9a-f]{32}", x))]
            return make, tuple(kept), *rest
        return reduced

    def _read_code(self, code: CodeType) -> None:
        steps = list(dis.get_instructions(code))
        texts = [constant for constant in code.co_consts if isinstance(constant, str)]
        self.words.update(step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
        self.words.update({"import_module", "runpy"}.intersection(code.co_names))
        self.uses.update(step.argval for step in steps if step.opname == "IMPORT_NAME" and step.argval)
        if "modules" in code.co_names and (INLINE_MODULE in texts or "__name__" in code.co_names):
            self.uses.add(INLINE_MODULE)
        self.strings.update(_file_patterns(texts))


def _file_patterns(texts: list[str]) -> set[str]:
    """Patterns for the files whose names may be built from these pieces, such as `data/*.h5`."""
    endings = [text for text in texts if re.fullmatch(r"[^/]*\.\w+", text)]
    folders = {"", *map(os.path.dirname, texts)}
    return {os.path.join(folder, f"*{ending}") for folder in folders for ending in endings}
