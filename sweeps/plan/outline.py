"""A module's source as a list of top-level statements, each with a digest and the names that it uses.

Comments, docstrings and layout do not enter a digest, and neither does the version of Python.
"""

import ast
import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import resolve_name
from typing import Literal

# What running a statement can do. A definition only binds names. A call binds names to what other code
# returns. An effect may change anything.
Kind = Literal["import", "definition", "call", "effect"]

# Code that mentions one of these can reach definitions that it does not name.
_REFLECTION = {
    *("globals", "eval", "exec", "modules", "__globals__", "f_globals", "__subclasses__", "getmodule"),
    *("import_module", "__import__", "resolve_name", "locate", "runpy", "exec_module", "load_module"),
    *("pickle", "cloudpickle", "dill", "joblib", "shelve", "allow_pickle", "read_pickle", "torch"),
}
# Code that mentions one of these can read docstrings or comments.
_INTROSPECTION = {"__doc__", "getdoc", "getsource", "getsourcelines"}
# Decorators that record nothing outside the function or class that they are given.
_PURE_DECORATORS = {"cache", "lru_cache", "dataclass", "jit", "njit", "vectorize", "contextmanager"}
# Decorators that attach a function to something defined elsewhere.
_REGISTERING_DECORATORS = {"register", "overload", "overload_method"}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
# A field of `str.format`, of `%` or of `string.Template`, or a wildcard of `glob` other than `*`.
_FIELD = re.compile(r"\$?\{[^{}]*\}|%(\(\w+\))?[-+#0-9.]*[a-zA-Z]|\$\w+|\?|\[[^\[\]]+\]")
_DOTTED_NAME = re.compile(r"[^\W\d]\w*(?:\.[^\W\d]\w*)*")


@dataclass(frozen=True)
class Statement:
    """One top-level statement. An import of several names counts as one statement for each."""

    digest: str
    kind: Kind
    binds: list[str]  # the module's names that it may set
    uses: list[str]  # dotted names, such as `pm.bounds.series_bound`
    imports: list[tuple[str, str, str]]  # the name bound (or `*`), what it stands for, and the module run
    strings: list[str]  # its text constants, and the texts that it builds, with `*` for each unknown part
    quoted: list[str]  # dotted names inside its strings, as in `table.query("a < @CUT")`
    reflects: bool
    reads_source: bool


def outline(source: bytes | str, package: str = "") -> list[Statement]:
    """The statements that run when `source` is imported. Relative imports start from `package`."""
    return [_summarise(node, package) for node in _top_level(ast.parse(source))]


def _top_level(module: ast.Module) -> Iterator[ast.stmt]:
    for node in module.body:
        match node:
            case ast.Import():
                yield from (ast.Import([alias]) for alias in node.names)
            case ast.ImportFrom():
                yield from (ast.ImportFrom(node.module, [alias], node.level) for alias in node.names)
            case ast.If(orelse=[]) if ast.unparse(node.test) == "__name__ == '__main__'":
                pass
            case _ if not _is_docstring(node):
                yield node


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _summarise(statement: ast.stmt, package: str) -> Statement:
    nodes, digest = _walk(statement)
    imports = [entry for node in nodes for entry in _imports(node, package)]
    inner = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    uses = {name for node in nodes if node not in inner and (name := _dotted(node))}
    words = {word for name in uses for word in name.split(".")}
    words |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    words |= {node.arg for node in nodes if isinstance(node, ast.keyword) and node.arg}
    words |= {word for _, target, _ in imports for word in target.split(".")}
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    lists_names = any(_dotted(call.func) in ("vars", "locals") and not call.args for call in calls)
    texts = {text for node in nodes if (text := _text(node))}
    formulas = [text for text in texts if not text.isidentifier()]  # A lone word is a key or a column.
    return Statement(
        digest=digest,
        kind=_kind(statement),
        binds=sorted(_binds(statement, nodes, imports)),
        uses=sorted(uses),
        imports=imports + [("", name, name) for name in _modules_named(calls)],
        strings=sorted(texts | _built_texts(nodes, texts)),
        quoted=sorted({name for text in formulas for name in _DOTTED_NAME.findall(text)}),
        reflects=lists_names or not words.isdisjoint(_REFLECTION),
        reads_source=not words.isdisjoint(_INTROSPECTION),
    )


def _walk(statement: ast.stmt) -> tuple[list[ast.AST], str]:
    """A statement's nodes, docstrings aside, and their digest.

    Unlike `ast.dump`, this leaves out empty fields, which new versions of Python add.
    """
    nodes: list[ast.AST] = [statement]
    tokens = []
    for node in nodes:  # The list grows as each node's children join it.
        tokens.append(type(node).__name__)
        if isinstance(node, ast.Constant):
            tokens.append(ascii(node.value))
            continue
        for field in sorted(node._fields):
            value = getattr(node, field, None)
            if value is None or field == "ctx":
                continue
            for item in value if isinstance(value, list) else [value]:
                if _is_docstring(item) or (isinstance(node, ast.JoinedStr) and _text(item) == ""):
                    continue  # Some versions put empty constants in an f-string.
                if isinstance(item, ast.AST):
                    nodes.append(item)
                    tokens.append(f".{field}")
                else:
                    tokens.append(f".{field}={item!a}")
    return nodes, hashlib.sha256("\n".join(tokens).encode()).hexdigest()[:20]


def _dotted(node: ast.AST) -> str | None:
    """`a.b.c` as text, or None for any other expression."""
    attributes = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(attributes)]) if isinstance(node, ast.Name) else None


def _text(node: ast.AST) -> str | None:
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.Constant(value=bytes(raw)):
            return raw.decode(errors="replace")
        case ast.JoinedStr(values=parts):
            return "".join(str(part.value) if isinstance(part, ast.Constant) else "*" for part in parts)
    return None


def _built_texts(nodes: list[ast.AST], texts: set[str]) -> set[str]:
    """Patterns for the texts that a statement may build from its constants."""
    patterns = set(texts)
    partial_sums = {
        node.left for node in nodes if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add)
    }
    for node in nodes:
        match node:
            case ast.BinOp(op=ast.Add()) if node not in partial_sums:
                patterns.add(_sum_pattern(node))
            case ast.Call(func=ast.Attribute(attr="with_suffix"), args=[suffix]) if _text(suffix):
                patterns.add(f"*{_text(suffix)}")
    return {re.sub(r"\*+", "*", _FIELD.sub("*", pattern)) for pattern in patterns}


def _sum_pattern(node: ast.expr) -> str:
    """`"g" + name + ".h5"` as `g*.h5`."""
    terms = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        terms.append(node.right)
        node = node.left
    return "".join(_text(term) or "*" for term in [node, *reversed(terms)])


def _imports(node: ast.AST, package: str) -> Iterator[tuple[str, str, str]]:
    if isinstance(node, ast.Import):
        for alias in node.names:
            top = alias.name.partition(".")[0]
            yield (alias.asname, alias.name, alias.name) if alias.asname else (top, top, alias.name)
    elif isinstance(node, ast.ImportFrom):
        try:
            module = resolve_name("." * node.level + (node.module or ""), package)
        except ImportError:  # The statement would raise this too, and so imports nothing.
            return
        for alias in node.names:
            target = module if alias.name == "*" else f"{module}.{alias.name}"
            yield alias.asname or alias.name, target, target


def _modules_named(calls: list[ast.Call]) -> Iterator[str]:
    """The constant arguments of `import_module` and `__import__`."""
    for call in calls:
        if call.args and (_dotted(call.func) or "").endswith(("import_module", "__import__")):
            name = _text(call.args[0]) or ""
            if all(part.isidentifier() for part in name.split(".")):
                yield name


def _binds(statement: ast.stmt, nodes: list[ast.AST], imports: list[tuple[str, str, str]]) -> set[str]:
    if isinstance(statement, (*_FUNCTIONS, ast.ClassDef)):
        declared = [name for node in nodes if isinstance(node, ast.Global) for name in node.names]
        return {statement.name, *declared}
    names = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    names |= {node.name for node in nodes if isinstance(node, (*_FUNCTIONS, ast.ClassDef))}
    return names | {name for name, _, _ in imports}


def _kind(statement: ast.stmt) -> Kind:
    match statement:
        case ast.Import() | ast.ImportFrom():
            return "import"
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return _kind_of_definition(statement)
        case ast.Assign() | ast.AnnAssign():
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            parts = [node for target in targets for node in ast.walk(target)]
            if any(isinstance(node, ast.Attribute | ast.Subscript) for node in parts):
                return "effect"
            return "call" if _has_call(statement) else "definition"
    return "definition" if isinstance(statement, ast.Pass) or _is_docstring(statement) else "effect"


def _kind_of_definition(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> Kind:
    callees = [each.func if isinstance(each, ast.Call) else each for each in node.decorator_list]
    decorators = {(_dotted(callee) or "").rpartition(".")[2] for callee in callees}
    if decorators & _REGISTERING_DECORATORS:
        return "effect"
    if isinstance(node, ast.ClassDef):  # A base class or a metaclass may keep a list of its subclasses.
        runs_code = bool(node.bases or node.keywords) or any(_kind(x) != "definition" for x in node.body)
    else:
        runs_code = _has_call(node.args)
    return "call" if runs_code or decorators - _PURE_DECORATORS else "definition"


def _has_call(node: ast.AST) -> bool:
    return any(isinstance(inner, ast.Call) for inner in ast.walk(node))
