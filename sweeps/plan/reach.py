"""The statements that a function can reach, found by following names through the source.

A function reaches the top-level definitions that it names, in any local module, and all that those reach.
A class counts whole. Where names cannot be followed, as with `getattr(module, name)` or `eval`, everything
that could be meant counts. docs/caching.md gives the rules.

A function with no file, such as a notebook's, joins by way of `Reach.follow` on each name that it imports.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

from sweeps.plan.modules import OWN_PACKAGES, Module, checksum, find_module, is_local, read_outline
from sweeps.plan.outline import Statement

# Attributes of every module, which say nothing of its code.
_MODULE_ATTRIBUTES = ("__file__", "__name__", "__path__", "__package__", "__doc__")


class Source:
    """One module that is imported, and which of its statements are reached."""

    def __init__(self, module: Module, is_users: bool) -> None:
        self.module, self.is_users = module, is_users
        content = module.content()
        statements = read_outline(module, content)
        self.checksum = checksum(content)
        self.is_opaque = statements is None
        self.statements = statements or []
        self.reached: set[int] = set()
        self.bindings: dict[str, list[int]] = defaultdict(list)
        for index, statement in enumerate(self.statements):
            for name in statement.binds:
                self.bindings[name].append(index)

    def reached_statements(self) -> list[Statement]:
        return [self.statements[index] for index in sorted(self.reached)]


class Reach:
    """What some functions can reach.

    Parameters
    ----------
    users : iterable of str
        The user's functions, as `module.function`. Their packages are read even if they are installed.
    own : iterable of str
        Dotted names in permmix and sweeps to start from too.

    Attributes
    ----------
    sources : dict
        Each module of the user's or of ours that is imported, by name.
    installed : set of str
        The installed top-level modules that the user's code uses.
    reads_source : bool
        Whether the user's code may read its own docstrings or comments.
    """

    def __init__(self, users: Iterable[str], own: Iterable[str] = ()) -> None:
        self.sources: dict[str, Source] = {}
        self.installed: set[str] = set()
        self.reads_source = False
        self._entry_modules = {name.rpartition(".")[0] for name in users}
        self._entry_packages = {name.partition(".")[0] for name in self._entry_modules}
        self._reflects = False
        self._modules: dict[str, Module | None] = {}
        self._visited: set[tuple[str, ...]] = set()
        self._pending: list[Callable[[], object]] = []  # in place of recursion, which would run too deep
        for name in (*users, *own):
            self.follow(name)

    def follow(self, dotted: str, by_user: bool = False) -> None:
        """Add what an absolute name, such as `permmix.bounds.capacity`, can reach.

        If the name is used `by_user`, an installed package that holds it is noted.
        """
        self._resolve(dotted, by_user)
        while self._pending:
            self._pending.pop()()

    def _first_visit(self, *step: str) -> bool:
        is_new = step not in self._visited
        self._visited.add(step)
        return is_new

    def _find(self, name: str) -> Module | None:
        """A module whose source counts: ours, or the user's."""
        if name not in self._modules:
            parent_name, _, last = name.rpartition(".")
            if parent_name:
                parent = self._find(parent_name)
                module = parent.child(last) if parent else None
            else:
                module = find_module(name)
                always = name in OWN_PACKAGES or name in self._entry_packages
                if module and not always and not any(map(is_local, module.places())):
                    module = None
            self._modules[name] = module
        return self._modules[name]

    def _import(self, name: str) -> Source | None:
        """Count what runs when a module and its parents are imported."""
        if name in self.sources:
            return self.sources[name]
        if "." in name:
            self._import(name.rpartition(".")[0])
        if (module := self._find(name)) is None:
            return None
        is_users = name in self._entry_modules or name.partition(".")[0] not in OWN_PACKAGES
        source = self.sources[name] = Source(module, is_users)
        self._pending.append(partial(self._run_top_level, source))
        return source

    def _run_top_level(self, source: Source) -> None:
        used = {name.partition(".")[0] for statement in source.statements for name in statement.uses}
        for index, statement in enumerate(source.statements):
            if statement.kind == "effect" or (statement.kind == "call" and source.is_users):
                self._reach(source, index)
            elif statement.kind == "import":
                for name, _, module in statement.imports:
                    self._import(module)
                    if source.is_users and name not in used:  # It may be imported for what that does.
                        self._note_installed(module)
        if source.is_opaque:
            self._reach_everything()
        if self._reflects and source.is_users:
            self._reach_module(source)

    def _note_installed(self, dotted: str) -> None:
        top = dotted.partition(".")[0]
        if top not in sys.stdlib_module_names and self._find(top) is None:
            self.installed.add(top)

    def _resolve(self, dotted: str, by_user: bool) -> None:
        top, *attributes = dotted.split(".")
        if source := self._import(top):
            self._pending.append(partial(self._reach_attribute, source, attributes))
        elif by_user:
            self._note_installed(top)

    def _reach_attribute(self, source: Source, attributes: list[str]) -> None:
        if not self._first_visit("attribute", source.module.name, *attributes):
            return
        if not attributes:  # The module itself is passed around.
            self._reach_package(source)
            return
        name, *rest = attributes
        child = self._import(f"{source.module.name}.{name}")
        # After `from .capacity import capacity`, the package's attribute is the function.
        if child and (rest or not self._hides_submodule(source, name)):
            self._reach_attribute(child, rest)
        self._reach_name(source, name, rest)
        is_known = child or name in source.bindings or name in _MODULE_ATTRIBUTES
        if not is_known:  # It comes from `import *`, from `__getattr__` or from other code.
            self._reach_module(source)

    @staticmethod
    def _hides_submodule(source: Source, name: str) -> bool:
        inside = f"{source.module.name}.{name}."
        imports = [
            entry for index in source.bindings.get(name, []) for entry in source.statements[index].imports
        ]
        return any(bound == name and target.startswith(inside) for bound, target, _ in imports)

    def _reach_name(self, source: Source, name: str, attributes: list[str]) -> None:
        """Reach every statement that may bind a module-level name."""
        if name not in source.bindings and "*" not in source.bindings:
            return
        if not self._first_visit("name", source.module.name, name, *attributes):
            return
        for index in source.bindings.get(name, []):
            self._reach(source, index)
            for bound, target, _ in source.statements[index].imports:
                if bound == name:
                    self._resolve(".".join([target, *attributes]), source.is_users)
        for index in source.bindings.get("*", []):
            self._reach(source, index)
            for bound, target, _ in source.statements[index].imports:
                if bound == "*":
                    self._reach_starred(target, name, attributes)

    def _reach_starred(self, module: str, name: str, attributes: list[str]) -> None:
        if (source := self._import(module)) is None:
            self._note_installed(module)
            return
        self._reach_name(source, "__all__", [])
        self._reach_name(source, name, attributes)
        if self._find(f"{module}.{name}"):
            self._reach_attribute(source, [name, *attributes])

    def _reach(self, source: Source, index: int) -> None:
        if index not in source.reached:
            source.reached.add(index)
            self._pending.append(partial(self._follow_statement, source, source.statements[index]))

    def _follow_statement(self, source: Source, statement: Statement) -> None:
        uses = [name.split(".") for name in statement.uses]
        quoted = [name.split(".") for name in statement.quoted if source.is_users]
        for name, *attributes in uses + quoted:
            self._reach_name(source, name, attributes)
        if statement.kind != "import":
            self._follow_inner_imports(source, statement, uses)
            # Our own modules' calls at import change nothing outside their module.
            if self._first_visit("calls", source.module.name):
                for index, other in enumerate(source.statements):
                    if other.kind == "call":
                        self._reach(source, index)
        if source.is_users:
            self.reads_source |= statement.reads_source
            if statement.reflects:
                self._reach_everything()

    def _follow_inner_imports(self, source: Source, statement: Statement, uses: list[list[str]]) -> None:
        for bound, target, module in statement.imports:
            self._import(module)
            paths = [attributes for name, *attributes in uses if name == bound]
            if not paths and bound not in statement.binds:  # as in a class's body, for `self.name`
                paths = [[]]
            for attributes in paths:
                self._resolve(".".join([target, *attributes]), source.is_users)
            if source.is_users:
                self._note_installed(module)

    def _reach_module(self, source: Source) -> None:
        if self._first_visit("module", source.module.name):
            for index in range(len(source.statements)):
                self._reach(source, index)
            for name in list(source.bindings):
                self._reach_name(source, name, [])
            for statement in source.statements:
                for bound, target, _ in statement.imports:
                    if bound == "*":
                        self._resolve(target, source.is_users)

    def _reach_package(self, source: Source) -> None:
        self._reach_module(source)
        for name in source.module.child_names():
            if child := self._import(f"{source.module.name}.{name}"):
                self._pending.append(partial(self._reach_attribute, child, []))

    def _reach_everything(self) -> None:
        """Reach all of permmix, and all of every module of the user's that is or will be imported."""
        if self._reflects:
            return
        self._reflects = True
        self._resolve("permmix", by_user=False)
        for source in list(self.sources.values()):
            if source.is_users:
                self._reach_module(source)
