"""Refuses a module of the user's whose copy in the caller's memory is not what its file says.

Workers import the file. After `mine.K = 3`, or an edit with no reload, they would run other code than the
caller does. Functions and literals are checked here, from the source; `module_values` checks computed values.
"""

import ast
import inspect
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType
from typing import Any

from sweeps.errors import SettingsError
from sweeps.plan.reach import Reach, Source


def loaded_sources(names: Iterable[str]) -> Iterator[Source]:
    """The user's modules that these dotted names reach, and that this process has imported."""
    reach = Reach([])
    for name in names:
        if name.partition(".")[0] not in ("permmix", "sweeps"):
            reach.follow(name)
    for module, source in reach.sources.items():
        # Another loader, such as pytest's, may rewrite the code as it loads.
        is_plain = type(getattr(sys.modules.get(module), "__loader__", None)) is SourceFileLoader
        if source.is_users and is_plain and not source.is_opaque:
            yield source


def reached_names(source: Source) -> set[str]:
    return {name for statement in source.reached_statements() for name in statement.binds}


def check_against_files(names: Iterable[str]) -> None:
    """Raise a SettingsError if a function or constant that these dotted names reach differs from its file."""
    for source in loaded_sources(names):
        module = source.module.name
        if stale := next(_differing(source, vars(sys.modules[module])), None):
            raise SettingsError(
                f"{module}.{stale} is not what {source.module.file} says, and the workers import that file. "
                f"Save your change there and call importlib.reload({module}), or pass the value as a setting."
            )


def code_fields(code: CodeType) -> tuple[Any, ...]:
    """What decides how code runs, but for its constants. Its file and its line numbers are left out."""
    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
    names = code.co_name, code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    return counts, names, code.co_code, code.co_exceptiontable


def _differing(source: Source, loaded: dict[str, Any]) -> Iterator[str]:
    """The reached names that the file defines once, as a literal or a function, and memory has otherwise."""
    tree = ast.parse(source.module.content())
    compiled = [_comparable(code) for code in _nested(compile(tree, "", "exec", dont_inherit=True))]
    checked = {name for name in reached_names(source) if len(source.bindings[name]) == 1 and name in loaded}
    for node in tree.body:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                ast.Name(name), value=ast.expr() as value
            ):
                if name in checked and not _may_be(value, loaded[name]):
                    yield name
            case ast.FunctionDef(name, decorator_list=decorators) if name in checked:
                function = inspect.unwrap(loaded[name])
                if not isinstance(function, FunctionType):
                    continue
                is_decorators_own = decorators and function.__module__ not in (source.module.name, "__main__")
                if not is_decorators_own and _comparable(function.__code__) not in compiled:
                    yield name


def _may_be(expression: ast.expr, value: Any) -> bool:
    """False if the expression is a literal with another value. An empty container may be a cache."""
    try:
        literal = ast.literal_eval(expression)
    except (ValueError, TypeError):
        return True
    if isinstance(literal, dict | list | set) and not literal:
        return True
    return type(literal) is type(value) and (
        literal == value if isinstance(literal, set) else repr(literal) == repr(value)
    )


def _nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _nested(constant)


def _comparable(code: CodeType) -> tuple[Any, ...]:
    return code_fields(code), [_comparable(x) if isinstance(x, CodeType) else x for x in code.co_consts]
